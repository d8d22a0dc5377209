"""The subjects that Hopperline can train on."""

from collections.abc import Mapping

from hopperline.domain import Domain
from hopperline.domains.cobol import Cobol
from hopperline.errors import unknown

_DOMAINS = {Cobol.name: Cobol}


def load_domain(name: str, weights: Mapping[str, float]) -> Domain:
    if name not in _DOMAINS:
        raise unknown("domain", name, _DOMAINS)
    return _DOMAINS[name](weights)

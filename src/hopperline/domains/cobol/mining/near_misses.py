"""Values that a condition does not name, and that a careless version of it might take for one that it does."""

from collections import defaultdict
from decimal import Decimal

from hopperline.domains.cobol.execution.layout import Layout
from hopperline.domains.cobol.execution.stubs.stub import InputKind
from hopperline.domains.cobol.execution.values import Value
from hopperline.domains.cobol.mining.usage import Usage, condition_values
from hopperline.domains.cobol.syntax.data import Field

_CODES: dict[InputKind, list[Value]] = {
    "file": [b"00", b"02", b"04", b"05", b"10", b"22", b"23", b"35", b"42", b"46", b"97"],
    # NOTFND, DUPREC, DUPKEY, INVREQ, NOTOPEN, ENDFILE, LENGERR, ITEMERR, PGMIDERR, MAPFAIL and QIDERR
    "cics": list(map(Decimal, (0, 13, 14, 15, 16, 19, 20, 22, 26, 27, 36, 44))),
    "sql": list(map(Decimal, (0, 100, 466, -305, -803, -811, -904, -911, -913))),
    "dli": [b"  ", b"GA", b"GK", b"GE", b"GB", b"II"],
}
_MOST_OWN = 10


def near_misses(usages: list[Usage], layout: Layout) -> dict[Field, list[Value]]:
    """For a status, its system's usual codes. For any field, what else the program names it or compares it with."""
    named: dict[Field, list[Value]] = defaultdict(list)
    roles = {
        use.field: role for usage in usages for step in usage.steps for use, role in step.received if role in _CODES
    }
    roles |= {target: roles[source] for usage in usages for source, target, _ in usage.moves if source in roles}
    for usage in usages:
        for field in usage.deciding:
            named[field] += usage.hints.get(field, ())
    found = {}
    for field, values in named.items():
        own = dict.fromkeys([*values, *(it for entry in field.conditions.values() for it in condition_values(entry))])
        is_passed_on = "00" in own and field in layout.places and layout.places[field].size == 2
        codes = _CODES[roles[field]] if field in roles else _CODES["file"] if is_passed_on else []
        found[field] = [*codes, *list(own)[:_MOST_OWN]]
    return found

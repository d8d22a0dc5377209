from dataclasses import replace

import pytest

from hopperline.domains.registry import resolve
from hopperline.errors import InputError


def test_a_task_set_that_forgets_to_name_its_own_kind_does_not_replace_its_parent():
    _, domain = resolve("wordle-cpu")

    class HardMode(domain.kinds[0]):
        pass

    with pytest.raises(InputError, match="WordleTasks and HardMode both have the kind"):
        list(replace(domain, kinds=[*domain.kinds, HardMode]).task_sets)

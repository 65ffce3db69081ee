"""Objects that are passed from Python where a setting takes a name."""

import pytest

from nmmo_common.errors import UserError
from nmmo_common.imports import any_in_memory, forgetting_named_objects, import_name, is_in_memory, name_of_object


def make_class():
    class Local:
        pass

    return Local


def test_a_name_gives_back_the_very_object_until_the_call_ends():
    given = make_class()
    with forgetting_named_objects():
        name = name_of_object(given)
        assert import_name(name) is given
        assert is_in_memory(name)
        assert any_in_memory()
    assert not is_in_memory(name)


def test_two_objects_of_one_name_are_refused():
    with forgetting_named_objects():
        name_of_object(make_class())
        with pytest.raises(UserError, match=r"both called .*:Local"):
            name_of_object(make_class())

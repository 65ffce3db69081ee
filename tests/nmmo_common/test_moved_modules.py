import importlib

import pytest

from nmmo_common.moved_modules import MOVED_MODULES


@pytest.mark.parametrize(("old", "new"), MOVED_MODULES.items())
def test_an_old_import_path_gives_the_module_that_moved(old, new):
    module = importlib.import_module(old)
    assert module is importlib.import_module(new)
    assert module.__spec__.name == new

from contextlib import ExitStack

import pytest

from nmmo_lab.arguments import Parser
from nmmo_lab.config.request import read_request
from nmmo_lab.training import make_trainer
from tests.helpers import TINY


@pytest.fixture
def trainer_with():
    with ExitStack() as stack:

        def make(flags):
            return stack.enter_context(make_trainer(read_request(Parser("test"), [*TINY, *flags.split()]).settings))

        yield make

"""Any combination of agent, learner, game, sizes and pool trains and continues exactly, or is refused with a message.

The environment variable COMBINATIONS gives the numbers of those to try, as in 0-299 or 17. `make test-combinations`
tries hundreds, and `pytest -rP` shows what became of them.
"""

import contextlib
import os
import shlex
import shutil
import traceback
from pathlib import Path

import pytest

from tests.e2e.combinations import draw_combination
from tests.helpers import ONE_UPDATE, assert_same_run, read_metrics

QUICK_NUMBERS = "0-5"
CASES_PER_TEST = 20
MAX_REFUSED_FRACTION = 1 / 3
EXIT_REFUSED = 2


def blocks_of_numbers():
    first, _, last = os.environ.get("COMBINATIONS", QUICK_NUMBERS).partition("-")
    numbers = range(int(first), int(last or first) + 1)
    return [numbers[start : start + CASES_PER_TEST] for start in range(0, len(numbers), CASES_PER_TEST)]


def try_combination(combination, run):
    """Train a combination whole and in pieces, and compare the two. Return the message if it is refused instead."""
    for command in [*combination.preparations, [*combination.train, "-n", "whole"]]:
        exit_code, output = run(command)
        if exit_code == EXIT_REFUSED:
            assert output.count("error: ") == 1, output
            # A replay buffer is found too small only once the first rollout has been measured.
            assert not Path("runs/whole/metrics.jsonl").exists(), f"It was refused after an update:\n{output}"
            return output.partition("error: ")[2].strip()
        assert exit_code == 0, output

    for stop in range(combination.stops):
        exit_code, output = run([*combination.train, "-n", "pieces", *ONE_UPDATE])
        assert exit_code == 0, output
        assert len(read_metrics("runs/pieces")) == stop + 1
    exit_code, output = run([*combination.train, "-n", "pieces", "--train.max-minutes", "none"])
    assert exit_code == 0, output
    assert len(read_metrics("runs/pieces")) > combination.stops
    assert_same_run("whole", "pieces")
    return None


@pytest.mark.parametrize("numbers", blocks_of_numbers(), ids=lambda numbers: f"{numbers[0]}-{numbers[-1]}")
def test_a_random_combination_continues_exactly_or_is_refused(cli, numbers):
    commands = []
    refusals = []
    failures = []

    def run(command):
        commands.append(shlex.join(["nmmo-lab", *command]))
        return cli(*command)

    for number in numbers:
        commands.clear()
        folder = Path(str(number))
        folder.mkdir()
        try:
            with contextlib.chdir(folder):
                refusal = try_combination(draw_combination(number), run)
        except Exception:  # The other combinations are still tried, so that one run reports all that fail.
            again = f"COMBINATIONS={number} pytest {__file__}"
            failures.append("\n".join([f"{again}, which ran:", *commands, traceback.format_exc()]))
            continue
        shutil.rmtree(folder)
        if refusal:
            refusals.append(f"Combination {number} was refused: {refusal}")

    num_trained = len(numbers) - len(refusals) - len(failures)
    print(f"{num_trained} trained, {len(refusals)} refused, {len(failures)} failed", *refusals, sep="\n")
    if failures:
        pytest.fail("\n".join(failures), pytrace=False)
    assert len(refusals) <= max(1, MAX_REFUSED_FRACTION * len(numbers))

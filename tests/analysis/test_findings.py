"""The finding with which a summary and a report open."""

import html
import re
import shlex
from pathlib import Path

import pytest

from evaluation.run_folders import evaluation_command
from tests.helpers import HELDOUT, train
from tests.support.results import around, exactly, write_match, write_run
from tests.support.wins import write_wins

TASKS = HELDOUT.tasks[:2]


@pytest.fixture
def finding(succeeds):
    """A function that returns the second line that `summarize` prints, below the title."""
    return lambda *arguments: succeeds("summarize", *arguments).splitlines()[1]


def write_groups(*progress_by_group, **options):
    for number, progress_by_seed in enumerate(progress_by_group, start=1):
        for seed, progress in enumerate(progress_by_seed):
            write_run(f"runs/{number}-{seed}", seed, progress, gamma=number / 10, tasks=TASKS[:1], **options)


def test_a_clear_lead_is_called_sure(finding):
    write_match({"weak": exactly(0.2), "strong": exactly(0.6), "middling": exactly(0.4)})
    assert finding(".") == (
        "strong leads with 60.0 of 100 points, and middling is next with 40.0. "
        "It is better than each of the others, with 99.9% confidence."
    )


def test_a_lead_with_unequal_seats_is_claimed_only_for_those(finding):
    write_match({"one": exactly(0.6), "crowd": exactly(0.2)}, seats={"one": 1, "crowd": 127})
    assert "It does better with these seats than crowd" in finding(".")


def test_a_small_lead_is_not_and_the_advice_settles_it(finding):
    policies = {"a": exactly(0.53), "b": exactly(0.5)}
    write_match(policies, episodes=4)
    [episodes] = re.findall(r"too close to call: .* about (\d+) episodes .* --deal-tasks", finding("."))
    write_match(policies, episodes=int(episodes))
    assert "It is better than b" in finding(".")


def test_a_lead_that_undrawn_tasks_could_reverse_is_not_claimed_even_over_the_last(finding):
    policies = {"a": exactly(0.6), "b": exactly(0.2), "c": exactly(0.1)}
    write_match(policies, never=[("c", task) for task in range(14)])
    assert re.search(r"cannot show that it is better than c: .* \d+ episodes .* \d+ with --deal-tasks", finding("."))


@pytest.mark.parametrize(
    ("policies", "options", "words"),
    [
        ({"a": exactly(0.5), "b": exactly(0.5)}, {}, "a and b are level, with 50.0 of 100 points."),
        ({"a": around(0.9), "b": around(0.1)}, {"episodes": 1}, "cannot show that it is better than b: an interval"),
        ({"a": exactly(0.6)}, {}, "a scores 60.0 of 100 points (95% interval"),
        ({"a": exactly(0.6)}, {"never": [("a", 0)], "deal_tasks": True}, "Up to 16.7 more are unknown: -n 2 would"),
    ],
)
def test_findings_of_scores_without_a_lead_to_claim(finding, policies, options, words):
    write_match(policies, **options)
    assert words in finding(".")


@pytest.mark.parametrize(
    ("winners", "owners", "words"),
    [
        ([[1]] * 12, [0, 1], "b leads, having won 100% of 12 episodes, and a is next with 0%. It is better than a"),
        ([[0], [0], [1]], [0, 1], "Its lead over b is too close to call"),
        ([[0], [1]], [0, 1], "are level: each won 50% of 2 episodes"),
        ([[], []], [0, 1], "No episode had a winner"),
        (
            [[0], [2], [2], [1], [1]],
            [0, 1, 0],
            "b won most for the teams that it held: 40% of 5 episodes, where chance",
        ),
    ],
)
def test_findings_of_wins(finding, winners, owners, words):
    write_wins(winners, ["a", "b"], owners)
    assert words in finding(".")


@pytest.mark.parametrize(
    ("groups", "words"),
    [
        ([[0.1, 0.11, 0.12], [0.6, 0.61, 0.62]], "The lead holds over the seeds (95% interval"),
        ([[0.6, 0.61, 0.62], [0.5, 0.5, 0.51], [0.0, 0.2, 0.9]], 'not show that it is better than "swift, gamma 0.3"'),
        ([[0.1, 0.2], [0.8, 0.9]], "So few seeds cannot show"),
        ([[0.1] * 3, [0.8] * 3], "has no interval, since the seeds of each all scored the same"),
        ([[0.0] * 3, [0.0] * 3], "are level"),
        ([[0.3, 0.6, 0.9]], '"swift" has a mean score of 10.0 over 3 training seeds (95% interval'),
    ],
)
def test_findings_of_a_study(finding, groups, words):
    write_groups(*groups)
    assert words in finding("runs")


def test_a_study_whose_runs_played_other_episodes_claims_no_lead(finding):
    write_groups([0.1, 0.11, 0.12], [0.6, 0.61, 0.62])
    write_run("runs/2-0", 0, 0.6, gamma=0.2, tasks=TASKS[:1], episodes=7)
    assert "may be luck" in finding("runs")


def test_a_report_opens_with_the_summarys_finding(succeeds, finding):
    write_wins([[0], [0], [1]], ["a", "<b>"], [0, 1])
    succeeds("report", ".")
    [first] = re.findall(r'</h1>\s*<p class="finding"><a .*?</a>([^<]*)</p>', Path("report.html").read_text())
    assert html.unescape(first) == finding(".")


def test_runs_without_results_get_the_command_that_evaluates_them(succeeds, refuses):
    for seed in (1, 2):
        write_run(f"my runs/{seed}", seed, 0.5, tasks=TASKS)
    for path in Path().glob("my runs/*/eval_*"):
        path.unlink()
    command = shlex.join(["nmmo-lab", "evaluate", "my runs", "pve", "--deal-tasks"])
    assert command in refuses("summarize", "my runs")
    succeeds("report", "my runs")
    assert command in html.unescape(Path("my runs/report.html").read_text())


def test_the_command_for_a_game_of_ones_own_names_its_file(succeeds):
    Path("mine.py").write_text(
        "from dataclasses import replace\n"
        "from nmmo_sim.games import GAMES\n"
        "GAME = replace(GAMES['survive'], name='outlast')\n"
    )
    succeeds(*train("run", "--game", "mine.py:GAME", steps=200))
    succeeds("report", "runs/run")
    assert "pve --game mine.py:GAME" in Path("runs/run/report.html").read_text()


@pytest.mark.parametrize(
    ("games", "flags"), [(["sandwich", "sandwich"], "--game sandwich"), (["sandwich", "tasks"], "--deal-tasks")]
)
def test_runs_are_to_be_evaluated_in_their_own_game_if_they_share_one(games, flags):
    write_groups([0.1, 0.2, 0.3])
    two_of_three = sorted(Path("runs").iterdir())[:2]
    assert evaluation_command(two_of_three, games) == f"nmmo-lab evaluate runs/1-0 runs/1-1 pve {flags}"


def test_names_with_commas_are_not_joined_by_commas(succeeds):
    write_groups([0.1], [0.2])
    assert "needs 3: swift, gamma 0.2; swift, gamma 0.1." in succeeds("summarize", "runs")


def test_a_contest_is_described_as_it_was_played_and_says_how_its_episodes_ended(succeeds):
    hill = ("--game", "king_of_the_hill", "--env.max-episode-length", 30)
    succeeds("evaluate", ".", "pve", "-n", 2, "--yardstick", "random", "--yardstick", "forager", *hill)
    output = succeeds("summarize", ".")
    succeeds("report", ".")
    for text in (output, Path("report.html").read_text(), Path("win_rates.md").read_text()):
        assert "16 teams of 8" in text
        assert "40 by 40" in text
        assert "no NPCs" in text
        assert "num_npcs" not in text.replace("\\", "")
    endings = output[output.index("How the episodes ended") : output.index("These are the episodes of all")]
    assert sum(map(int, re.findall(r" (\d+) *$", endings, re.MULTILINE))) == 4

"""The user's own code is part of what an evaluation played, and a setting without effect is not."""

import shutil
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

import nmmo_lab
from agent_zoo.core.policies.policy_file import save_policy
from agent_zoo.registry import find_agent
from evaluation.formats.episode_files import as_parquet, read_episodes
from tests.evaluation.support import env_flags, send_sigterm_every
from tests.helpers import SAMPLES, TINY, make_policy
from tests.support.results import table

SMALL = {"num_agents": 6, "map_size": 80, "num_npcs": 0, "max_episode_length": 6}
EVALUATE = ("evaluate", "played", "pve", "-n", 1, "-a", "mine", *env_flags(SMALL))
RICH = "from amounts import GOLD\n\ndef wealthy(agents):\n    return agents['gold'] / GOLD\n"


@pytest.fixture(autouse=True)
def _with_a_policy_of_an_own_agent():
    shutil.copytree(SAMPLES / "agent_v1", "mine", ignore=shutil.ignore_patterns("__pycache__"))
    Path("played").mkdir()
    save_policy(make_policy("mine"), Path("played/a.pt"))


def edit(file, old, new):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))


def edit_filter():
    edit("mine/reward_wrapper.py", "forbid_giving(legal)", "pass")


def write_tasks(gold):
    Path("amounts.py").write_text(f"GOLD = {gold}")
    Path("goals.py").write_text(RICH + "\ntasks = [{'predicate': wealthy}]\n")


def groups_of_seeds():
    return table("played/score_by_seed").group_by("mode", maintain_order=True).agg("seed")["seed"].to_list()


def test_results_of_an_edited_agent_are_shown_apart_unless_only_a_comment_changed(succeeds):
    succeeds(*EVALUATE, "-s", 1)
    edit("mine/reward_wrapper.py", "# legal[head]", "# Here, legal[head]")
    succeeds(*EVALUATE, "-s", 2)
    edit_filter()
    succeeds(*EVALUATE, "-s", 3)

    output = succeeds("summarize", "played")
    assert "it has other code in the agent of a policy (a)" in output
    assert "cannot be checked" not in output
    assert groups_of_seeds() == [[1, 2], [3]]


def test_results_are_shown_apart_if_a_helper_of_their_predicate_was_edited(succeeds):
    for seed, gold in ((1, 10), (2, 20), (3, 10)):
        write_tasks(gold)
        succeeds(*EVALUATE, "-s", seed, "-t", "goals.py")
    assert "it has another goal under one name (Task_wealthy_" in succeeds("summarize", "played")
    assert groups_of_seeds() == [[1, 3], [2]]


@pytest.mark.parametrize("change", [edit_filter, lambda: write_tasks(gold=20)], ids=["agent", "predicate"])
def test_an_unfinished_evaluation_is_continued_only_with_its_own_code(cli, succeeds, monkeypatch, change):
    write_tasks(gold=10)
    evaluate = (*EVALUATE, "-t", "goals.py")
    with monkeypatch.context() as patch:
        send_sigterm_every(3, patch)
        assert cli(*evaluate)[0] == 143
    before = {file: file.read_text() for file in (Path("amounts.py"), Path("mine/reward_wrapper.py"))}

    change()
    assert "Continuing" not in succeeds(*evaluate)
    for file, text in before.items():
        file.write_text(text)
    assert "Continuing" in succeeds(*evaluate)


def test_an_unfinished_evaluation_of_an_earlier_release_goes_on_and_does_not_vouch_for_its_code(
    cli, succeeds, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr("evaluation.formats.provenance.Provenance.own_code", lambda self: {})  # as releases had it
        send_sigterm_every(3, patch)
        assert cli(*EVALUATE)[0] == 143
    output = succeeds(*EVALUATE)
    assert "Continuing" in output
    assert "does not record your own code" in output
    assert read_episodes(next(Path("played").glob("*.parquet"))).provenance.unknown_code() == ["agents"]


def test_a_runs_results_are_kept_only_while_its_agent_is_unchanged(succeeds):
    Path("played").rename("run")
    shutil.copytree(SAMPLES / "run_v1", "runs/one", ignore=shutil.ignore_patterns("*.pt", "eval_*"))
    shutil.copy("run/a.pt", "runs/one/model_000002.pt")
    evaluate = ("evaluate", "runs", *EVALUATE[2:])
    succeeds(*evaluate)
    assert "already has these results" in succeeds(*evaluate)
    edit_filter()
    assert "already has these results" not in succeeds(*evaluate)


def test_calls_before_and_after_an_edit_keep_their_own_results():
    def evaluate():
        return nmmo_lab.evaluate("played/a.pt", "pve", episodes=1, agents=["mine"], env=SMALL, quiet=True)

    first = evaluate()
    edit_filter()
    assert len(nmmo_lab.summarize(pl.concat([first, evaluate()]))) == 2
    assert len(list(Path("evaluations").iterdir())) == 2


def test_an_edit_during_a_command_does_not_change_the_code_that_it_runs(succeeds):
    succeeds(*EVALUATE, "-s", 1)
    shutil.copy("played/a.pt", "played/b.pt")
    edit_on_first_load = (
        "\n    def __init__(self, settings):\n"
        "        super().__init__(settings)\n"
        "        open('mine/settings.py', 'a').write('EDITED = 1\\n')\n"
    )
    Path("mine/reward_wrapper.py").write_text(Path("mine/reward_wrapper.py").read_text() + edit_on_first_load)
    succeeds(*EVALUATE, "-s", 2)
    code = read_episodes(next(Path("played").glob("*_2.parquet"))).provenance.agent_code
    assert code["a"] == code["b"]


def test_a_version_2_record_opens_and_knows_the_agents_code_again(succeeds):
    shutil.copytree(SAMPLES / "provenance_v2", "stored")
    record = read_episodes(next(Path("stored").glob("*.parquet"))).provenance
    assert record.agent_code == {"a": find_agent("mine").code}
    assert record.in_effect["env.num_agents"] == 4
    assert "not known" not in succeeds("summarize", "stored")


def test_a_result_of_an_earlier_release_is_pooled_as_before_and_its_code_is_said_to_be_unknown(succeeds):
    succeeds(*EVALUATE, "-s", 1)
    [path] = Path("played").glob("*.parquet")
    episodes = read_episodes(path)
    as_released = {"version": 1, "in_effect": None, "agent_code": None, "goal_code": None}
    path.write_bytes(as_parquet(replace(episodes, provenance=episodes.provenance.model_copy(update=as_released))))
    edit_filter()
    succeeds(*EVALUATE, "-s", 2)

    output = succeeds("summarize", "played")
    assert f"It is not known which code of your own agents, if any, played in {path.stem}.json." in output
    assert groups_of_seeds() == [[1, 2]]


def test_a_second_training_in_one_process_pays_the_edited_reward():
    sizes = {"env": SMALL | {"num_agents": 16, "num_maps": 1}, "policy": {"input_size": 8, "hidden_size": 8}}
    steps = {"num_envs": 1, "batch_size": 128, "batch_rows": 8, "total_timesteps": 128, "verbose": False}

    def mean_return(name):
        return nmmo_lab.train("mine", name=name, track=False, train=steps, **sizes).metrics["return"].mean()

    before = mean_return("before")
    edit("mine/reward_wrapper.py", "return self.settings", "return 10 + self.settings")
    assert mean_return("after") == pytest.approx(before + 10 * SMALL["max_episode_length"], abs=1)


@pytest.mark.slow
def test_an_evaluation_during_training_gives_no_score_to_an_agent_that_was_edited_meanwhile(succeeds):
    Path("editor.py").write_text(
        "class Editor:\n    def on_start(self, run, settings):\n        open('mine/settings.py', 'a').write('NEW = 1')"
    )
    flags = ("--train.total-timesteps", 256, "--train.eval-interval", 100, "--train.eval-episodes", 1)
    output = succeeds("train", "-a", "mine", "-n", "run", *TINY, *flags, "--callback", "editor.py:Editor")
    assert "The agent's code is not what the run trains with" in output

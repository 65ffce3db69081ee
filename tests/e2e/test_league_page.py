"""The commands and the wrapper of docs/guide/league.md, at a tiny size."""

import shlex
from pathlib import Path

import pytest
import torch

from tests.helpers import code_blocks, read_metrics, train
from tests.support.results import table

LEAGUE, STUDY, STRANGERS, RESPONSE, EXPLOITER, HARDENING = code_blocks("guide/league.md", "sh")
SHORT_TRAINING = "--train.num-envs 1 --train.batch-size 256 --train.batch-rows 16 --train.total-timesteps 500"


def run_block(block, succeeds, max_ticks):
    """Run a block's commands, with episodes of a few ticks. Return the folders of the evaluations, in order."""
    game = ["--env.max-episode-length", max_ticks]
    flags_of = {
        "train": [*game, *SHORT_TRAINING.split()],
        "study": [*game, *SHORT_TRAINING.split(), "--seeds", 1, "-j", 1],
        "evaluate": [*game, "-n", 2, "--jobs", 1],
        "summarize": [],
    }
    folders = []
    for line in block.replace("\\\n", "").splitlines():
        _, command, *arguments = shlex.split(line)
        succeeds(command, *arguments, *flags_of[command])
        folders += [folder for folder in Path().glob("evaluations/*") if folder not in folders]
    return folders


def test_an_exploiter_trains_against_adept_and_is_measured_with_a_quarter_of_the_seats(succeeds):
    among_exploiters, alone = run_block(EXPLOITER, succeeds, max_ticks=8)
    assert any("pool/members/builtin:adept/rating" in line for line in read_metrics("runs/exploiter"))
    stored = torch.load(max(Path("runs/exploiter").glob("model_*.pt")))
    assert stored["reward_wrapper"]["opponent_kill_weight"] > 0

    for folder, lives in ((among_exploiters, {"adept": 192, "exploiter": 64}), (alone, {"adept": 256})):
        succeeds("summarize", folder)
        assert dict(table(folder / "leaderboard").select("policy_name", "lives").rows()) == lives


@pytest.mark.slow
def test_adept_is_hardened_against_the_exploiter(succeeds):
    run_block(EXPLOITER, succeeds, max_ticks=4)
    run_block(HARDENING, succeeds, max_ticks=4)
    assert any("pool/rating" in line for line in read_metrics("runs/hardened"))
    stored = torch.load(max(Path("runs/hardened").glob("model_*.pt")))
    assert stored["reward_wrapper"]["own_kill_cost"] > 0


@pytest.mark.slow
def test_a_best_response_trains_against_the_generalist_and_plays_it(succeeds):
    [folder] = run_block(RESPONSE, succeeds, max_ticks=4)
    succeeds("summarize", folder)
    assert set(table(folder / "win_rates")["policy_name"]) == {"generalist", "response"}


@pytest.mark.slow
def test_the_league_and_the_scores_among_strangers(succeeds):
    run_block(LEAGUE, succeeds, max_ticks=4)
    assert any("pool/rating" in line for line in read_metrics("runs/league"))
    assert len(run_block(STRANGERS, succeeds, max_ticks=4)) == 2


@pytest.mark.slow
def test_the_study_sets_pfsp_beside_uniform_sampling(succeeds):
    run_block(STUDY, succeeds, max_ticks=4)
    groups = Path("runs/sampling/groups.tsv").read_text()
    assert "pool_sampling pfsp" in groups
    assert "pool_sampling uniform" in groups


def test_the_wrapper_is_paid_for_thirsty_opponents(succeeds):
    [wrapper] = code_blocks("guide/league.md", "python")
    Path("thirst").mkdir()
    Path("thirst/rewards.py").write_text(wrapper)
    Path("thirst/__init__.py").write_text(
        "from agent_zoo.registry import Agent\n"
        "from .rewards import Rewards\n"
        "AGENT = Agent(network='agent_zoo.takeru.network:Takeru', reward_wrapper=Rewards)\n"
    )
    Path("live.yaml").write_text("[{predicate: TickGE, args: {num_tick: 1}}]")
    flags = ("-a", "thirst", "-c", "live.yaml", "--env.max-episode-length", 14)

    def mean_return(name, *pool):
        succeeds(*train(name, *flags, *pool, steps=500))
        return next(line["return"] for line in read_metrics(f"runs/{name}") if line["return"] is not None)

    # Every agent completes its task, and none has time to die.
    assert mean_return("alone") == pytest.approx(1)
    assert mean_return("among", "--train.pool-kernel", "0,1", "--train.pool-yardsticks", "random") > 1.005

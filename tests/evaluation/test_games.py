"""How flags and config files choose the game that an evaluation plays."""

from pathlib import Path

import pytest
import yaml

from evaluation.formats.episode_files import read_episodes
from tests.evaluation.support import env_flags
from tests.helpers import ROOT, SAMPLES

SMALL = {"num_agents": 6, "map_size": 80, "num_npcs": 0, "max_episode_length": 4}
FULL_LISTING = yaml.safe_load((ROOT / "config.yaml").read_text())
EVALUATE = ("evaluate", ".", "pve", "-n", 1, "--yardstick", "random")


def write_yaml(path, content):
    Path(path).write_text(yaml.safe_dump(content))


@pytest.mark.parametrize(
    ("flags", "config"),
    [
        pytest.param(env_flags(SMALL), {}, id="flags"),
        pytest.param([], {"env": SMALL}, id="the env section of a short file"),
        pytest.param([], FULL_LISTING | {"evaluation": {"env": SMALL}}, id="the evaluation section of a listing"),
        pytest.param(
            ["--env.num-agents", 6],
            {"env": {"map_size": 96}, "evaluation": {"env": SMALL | {"num_agents": 9}}},
            id="a flag over the evaluation section over the env section",
        ),
    ],
)
def test_another_game_is_chosen_by_flag_or_file(succeeds, flags, config):
    write_yaml("game.yaml", config)
    assert "not the standard game: env.num_agents 6" in succeeds(*EVALUATE, "--config", "game.yaml", *flags)

    [parquet] = Path().glob("*.parquet")
    episodes = read_episodes(parquet)
    expected = SMALL | {"resilient_population": 0, "num_maps": 4}
    assert episodes.provenance.game.items() >= expected.items()
    assert episodes.rows["lifespan"].to_list() == [4] * 6


def test_a_listings_env_is_for_training_and_another_games_results_displace_nothing(succeeds):
    write_yaml("game.yaml", FULL_LISTING | {"env": FULL_LISTING["env"] | SMALL})
    assert "sections are for training: env" in succeeds(*EVALUATE, "--config", "game.yaml")
    assert len(read_episodes(Path("eval_pve_1.parquet")).rows) == 128

    standard_results = Path("eval_pve_1.json").read_bytes()
    succeeds(*EVALUATE, "--env.max-episode-length", 3)
    assert Path("eval_pve_1.json").read_bytes() == standard_results
    assert succeeds("summarize", ".").count("is not the standard game: max_episode_length 3") == 1


def test_evaluating_a_run_that_trained_on_another_game_says_so(succeeds):
    config = yaml.safe_load((SAMPLES / "run_v1" / "config.yaml").read_text())
    config["env"] = FULL_LISTING["env"] | SMALL | {"num_maps": 7}
    write_yaml("config.yaml", config)
    output = succeeds(*EVALUATE, *env_flags(SMALL), "--env.num-agents", 5)
    assert "trained on another game: env.num_agents 6 (here 5)." in output
    assert "trained on another game" not in succeeds(*EVALUATE, *env_flags(SMALL))


def test_settings_that_play_does_not_use_are_named(succeeds):
    write_yaml("game.yaml", {"env": SMALL | {"task_size": 64}, "train": {"seed": 4}})
    output = succeeds("condition", ".", "-t", 0, "--no-replays", "--yardstick", "random", "--config", "game.yaml")
    assert "here: train.seed." in output
    assert "here: env.task_size." in output
    assert "env.num_agents 6" in output


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("evaluation: {env: {map_size: 7}}", "game.yaml: env.map_size is 7"),
        ("evaluation: {env: {map_siz: 80}}", "Did you mean 'map_size'"),
        ("evaluation: {train: {seed: 7}}", "evaluation takes only `env`"),
        ("env: {num_agents: 1}", "2 players with the yardsticks, and there are 1 seats"),
    ],
)
def test_a_bad_game_is_refused(refuses, config, message):
    Path("game.yaml").write_text(config)
    players = ("--yardstick", "random", "--yardstick", "forager")
    assert message in refuses("evaluate", ".", "pvp", *players, "--config", "game.yaml")

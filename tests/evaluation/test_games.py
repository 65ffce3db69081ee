"""Which game an evaluation plays, and with which files."""

import errno
import hashlib
import shutil
from pathlib import Path

import pytest
import yaml

from agent_zoo.core.policies.policy_file import save_policy
from evaluation import running
from evaluation.formats import unfinished
from evaluation.formats.episode_files import read_episodes
from evaluation.request import EvaluationRequest
from evaluation.settings import evaluation_env
from tests.helpers import ROOT, SAMPLES, make_policy

SMALL = {"num_agents": 6, "map_size": 80, "num_npcs": 0, "max_episode_length": 4}
LISTING = yaml.safe_load((ROOT / "config.yaml").read_text())
EVALUATE = ("evaluate", ".", "pve", "-n", 1, "--yardstick", "random")


def played():
    return [read_episodes(path) for path in sorted(Path().glob("*.parquet"))]


@pytest.mark.parametrize(
    ("flags", "file"),
    [
        ([f"--env.{key}={value}" for key, value in SMALL.items()], {}),
        ([], {"env": SMALL}),
        ([], LISTING | {"evaluation": {"env": SMALL}}),
        (["--env.num-agents", 6], {"env": {"map_size": 96}, "evaluation": {"env": SMALL | {"num_agents": 9}}}),
    ],
)
def test_another_game_is_played_by_flag_or_file(succeeds, flags, file):
    Path("game.yaml").write_text(yaml.safe_dump(file))
    assert "not the standard game: env.num_agents 6" in succeeds(*EVALUATE, "--config", "game.yaml", *flags)
    [episodes] = played()
    assert episodes.provenance.game.items() >= (SMALL | {"resilient_population": 0, "num_maps": 4}).items()
    assert episodes.rows["lifespan"].to_list() == [4] * 6


def test_a_listings_env_is_for_training_and_another_games_results_displace_nothing(succeeds):
    Path("game.yaml").write_text(yaml.safe_dump(LISTING | {"env": LISTING["env"] | SMALL}))
    assert "sections are for training: env" in succeeds(*EVALUATE, "--config", "game.yaml")
    standard = Path("eval_pve_1.json").read_bytes()
    assert len(played()[0].rows) == 128
    succeeds(*EVALUATE, "--env.max-episode-length", 3)
    assert Path("eval_pve_1.json").read_bytes() == standard
    assert succeeds("summarize", ".").count("is not the standard game: max_episode_length 3") == 1


def test_evaluating_a_run_that_trained_on_another_game_says_so(succeeds):
    config = yaml.safe_load((SAMPLES / "run_v1" / "config.yaml").read_text())
    config["env"] = LISTING["env"] | SMALL | {"num_maps": 7}
    Path("config.yaml").write_text(yaml.safe_dump(config))
    flags = [f"--env.{key}={value}" for key, value in SMALL.items()]
    assert "trained on another game: env.num_agents 6 (here 5)." in succeeds(*EVALUATE, *flags, "--env.num-agents", 5)
    assert "trained on another game" not in succeeds(*EVALUATE, *flags)


def test_settings_that_play_does_not_use_are_named(succeeds):
    Path("game.yaml").write_text(yaml.safe_dump({"env": SMALL | {"task_size": 64}, "train": {"seed": 4}}))
    output = succeeds("condition", ".", "-t", 0, "--no-replays", "--yardstick", "random", "--config", "game.yaml")
    assert all(text in output for text in ("here: train.seed.", "here: env.task_size.", "env.num_agents 6"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("evaluation: {env: {map_size: 7}}", "game.yaml: env.map_size is 7"),
        ("evaluation: {env: {map_siz: 80}}", "Did you mean 'map_size'"),
        ("evaluation: {train: {seed: 7}}", "evaluation takes only `env`"),
        ("env: {num_agents: 1}", "2 players with the yardsticks, and there are 1 seats"),
    ],
)
def test_a_bad_game_is_refused(refuses, text, message):
    Path("game.yaml").write_text(text)
    players = ("--yardstick", "random", "--yardstick", "forager")
    assert message in refuses("evaluate", ".", "pvp", *players, "--config", "game.yaml")


@pytest.mark.parametrize("change", [Path.unlink, lambda path: save_policy(make_policy(seed=1), path)])
def test_a_policy_file_that_changes_meanwhile_plays_as_it_was_hashed(monkeypatch, change):
    Path("still").mkdir()
    save_policy(make_policy(), path := Path("a.pt"))
    shutil.copy(path, "still")
    game = evaluation_env("pve").model_copy(update={"num_agents": 16, "num_npcs": 0})
    running.evaluate(EvaluationRequest(Path("still"), "pve", 1, env=game, prefix="x"))
    digest, choose = hashlib.sha256(path.read_bytes()).hexdigest(), running.choose_placement
    monkeypatch.setattr(running, "choose_placement", lambda *given: change(path) or choose(*given))
    assert running.evaluate(EvaluationRequest(Path(), "pve", 1, env=game, prefix="x")) == 0
    assert played()[0].provenance.policies == {"a": digest}
    assert Path("x_1.json").read_bytes() == Path("still/x_1.json").read_bytes()


def test_a_full_disk_gives_a_message_and_the_last_save_goes_on(succeeds, refuses, monkeypatch):
    flags, save, saves = (*EVALUATE, "-r", 2, "--env.max-episode-length", 3), unfinished.save_versioned, []

    def fill_up(*given):
        saves.append(given)
        if len(saves) == 3:
            raise OSError(errno.ENOSPC, "No space left on device")
        save(*given)

    monkeypatch.setattr(unfinished, "save_versioned", fill_up)
    assert "No space left on device. Earlier results and its last save are kept." in refuses(*flags)
    assert len(played()) == 1
    assert "seed 1" not in succeeds(*flags)
    assert len(played()) == 2

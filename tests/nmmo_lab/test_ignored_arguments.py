"""An argument of the Python API or of an environment is obeyed, or is said to be ignored."""

import warnings
from contextlib import closing

import pytest

import nmmo_lab
from reinforcement_learning.runs.callbacks import import_callback

TINY_GAME = {"num_agents": 8, "num_npcs": 4, "num_maps": 2, "max_episode_length": 2}
ENVIRONMENTS = {
    "parallel": lambda **options: nmmo_lab.parallel_env(**TINY_GAME, **options),
    "team": lambda **options: nmmo_lab.team_env(4, **TINY_GAME, **options),
    "real": lambda **options: nmmo_lab.nmmo_env(**TINY_GAME, **options),
}


def test_a_repeated_yardstick_is_said_to_be_ignored(caplog):
    yardsticks = ["tactician"] * 7 + ["random"]
    lives = nmmo_lab.evaluate([], "pvp", yardsticks=yardsticks, episodes=1, env=TINY_GAME, quiet=True)
    assert lives["policy"].value_counts()["count"].to_list() == [4, 4]
    assert "tactician is named 7 times, and all but the first are ignored" in caplog.text
    assert "random is named" not in caplog.text


@pytest.mark.parametrize("kind", ENVIRONMENTS)
def test_reset_names_the_options_that_it_ignores(kind):
    with closing(ENVIRONMENTS[kind]()) as env:
        with pytest.warns(UserWarning, match="ignores the option 'tasks'.*curriculum"):
            env.reset(seed=1, options={"tasks": [0] * 8})
        with warnings.catch_warnings():
            warnings.simplefilter("error", UserWarning)
            env.reset(seed=1, options={"map_id": 2})


@pytest.mark.parametrize("kind", ["parallel", "real"])
def test_reset_says_which_of_two_maps_it_ignores(kind):
    with closing(ENVIRONMENTS[kind]()) as env, pytest.warns(UserWarning, match="ignores map_id=1"):
        env.reset(seed=1, options={"map_id": 2}, map_id=1)


@pytest.mark.parametrize(
    ("kind", "options", "named"),
    [
        ("parallel", {"maps_path": "my_maps"}, "maps_path"),
        ("real", {"maps_path": "my_maps"}, "maps_path"),
        ("parallel", {"reward_wrapper": "takeru", "reward_settings": {"eval_mode": True}}, "eval_mode"),
        ("parallel", {"curriculum": "heldout", "game": "team_tasks", "team_size": 4}, "heldout"),
    ],
)
def test_an_environment_names_the_keywords_that_it_ignores(kind, options, named):
    with pytest.warns(UserWarning, match=f"no effect.*{named}"):
        ENVIRONMENTS[kind](**options).close()


@pytest.mark.slow
@pytest.mark.parametrize(("options", "has_statistics"), [({}, True), ({"statistics": False}, False)])
def test_rllibs_environment_obeys_statistics(options, has_statistics):
    from nmmo_lab.adapters.rllib_env import NmmoMultiAgentEnv

    with closing(NmmoMultiAgentEnv(TINY_GAME | options)) as env:
        env.reset(seed=1)
        env.step({})
        *_, infos = env.step({})
    assert ("episode" in infos[1]) == has_statistics


def test_a_callbacks_misspelt_method_is_named(caplog):
    class Watcher:
        def on_start(self, run, settings): ...

        def on_updates(self, metrics): ...

    import_callback(Watcher)
    assert "on_updates is never called. Did you mean 'on_update'?" in caplog.text
    assert "on_start" not in caplog.text


def test_an_animation_names_the_flags_that_are_for_a_live_game(succeeds):
    game = ("--env.num-agents", 4, "--env.max-episode-length", 2, "--env.num-maps", 2)
    assert "--gif ignores --speed." in succeeds(
        "watch", ".", "--yardstick", "random", "--gif", "a.gif", "--speed", 5, *game
    )

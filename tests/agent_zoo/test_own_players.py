"""A player of the user's own in its seats: what it is given, what its actions do, and what is saved of it."""

import io
import random
from collections import defaultdict, deque
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import nmmo_lab
from agent_zoo.core.players.naming import is_own_player
from agent_zoo.core.players.own.errors import PlayerFailed, PlayerNotSaved
from agent_zoo.core.players.seating import PlayerLoader
from nmmo_common.compute.tensors import CPU
from nmmo_common.errors import UserError
from nmmo_common.imports import forgetting_named_objects, name_of_object
from nmmo_sim.actions import LEFT_OUT, TOKEN, Head
from nmmo_sim.game import Material
from nmmo_sim.scripted.players import Forager
from nmmo_sim.settings import EnvSettings
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart, WorldConfig
from tests.helpers import HELDOUT, SAMPLES, busy_frames

SMALL = {"num_agents": 8, "num_npcs": 8, "num_maps": 2, "task_size": 16, "max_episode_length": 6}


def seated(player_class, seed=0, **env):
    settings = EnvSettings(**env)
    with forgetting_named_objects():
        source = name_of_object(player_class)
        return PlayerLoader(HELDOUT.for_games(settings), 0, CPU, env=settings, named_players=[source])(source, seed)


def play(player_class, num_ticks, num_worlds=1, seed=1, **env):
    """Play some ticks with one player in every seat, beginning a new episode wherever one ends. Return the actions."""
    settings = EnvSettings(**env)
    player = seated(player_class, **env)
    worlds = make_worlds(WorldConfig(HELDOUT.for_games(settings).tasks, settings), num_worlds)
    frame = worlds.step(NO_ACTIONS, {world: EpisodeStart(seed + world) for world in range(num_worlds)})
    played = []
    for _ in range(num_ticks):
        living = frame.select(~frame.agents["died"])
        played.append(player.act(living).actions[~living.ended])
        ended_worlds = frame.worlds["world"][frame.worlds["over"]].tolist()
        frame = worlds.step(played[-1], dict.fromkeys(ended_worlds, EpisodeStart()))
    return played


def living_frame():
    frame = busy_frames()[0]
    return frame.select(~frame.ended)


def returning(actions_of):
    class Fixed:
        def act(self, observations):
            return actions_of(observations)

    return seated(Fixed)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("bots.py:Camper", True),
        ("my bots/a:b.py:Camper", True),
        (r"C:\bots\mine.py:Camper", True),
        ("package.bots:Camper", True),
        ("builtin:adept", False),
        ("runs/a:b/model_000001.pt", False),
        ("runs/a:b", False),
        ("bots.py", False),
        ("forager", False),
    ],
)
def test_a_player_is_told_from_a_policy_by_the_form_of_its_name(source, expected):
    assert is_own_player(source) == expected


def test_each_episode_of_each_world_has_an_object_with_its_own_seed_and_tasks():
    made = []

    class Witness:
        def __init__(self, seed, tasks):
            self.seed = seed
            self.tasks = tasks
            self.ticks = []
            made.append(self)

        def act(self, observations):
            assert observations.keys() == self.tasks.keys()
            self.ticks.append(observations[1]["CurrentTick"])
            return {}

    play(Witness, num_ticks=14, num_worlds=2, **SMALL)
    assert [witness.ticks for witness in made] == [list(range(6))] * 4
    assert len({witness.seed for witness in made}) == 4
    np.random.RandomState(made[0].seed)
    for task in made[0].tasks.values():
        assert task.name in {task.name for task in HELDOUT.tasks}
        assert task.description.endswith(".")
        assert "Task_" not in task.description


def test_in_a_game_that_is_played_to_win_the_description_is_its_goal_at_its_level():
    descriptions = []

    class WithDicts(Idle):
        def __init__(self, tasks):
            descriptions.append(tasks[1].description)

    class WithFrames:
        def __init__(self, tasks):
            self.tasks = tasks

        def act_frame(self, frame):
            descriptions.append(self.tasks[frame.agents["task"][0]].description)
            return np.full((len(frame), len(Head)), LEFT_OUT)

    for player_class in (WithDicts, WithFrames):
        play(player_class, num_ticks=1, game="king_of_the_hill", difficulty=37, num_agents=16, num_maps=1)
    assert descriptions[0] == descriptions[1]
    assert "hold the hill for 37 ticks" in descriptions[0]


def unruly_action(observation, rng):
    """Return an action that often ignores the masks, leaves parts out, or has options out of range."""
    tables = {"Target": "Entity", "InventoryItem": "Inventory", "MarketItem": "Market"}
    action = {}
    for name, masks in observation["ActionTargets"].items():
        if rng.random() < 0.3:
            continue
        action[name] = {}
        for argument, mask in masks.items():
            # nmmo itself crashes on an index that is before the start of its list.
            lowest = -np.count_nonzero(observation[tables[argument]][:, 0]) if argument in tables else -2
            choices = [rng.choice(np.flatnonzero(mask)), rng.integers(lowest, 3), len(mask) + 2]
            action[name][argument] = int(rng.choice(choices, p=[0.55, 0.4, 0.05]))
    return action


def assert_same_observation(ours, theirs):
    assert ours.keys() == theirs.keys()
    for key, value in ours.items():
        if isinstance(value, dict):
            assert_same_observation(value, theirs[key])
        else:
            np.testing.assert_array_equal(value, theirs[key], err_msg=key)
            assert getattr(value, "dtype", int) == getattr(theirs[key], "dtype", int), key


@pytest.mark.slow
@pytest.mark.parametrize("game", ["tasks", "king_of_the_hill"])
def test_its_observations_are_nmmos_and_its_illegal_or_missing_actions_do_what_they_do_there(game):
    env = {"game": game, "num_agents": 24, "num_maps": 2, "task_size": 16, "spawn_immunity": 0}
    if game == "tasks":
        # With this rule, agents that walk at random live to gather and trade.
        env |= {"num_agents": 48, "num_npcs": 48, "rules": {"RESOURCE_DEPLETION_RATE": 1}}
    real = nmmo_lab.nmmo_env("heldout" if game == "tasks" else "training", **env)
    observations, _ = real.reset(seed=3)
    rng = np.random.default_rng(0)
    events = set()

    class Unruly:
        def act(self, ours):
            nonlocal observations
            theirs = real.with_game({agent: observations[agent] for agent in sorted(real.realm.players)})
            assert_same_observation(ours, theirs)
            assert [nmmo_lab.describe(seen) for seen in ours.values()] == list(map(nmmo_lab.describe, theirs.values()))

            actions = {agent: unruly_action(seen, rng) for agent, seen in ours.items() if rng.random() < 0.9}
            actions[999] = {"Move": {"Direction": 0}}
            observations, *_ = real.step(actions)
            events.update(real.realm.event_log.get_data()[:, 3].tolist())
            return actions

    play(Unruly, num_ticks=70, seed=3, **env)
    assert real.realm.tick == 70
    assert len(events) >= (10 if game == "tasks" else 2)


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (None, "An action should be a dict"),
        ([0] * 12, "An action should be a dict"),
        ({"Move": 0}, "An action should be a dict"),
        ({"Move": {"Direction": "north"}}, "Move.Direction should be a whole number"),
        ({"Move": {"Direction": 1.5}}, "Move.Direction should be a whole number"),
        ({"Move": {"Direction": float("nan")}}, "Move.Direction should be a whole number"),
        ({"Move": {"Direction": np.arange(2)}}, "Move.Direction should be a whole number"),
        ({"Move": {"Way": 1}}, "Move takes exactly these arguments: Direction"),
        ({"Attack": {"Target": 1}}, "Attack takes exactly these arguments: Style, Target"),
    ],
)
def test_a_malformed_action_names_the_player_the_tick_and_the_agent(action, words):
    frame = living_frame()
    first_id = frame.agents["id"][0]
    with pytest.raises(PlayerFailed, match=rf"The player Fixed failed on tick 80: .* for agent {first_id}\. {words}"):
        returning(lambda observations: dict.fromkeys(observations, action)).act(frame)


def test_a_forgotten_return_is_malformed():
    with pytest.raises(PlayerFailed, match="its act returned None, and should return a dict"):
        returning(lambda observations: None).act(living_frame())


def test_a_slip_that_nmmo_ignores_is_ignored_with_one_warning(caplog):
    player = returning(lambda seen: {"1": {}} | {agent: {"Mvoe": {"Direction": 0}} for agent in seen})
    assert (player.act(living_frame()).actions == LEFT_OUT).all()
    assert len(caplog.messages) == 2
    assert "Did you mean 'Move'?" in caplog.text


def test_a_token_is_sent_in_a_game_with_messages():
    class Talker:
        def act(self, observations):
            return {agent: {"Comm": {"Token": 7}} for agent in observations}

    [actions] = play(Talker, num_ticks=1, game="comm_together", num_agents=16, num_maps=1)
    assert (actions[:, TOKEN] == 7).all()


def test_a_built_in_yardstick_is_a_player_in_the_frame_form():
    seeds = []

    class Mine(Forager):
        def __init__(self, seed):
            super().__init__(seed)
            seeds.append(seed)

    own_actions = seated(Mine).act(living_frame()).actions
    builtin_actions = PlayerLoader(HELDOUT, 0, CPU)("forager", seeds[0]).act(living_frame()).actions
    np.testing.assert_array_equal(own_actions, builtin_actions)


@pytest.mark.parametrize("actions", [None, {}, np.zeros((1, 12), int), "floats"])
def test_the_frame_form_must_return_a_row_of_integers_for_each_agent(actions):
    class Wrong:
        def act_frame(self, frame):
            return np.zeros((len(frame), len(Head))) if isinstance(actions, str) else actions

    with pytest.raises(PlayerFailed, match=r"Wrong failed on tick 80: .* should return integers of shape"):
        seated(Wrong).act(living_frame())


def test_the_frame_form_cannot_change_what_others_see():
    class Vandal:
        def act_frame(self, frame):
            frame.entities[:] = 0

    with pytest.raises(PlayerFailed, match="read-only"):
        seated(Vandal).act(living_frame())


class Idle:
    def act(self, observations):
        return {}


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"act": None}, "needs a method act"),
        ({"act_frame": lambda self, frame: None}, "both act and act_frame"),
        ({"state_dict": lambda self: {}}, "only one of state_dict and load_state_dict"),
        ({"__init__": lambda self, config: None}, "missing a required argument: 'config'"),
    ],
)
def test_a_class_that_cannot_play_is_refused_before_play(members, words):
    with pytest.raises(UserError, match=words):
        seated(type("Odd", (Idle,), members))


def through_a_file(state):
    file = io.BytesIO()
    torch.save(state, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


class Hoarder:
    """Its moves depend on each kind of thing that a player may remember."""

    def __init__(self, seed, tasks):
        self.tasks = tasks
        self.python_rng = random.Random(seed)
        self.numpy_rng = np.random.default_rng(seed)
        self.recent = deque(maxlen=3)
        self.visits = defaultdict(int)
        self.goal = Material.WATER
        self.notes = [SimpleNamespace(total=0)]
        self.latest_note = self.notes[0]
        self.model = len

    def act(self, observations):
        self.recent.append(self.python_rng.randrange(4) + self.numpy_rng.integers(4))
        self.latest_note.total += self.model(self.goal.name) + int(sum(self.recent))
        actions = {}
        for agent in observations:
            self.visits[agent] += len(self.tasks[agent].description)
            actions[agent] = {"Move": {"Direction": (self.visits[agent] + self.notes[0].total) % 4}}
        return actions


def later_actions(player):
    return [player.act(frame.select(~frame.ended)).actions.tolist() for frame in busy_frames()[2:]]


def hoarder_after_two_ticks():
    player = seated(Hoarder, seed=5)
    for frame in busy_frames()[:2]:
        player.act(frame.select(~frame.ended))
    return player


def test_a_restored_player_goes_on_as_the_first_does():
    first = hoarder_after_two_ticks()
    restored = seated(Hoarder, seed=6)
    restored.load_state_dict(through_a_file(first.state_dict()))
    expected = later_actions(first)
    assert later_actions(restored) == expected
    assert later_actions(seated(Hoarder, seed=5)) != expected


def test_a_stored_state_still_opens():
    stored = torch.load(SAMPLES / "own_player_state.pt", weights_only=True)
    restored = seated(Hoarder)
    restored.load_state_dict(stored | {"code": restored.code.hash})
    [memory] = (vars(instance._object) for instance in restored._instances.values())
    assert memory["latest_note"] is memory["notes"][0]
    assert (memory["goal"], len(memory["recent"]), len(memory["visits"])) == (Material.WATER, 1, 2)


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text("aé") | st.floats(allow_nan=False),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.integers() | st.text("aé"), inner),
    max_leaves=8,
)


def test_a_players_own_state_comes_back_as_it_was():
    kept = SimpleNamespace(saved=None, loaded=None)

    class Keeper(Idle):
        def state_dict(self):
            return kept.saved

        def load_state_dict(self, state):
            kept.loaded = state

    player = seated(Keeper)
    player.act(living_frame().select(np.arange(1)))

    @given(value=values)
    def check(value):
        kept.saved = {"twice": [value, value]}
        player.load_state_dict(through_a_file(player.state_dict()))
        assert kept.loaded == kept.saved

    check()


def containing_itself():
    loop = []
    loop.append(loop)
    return loop


@pytest.mark.parametrize("make_value", [object, containing_itself, lambda: random.Random().choice])
def test_what_cannot_be_saved_is_named(make_value):
    class Odd(Idle):
        def __init__(self):
            self.thing = make_value()

    player = seated(Odd)
    player.act(living_frame())
    with pytest.raises(PlayerNotSaved, match=r"Odd\.thing holds .* Give Odd a state_dict"):
        player.state_dict()


def test_a_function_that_is_replaced_in_play_is_not_passed_over():
    class Machine:
        def __init__(self):
            self.mode = self.rest

        def rest(self):
            self.mode = self.act

        def act(self, observations):
            self.mode()
            return {}

    player = seated(Machine)
    player.act(living_frame().select(np.arange(1)))
    with pytest.raises(PlayerNotSaved, match=r"Machine\.mode holds a method"):
        player.state_dict()

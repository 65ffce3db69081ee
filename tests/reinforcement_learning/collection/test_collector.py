"""What the collector stores for learning, against a plain record of what happened."""

from collections import Counter, defaultdict, deque

import numpy as np
import pytest
import torch

from agent_zoo.core.players.actor import Actor
from agent_zoo.core.wrapper_state import load_wrapper_state, wrapper_state
from agent_zoo.registry import BUILTIN_AGENTS
from agent_zoo.rewards import RewardWrapper
from nmmo_common.compute.graphs import map_tensors
from nmmo_common.compute.tensors import CPU
from nmmo_sim.game import MAX_AGENTS
from nmmo_sim.native.cuda_worlds import CudaWorlds
from reinforcement_learning.algorithms.ppo.ppo import PPO
from tests.helpers import agents_of, largest_replay_error, without_timings
from tests.reinforcement_learning.collection.plain_wrappers import PLAIN_WRAPPERS
from tests.reinforcement_learning.marks import slow_except

# Settings under which episodes end in each way
ENDINGS = {
    "death": "--env.max-episode-length 1024 --reward-wrapper.early-stop-agent-num 0 --env.resilient-population 0",
    "early stop": "--env.max-episode-length 1024 --reward-wrapper.early-stop-agent-num 5",
    "horizon": "--env.max-episode-length 27",
}


class Witness:
    """Listens in on a trainer's worlds and actor, and keeps every frame and every value estimate."""

    def __init__(self, trainer):
        self.frames = []
        self.values = {}  # by the frame's index and the seat
        worlds = trainer.collector.worlds
        actor = trainer.actor
        real_step = worlds.step
        real_act = actor.act
        real_values = actor.values

        def step(actions, starts):
            self.frames.append(real_step(actions, starts))
            return self.frames[-1]

        def act(frame):
            decision = real_act(frame)
            self._record_values(frame, decision.value)
            return decision

        def values(frame):
            result = real_values(frame)
            self._record_values(frame, result)
            return result

        worlds.step = step
        actor.act = act
        actor.values = values

    def _record_values(self, frame, values):
        assert not frame.agents["died"].any()
        for seat, value in zip(frame.seats.tolist(), values.tolist(), strict=True):
            self.values[len(self.frames) - 1, seat] = value

    def steps(self, first, wrapper, gamma, lam):
        """Return (seat, tick, reward, died, advantage) for each step since frame `first`, by seat and then by time."""
        steps = {}
        advantage = {}  # by seat, that of the step after
        last = len(self.frames) - 1
        for time in reversed(range(first, last)):
            before = self.frames[time].select(~self.frames[time].ended)
            after = self.frames[time + 1].select(~self.frames[time + 1].agents["born"])
            for seat, agent, reward in zip(after.seats, after.agents, wrapper.reward(before, after), strict=True):
                next_value = 0 if agent["died"] else self.values[time + 1, seat]
                td_error = reward + gamma * next_value - self.values[time, seat]
                continues = not (agent["died"] or agent["cut_off"] or time + 1 == last)
                advantage[seat] = td_error + gamma * lam * advantage[seat] if continues else td_error
                steps[seat, time] = (seat, agent["tick"] - 1, reward, agent["died"], advantage[seat])
        return np.array([steps[key] for key in sorted(steps)])


def seats_of(agents):
    return agents["world"] * MAX_AGENTS + agents["id"] - 1


def assert_next_observations_are_the_same_agents_a_tick_later(trajectories):
    agents = agents_of(trajectories)
    following = trajectories.inputs.agents.take(trajectories.next_observation).numpy()
    survived = ~trajectories.terminated.numpy()
    assert not (agents["died"] | agents["cut_off"]).any()
    assert (following["tick"] == agents["tick"] + 1)[survived].all()
    assert (seats_of(following) == seats_of(agents))[survived].all()
    assert trajectories.truncated[following["cut_off"] & survived].all()


def assert_sequences_are_unbroken_parts_of_lives(trajectories, horizon):
    agents = agents_of(trajectories)
    assert trajectories.sequence_lengths.sum() == len(agents)
    assert trajectories.sequence_lengths.max() == horizon
    for start, length in zip(trajectories.sequence_starts, trajectories.sequence_lengths, strict=True):
        sequence = agents[start : start + length]
        assert len(set(seats_of(sequence))) == 1
        assert (np.diff(sequence["tick"]) == 1).all()


@pytest.mark.parametrize("ending", slow_except(ENDINGS, "early stop"))
def test_each_step_is_stored_once_and_bootstraps_from_its_own_next_observation(trainer_with, ending):
    trainer = trainer_with(f"-a hybrid -c heldout --train.batch-size 700 {ENDINGS[ending]}")
    witness = Witness(trainer)
    deaths = 0
    world_ticks = 0
    for _ in range(7):
        first_frame = max(len(witness.frames) - 1, 0)
        trajectories = trainer.collector.collect()
        assert len(trajectories) >= 700

        agents = agents_of(trajectories)
        died = trajectories.terminated.numpy()
        advantage = trainer.learner.targets(trajectories).advantage
        stored = np.stack([seats_of(agents), agents["tick"], trajectories.reward, died, advantage], axis=1)
        witnessed = witness.steps(first_frame, trainer.policy.wrapper, gamma=0.99, lam=0.95)
        np.testing.assert_allclose(stored, witnessed, atol=1e-5)
        assert_next_observations_are_the_same_agents_a_tick_later(trajectories)
        assert_sequences_are_unbroken_parts_of_lives(trajectories, horizon=4)

        deaths += died.sum()
        world_ticks += trainer.collector.rollout_stats.world_ticks

    assert deaths == sum(frame.agents["died"].sum() for frame in witness.frames) > 0
    assert any(frame.agents["cut_off"].any() for frame in witness.frames) == (ending != "death")
    assert sum(frame.worlds["over"].sum() for frame in witness.frames) >= 2
    assert world_ticks == sum((frame.worlds["tick"] > 0).sum() for frame in witness.frames)


@pytest.mark.parametrize("agent", slow_except(["yaofeng", "neurips23_start_kit", "takeru"], "neurips23_start_kit"))
def test_the_ratio_is_one_before_learning_and_the_recurrent_state_is_zero_at_birth(trainer_with, agent):
    trainer = trainer_with(f"-a {agent} -c heldout --train.batch-size 900 --train.batch-rows 96 --train.bptt-horizon 7")
    for _ in range(3):  # The later rollouts start in mid-life, on observations that have been valued once already.
        trajectories = trainer.collector.collect()
        starts = trajectories.sequence_starts
        lengths = trajectories.sequence_lengths
        ends_of_short_sequences = (starts + lengths - 1)[lengths < 7]
        assert trajectories.terminated[ends_of_short_sequences].any()

        for chosen in np.array_split(np.random.default_rng(0).permutation(len(starts)), 3):
            assert largest_replay_error(trainer, trajectories, chosen) < 1e-4
        if agent != "takeru":  # It has no LSTM.
            assert torch.equal(~trajectories.sequence_states.any(dim=1), trajectories.agents("born")[starts])


def test_a_rollout_is_at_least_a_sequence_long(trainer_with):
    trainer = trainer_with("-a hybrid -c heldout --train.batch-size 8 --train.batch-rows 1 --train.bptt-horizon 8")
    assert len(trainer.collector.collect()) == 8 * 2 * 16


@pytest.mark.parametrize("engine", ["native", pytest.param("nmmo", marks=pytest.mark.slow)])
def test_staggered_worlds_restart_in_turn_and_the_lives_cut_short_are_not_counted(trainer_with, engine):
    flags = "-c heldout --train.stagger-episodes --train.num-envs 4 --env.max-episode-length 12 --train.batch-size 1200"
    trainer = trainer_with(f"{flags} --engine {engine} --vectorization serial")
    trajectories = trainer.collector.collect()

    agents = agents_of(trajectories)
    ticks_by_world = [agents["tick"][(agents["world"] == world) & (agents["id"] == 1)].tolist() for world in range(4)]
    assert [ticks.index(0, 1) for ticks in ticks_by_world] == [3, 6, 9, 12]
    assert ticks_by_world[0][:15] == [*range(3), *range(12)]
    assert ticks_by_world[1][:18] == [*range(6), *range(12)]
    assert not trajectories.terminated.any()
    assert trainer.collector.rollout_stats.lives["length"].tolist() == [12] * 3 * 16


@pytest.mark.slow
def test_the_tenth_episode_is_treated_as_the_first(trainer_with):
    """A world is seeded alike each time, and its actions depend on the tick alone, so nothing may carry over."""
    trainer = trainer_with("-a yaofeng -c heldout --train.num-envs 1 --train.batch-size 64 --env.max-episode-length 30")
    real_next_episode = trainer.seats.next_episode
    real_act = trainer.actor.act

    def same_start(world):
        trainer.seats.start_afresh(0)
        return real_next_episode(world)

    def same_draws(frame):
        trainer.actor.reseed(int(frame.agents["tick"][0]))
        return real_act(frame)

    trainer.seats.next_episode = same_start
    trainer.actor.act = same_draws
    reports = []
    while sum(len(report["length"]) for report in reports) < 10 * 16:
        trainer.collector.collect()
        if trainer.collector.rollout_stats.lives:
            reports.append(trainer.collector.rollout_stats.lives)
    for name in reports[0]:
        values = np.concatenate([report[name] for report in reports])
        np.testing.assert_array_equal(values[9 * 16 : 10 * 16], values[:16], name)


@pytest.mark.slow
@pytest.mark.parametrize("agent", BUILTIN_AGENTS)
def test_the_compiled_path_equals_plain_numpy_on_real_play(trainer_with, agent, monkeypatch):
    """One trainer has the GPU's class of worlds and a compiled wrapper. The other has the CPU's, and one in NumPy."""
    crowded = "--env.num-agents 96 --env.num-npcs 256 --env.map-size 80 --env.spawn-immunity 0"
    flags = f"-a {agent} {crowded} --env.max-episode-length 60 --train.batch-size 3000"
    plain = trainer_with(flags)
    plain.policy.wrapper = PLAIN_WRAPPERS[agent](plain.policy.wrapper.settings)
    monkeypatch.setattr(
        "nmmo_lab.workflows.trainer_setup.open_worlds",
        lambda placement, world_config, count, *rest: CudaWorlds(world_config, count, CPU),
    )
    compiled = trainer_with(flags)
    assert compiled.policy.is_compiled
    assert not plain.policy.is_compiled

    for _ in range(4):
        actual = compiled.collector.collect()
        expected = plain.collector.collect()
        np.testing.assert_array_equal(agents_of(actual), agents_of(expected))  # They hold the filtered masks.
        for name in ("slots", "log_prob", "value", "next_value", "reward", "terminated", "truncated"):
            torch.testing.assert_close(getattr(actual, name), getattr(expected, name), atol=1e-12, rtol=0)

        expected_lives = plain.collector.rollout_stats.lives
        assert compiled.collector.rollout_stats.lives.keys() == expected_lives.keys()
        for name, values in compiled.collector.rollout_stats.lives.items():
            np.testing.assert_allclose(values, expected_lives[name], atol=1e-9)
    assert actual.terminated.any()
    assert len(actual.reward.unique()) > 3


class CountingWrapper(RewardWrapper):
    """A wrapper whose bonus depends on all that it has seen so far."""

    def __init__(self, settings):
        super().__init__(settings)
        self.visits = np.zeros(2 * MAX_AGENTS)
        self.ticks = 0

    def bonus(self, before, after):
        self.visits[after.seats] += 1
        self.ticks += 1
        return 1 / self.visits[after.seats] + self.ticks / 100


def test_a_wrapper_that_keeps_state_continues_exactly(trainer_with):
    def new_trainer():
        trainer = trainer_with("-a hybrid -c heldout")
        trainer.policy.wrapper = CountingWrapper(trainer.policy.wrapper.settings)
        return trainer

    whole = new_trainer()
    whole.update()
    stopped = new_trainer()
    stopped.update()
    torch.save(stopped.state_dict(), "state.pt")
    continued = new_trainer()
    continued.load_state_dict(torch.load("state.pt", weights_only=True))
    assert without_timings([continued.update()]) == without_timings([whole.update()])


def test_a_wrappers_state_keeps_its_types_and_what_cannot_be_saved_is_named(monkeypatch):
    warnings = []
    monkeypatch.setattr("logging.Logger.warning", lambda _, text, *values: warnings.append(text % values))
    state = {"counts": Counter({(1, 2): 3}), "seen": defaultdict(set, {np.int32(4): {5}}), "last": deque([0.5], 3)}
    wrapper = RewardWrapper(None)
    vars(wrapper).update(state, rng=np.random.default_rng(1), odd=object())
    torch.save(wrapper_state(wrapper), "state.pt")

    loaded = RewardWrapper(None)
    load_wrapper_state(loaded, torch.load("state.pt", weights_only=True))
    assert repr({name: getattr(loaded, name) for name in state}) == repr(state)
    assert loaded.rng.random() == wrapper.rng.random()
    assert "RewardWrapper.odd holds" in warnings[0]


@pytest.mark.parametrize("agent", ["yaofeng", "neurips23_start_kit", "takeru", "swift"])
def test_what_runs_as_a_cuda_graph_never_waits_for_the_device(trainer_with, agent):
    """Tensors on the meta device have no values, so anything that reads one raises."""
    trainer = trainer_with(f"-a {agent} -c heldout")
    learner = trainer.learner
    trajectories = trainer.collector.collect()
    targets = learner.targets(trajectories)
    shard = learner.shuffle(trajectories, targets.advantage)[0]
    inputs = learner.gather(trajectories, torch.stack(targets, 1), shard)
    minibatch, statistics = map_tensors(lambda tensor: tensor.to("meta"), inputs)

    actor = Actor(trainer.policy, np.zeros_like(trainer.run.task_vectors), 2 * MAX_AGENTS, 0, torch.device("meta"))
    assert actor.network.fits_cuda_graphs
    assert actor._sample(minibatch.inputs, minibatch.slots.float(), actor._advance[1])[0].is_meta
    _, gradient = PPO(actor, trainer.settings, 0).losses_and_gradient(minibatch, statistics)
    assert gradient.is_meta

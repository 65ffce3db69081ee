"""What is stored for learning, against a plain record of what happened."""

from collections import Counter, defaultdict, deque
from types import SimpleNamespace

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
from tests.reinforcement_learning.plain_wrappers import PLAIN

ENDINGS = {
    "death": "--env.max-episode-length 1024 --reward-wrapper.early-stop-agent-num 0 --env.resilient-population 0",
    "early stop": "--env.max-episode-length 1024 --reward-wrapper.early-stop-agent-num 5",
    "horizon": "--env.max-episode-length 27",
}


class Witness:
    """Sits between the trainer and its worlds and learner, and notes every frame and value."""

    def __init__(self, trainer):
        self.frames, self.values = [], {}
        worlds, actor = trainer.collector.worlds, trainer.actor
        step, act, values = worlds.step, actor.act, actor.values

        def noting_step(actions, starts):
            self.frames.append(step(actions, starts))
            return self.frames[-1]

        def note(frame, values):
            assert not frame.agents["died"].any()
            times = [(len(self.frames) - 1, seat) for seat in frame.seats.tolist()]
            self.values |= dict(zip(times, values.tolist(), strict=True))

        worlds.step = noting_step
        actor.act = lambda frame: note(frame, (decision := act(frame)).value) or decision
        actor.values = lambda frame: note(frame, result := values(frame)) or result

    def steps(self, first, wrapper, gamma, lam):
        """(seat, tick, reward, died, advantage) for each step since frame `first`, by seat and then by time."""
        steps, later, last = [], {}, len(self.frames) - 1
        for time in range(last - 1, first - 1, -1):
            before, after = self.frames[time], self.frames[time + 1]
            before, after = before.select(~before.ended), after.select(~after.agents["born"])
            for seat, agent, reward in zip(after.seats, after.agents, wrapper.reward(before, after), strict=True):
                next_value = 0 if agent["died"] else self.values[time + 1, seat]
                goes_on = not (agent["died"] or agent["cut_off"] or time + 1 == last)
                later[seat] = (
                    reward
                    + gamma * next_value
                    - self.values[time, seat]
                    + (gamma * lam * later[seat] if goes_on else 0)
                )
                steps.append((seat, time, agent["tick"] - 1, reward, agent["died"], later[seat]))
        return np.delete(np.array(sorted(steps)), 1, axis=1)


@pytest.mark.parametrize("ending", ENDINGS)
def test_each_step_is_stored_once_and_bootstraps_from_its_own_next_observation(trainer_with, ending):
    trainer = trainer_with(f"-a hybrid --train.batch-size 700 {ENDINGS[ending]}")
    witness, deaths, world_ticks = Witness(trainer), 0, 0
    for _ in range(7):
        first = max(len(witness.frames) - 1, 0)
        trajectories = trainer.collector.collect()
        agents, died = agents_of(trajectories), trajectories.terminated.numpy()
        seats, advantage = (
            agents["world"] * MAX_AGENTS + agents["id"] - 1,
            trainer.learner.targets(trajectories).advantage,
        )
        stored = np.stack([seats, agents["tick"], trajectories.reward, died, advantage], axis=1)
        np.testing.assert_allclose(stored, witness.steps(first, trainer.policy.wrapper, 0.99, 0.95), atol=1e-5)
        assert len(trajectories) >= 700
        assert not (agents["died"] | agents["cut_off"]).any()
        following = trajectories.inputs.agents.take(trajectories.next_observation).numpy()
        assert (following["tick"] == agents["tick"] + 1)[~died].all()
        assert (following[["world", "id"]] == agents[["world", "id"]])[~died].all()
        assert trajectories.truncated[following["cut_off"] & ~died].all()
        deaths, world_ticks = deaths + died.sum(), world_ticks + trainer.collector.played.world_ticks

        assert trajectories.sequence_lengths.sum() == len(agents)
        assert trajectories.sequence_lengths.max() == 4
        for start, length in zip(trajectories.sequence_starts, trajectories.sequence_lengths, strict=True):
            steps = slice(start, start + length)
            assert len(set(seats[steps])) == 1
            assert (np.diff(agents["tick"][steps]) == 1).all()
    assert deaths == sum(frame.agents["died"].sum() for frame in witness.frames) > 0
    assert any(frame.agents["cut_off"].any() for frame in witness.frames) == (ending != "death")
    assert sum(frame.worlds["over"].sum() for frame in witness.frames) >= 2
    assert world_ticks == sum((frame.worlds["tick"] > 0).sum() for frame in witness.frames)


@pytest.mark.parametrize("agent", ["yaofeng", "neurips23_start_kit", "takeru"])
def test_the_ratio_is_one_before_learning_and_state_is_zero_at_birth(trainer_with, agent):
    trainer = trainer_with(f"-a {agent} --train.batch-size 900 --train.batch-rows 96 --train.bptt-horizon 7")
    for _ in range(3):  # later rollouts start in mid-life, after a closing pass
        trajectories = trainer.collector.collect()
        starts, lengths = trajectories.sequence_starts, trajectories.sequence_lengths
        assert trajectories.terminated[(starts + lengths - 1)[lengths < 7]].any()
        for chosen in np.array_split(np.random.default_rng(0).permutation(len(starts)), 3):
            assert largest_replay_error(trainer, trajectories, chosen) < 1e-4
        if agent != "takeru":
            assert torch.equal(~trajectories.sequence_states.any(dim=1), trajectories.agents("born")[starts])


def test_a_rollout_is_at_least_a_sequence_long(trainer_with):
    trainer = trainer_with("-a hybrid --train.batch-size 8 --train.batch-rows 1 --train.bptt-horizon 8")
    assert len(trainer.collector.collect()) == 8 * 2 * 16


@pytest.mark.parametrize("engine", ["native", "nmmo"])
def test_staggered_worlds_restart_in_turn_and_the_lives_cut_short_are_not_counted(trainer_with, engine):
    flags = "--train.stagger-episodes --train.num-envs 4 --env.max-episode-length 12 --train.batch-size 1200"
    trainer = trainer_with(f"{flags} --engine {engine} --vectorization serial")
    trajectories = trainer.collector.collect()
    agents = agents_of(trajectories)
    ticks = [agents["tick"][(agents["world"] == world) & (agents["id"] == 1)].tolist() for world in range(4)]
    assert [own[: 15 + 3 * world] for world, own in enumerate(ticks[:2])] == [[*range(n), *range(12)] for n in (3, 6)]
    assert [own.index(0, 1) for own in ticks] == [3, 6, 9, 12]
    assert not trajectories.terminated.any()
    assert trainer.collector.played.lives["length"].tolist() == [12] * 3 * 16


def test_the_tenth_episode_is_treated_as_the_first(trainer_with):
    """A world that is seeded alike each time, under actions that depend on the tick alone."""
    trainer = trainer_with("-a yaofeng --train.num-envs 1 --train.batch-size 64 --env.max-episode-length 30")
    next_episode, act = trainer.seats.next_episode, trainer.actor.act

    def same_start(world):
        trainer.seats.start_afresh(0)
        return next_episode(world)

    def same_draws(frame):
        trainer.actor.reseed(int(frame.agents["tick"][0]))
        return act(frame)

    trainer.seats.next_episode, trainer.actor.act = same_start, same_draws
    reports = []
    while sum(len(r["length"]) for r in reports) < 10 * 16:
        trainer.collector.collect()
        reports += filter(None, [trainer.collector.played.lives])
    for name in reports[0]:
        values = np.concatenate([r[name] for r in reports])
        np.testing.assert_array_equal(values[9 * 16 : 10 * 16], values[:16], name)


@pytest.mark.parametrize("agent", BUILTIN_AGENTS)
def test_the_compiled_path_equals_plain_numpy_on_real_play(trainer_with, agent, monkeypatch):
    """One has the GPU's class of worlds and compiled rules; the other, the CPU's and a wrapper written in NumPy."""
    flags = f"-a {agent} --env.num-agents 96 --env.num-npcs 256 --env.map-size 80 --env.max-episode-length 60"
    flags += " --env.spawn-immunity 0 --train.batch-size 3000"
    general = trainer_with(flags)
    general.policy.wrapper = PLAIN[agent](general.policy.wrapper.settings)
    monkeypatch.setattr(
        "nmmo_lab.workflows.trainer_setup.open_worlds", lambda _, rules, count, *rest: CudaWorlds(rules, count, CPU)
    )
    compiled = trainer_with(flags)
    assert (compiled.policy.is_compiled, general.policy.is_compiled) == (True, False)
    for _ in range(4):
        ours, theirs = compiled.collector.collect(), general.collector.collect()
        np.testing.assert_array_equal(agents_of(ours), agents_of(theirs))  # with the filtered masks
        for name in ("slots", "log_prob", "value", "next_value", "reward", "terminated", "truncated"):
            torch.testing.assert_close(getattr(ours, name), getattr(theirs, name), atol=1e-12, rtol=0)
        assert compiled.collector.played.lives.keys() == general.collector.played.lives.keys()
        for name, values in compiled.collector.played.lives.items():
            np.testing.assert_allclose(values, general.collector.played.lives[name], atol=1e-9)
    assert ours.terminated.any()
    assert len(ours.reward.unique()) > 3


class Counting(RewardWrapper):
    def __init__(self, settings):
        super().__init__(settings)
        self.visits, self.ticks = np.zeros(2 * MAX_AGENTS), 0

    def bonus(self, before, after):
        self.visits[after.seats] += 1
        self.ticks += 1
        return 1 / self.visits[after.seats] + self.ticks / 100


def test_a_wrapper_that_keeps_state_continues_exactly(trainer_with):
    whole, first, second = trainers = [trainer_with("-a hybrid") for _ in range(3)]
    for trainer in trainers:
        trainer.policy.wrapper = Counting(trainer.policy.wrapper.settings)
    whole.update(), first.update()
    torch.save(first.state_dict(), "state.pt")
    second.load_state_dict(torch.load("state.pt", weights_only=True))
    assert without_timings([second.update()]) == without_timings([whole.update()])


def test_a_wrappers_state_keeps_its_types_and_what_cannot_be_saved_is_named(caplog, monkeypatch):
    monkeypatch.setattr("logging.Logger.warning", lambda _, text, *values: caplog.records.append(text % values))
    state = {"counts": Counter({(1, 2): 3}), "seen": defaultdict(set, {np.int32(4): {5}}), "last": deque([0.5], 3)}
    wrapper, loaded = RewardWrapper(None), RewardWrapper(None)
    vars(wrapper).update(state, rng=np.random.default_rng(1), odd=object())
    torch.save(wrapper_state(wrapper), "state.pt")
    load_wrapper_state(loaded, torch.load("state.pt", weights_only=True))
    assert repr({name: getattr(loaded, name) for name in state}) == repr(state)
    assert loaded.rng.random() == wrapper.rng.random()
    assert "RewardWrapper.odd holds" in caplog.records[0]


@pytest.mark.parametrize("agent", ["yaofeng", "neurips23_start_kit", "takeru", "swift"])
def test_what_runs_as_a_cuda_graph_never_waits_for_the_device(trainer_with, agent):
    """Tensors on the meta device have no values, so anything that reads one raises."""
    trainer = trainer_with(f"-a {agent}")
    trajectories, learner = trainer.collector.collect(), trainer.learner
    targets = learner.targets(trajectories)
    inputs = learner.gather(trajectories, torch.stack(targets, 1), learner.shares(trajectories, targets.advantage)[0])
    minibatch, whole = map_tensors(lambda tensor: tensor.to("meta"), inputs)
    actor = Actor(trainer.policy, np.zeros((1298, 16)), 2 * MAX_AGENTS, 0, torch.device("meta"))
    assert actor.network.fits_cuda_graphs
    assert actor._sample(minibatch.inputs, minibatch.slots.float(), actor._advance[1])[0].is_meta
    assert PPO(actor, trainer.settings, 0).losses_and_gradient(minibatch, whole)[1].is_meta


def test_sizes_that_cannot_fit_are_refused_with_one_that_does(refuses, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=8e9))
    assert "--train.num-envs 3" in refuses("train", "-a", "swift", "--train.device=cpu", "--train.num-envs=4096")
    assert "--train.batch-size 9" in refuses("train", "-a", "swift", "--train.device=cpu", "--train.batch-size=1e7")


def test_gpu_worlds_are_refused_without_a_gpu(refuses):
    assert "the network is on the CPU" in refuses("train", "--train.device", "cpu", "--vectorization", "cuda")

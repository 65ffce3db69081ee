"""What is stored for learning, against a plain record of what happened."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from agent_zoo.actor import Actor
from nmmo_sim.game import MAX_AGENTS
from reinforcement_learning.losses import ppo_losses
from reinforcement_learning.ppo import replay

ENDINGS = {
    "death": "--env.max-episode-length 1024 --reward-wrapper.early-stop-agent-num 0 --env.resilient-population 0",
    "early stop": "--env.max-episode-length 1024 --reward-wrapper.early-stop-agent-num 5",
    "horizon": "--env.max-episode-length 27",
}


class Witness:
    """Sits between the trainer and its worlds and learner, and notes every frame and value."""

    def __init__(self, trainer):
        self.frames, self.values = [], {}
        step, look = trainer._worlds.step, trainer.learner.look

        def noting_step(actions, starts):
            self.frames.append(step(actions, starts))
            return self.frames[-1]

        def noting_look(frame, advance, **extras):
            result = look(frame, advance, **extras)
            assert not frame.agents["died"].any()
            self.values |= {
                (len(self.frames) - 1, seat): v for seat, v in zip(frame.seats, result[0].value.tolist(), strict=False)
            }
            return result

        trainer._worlds.step, trainer.learner.look = noting_step, noting_look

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
    witness, deaths = Witness(trainer), 0
    for _ in range(7):
        first = max(len(witness.frames) - 1, 0)
        experience, *_ = trainer.collect()
        frame = experience.frame
        stored = np.stack(
            [frame.seats, frame.agents["tick"], experience.reward, experience.died, experience.advantage], axis=1
        )
        np.testing.assert_allclose(stored, witness.steps(first, trainer.policy.wrapper, 0.99, 0.95), atol=1e-5)
        assert len(frame) >= 700
        assert not frame.ended.any()
        deaths += experience.died.sum()

        assert experience.sequence_lengths.sum() == len(frame)
        assert experience.sequence_lengths.max() == 4
        for start, length in zip(experience.sequence_starts, experience.sequence_lengths, strict=True):
            steps = slice(start, start + length)
            assert len(set(frame.seats[steps])) == 1
            assert (np.diff(frame.agents["tick"][steps]) == 1).all()
    assert deaths == sum(frame.agents["died"].sum() for frame in witness.frames) > 0
    assert any(frame.agents["cut_off"].any() for frame in witness.frames) == (ending != "death")
    assert sum(frame.worlds["over"].sum() for frame in witness.frames) >= 2
    assert trainer.world_ticks == sum((frame.worlds["tick"] > 0).sum() for frame in witness.frames)


@pytest.mark.parametrize("agent", ["yaofeng", "neurips23_start_kit", "takeru"])
def test_the_ratio_is_one_before_learning_and_state_is_zero_at_birth(trainer_with, agent):
    trainer = trainer_with(f"-a {agent} --train.batch-size 900 --train.batch-rows 96 --train.bptt-horizon 7")
    for _ in range(3):  # later rollouts start in mid-life, after a closing pass
        experience, *_ = trainer.collect()
        assert experience.died[experience.sequence_starts + experience.sequence_lengths - 1][
            experience.sequence_lengths < 7
        ].any()
        for chosen in np.array_split(np.random.default_rng(0).permutation(len(experience.sequence_starts)), 3):
            log_prob, _, value, old = replay(trainer.learner, experience, chosen, trainer.settings)
            real = old.weight > 0
            assert ((log_prob - old.log_prob).exp() - 1)[real].abs().max() < 1e-4
            torch.testing.assert_close(value[real], old.value[real], rtol=1e-4, atol=1e-4)
        if agent != "takeru":
            born = experience.frame.agents["born"][experience.sequence_starts]
            np.testing.assert_array_equal(~experience.sequence_states.any(dim=1), born)


def test_a_rollout_is_at_least_a_sequence_long(trainer_with):
    trainer = trainer_with("-a hybrid --train.batch-size 8 --train.batch-rows 1 --train.bptt-horizon 8")
    assert len(trainer.collect()[0].frame) == 8 * 2 * 16


def test_the_tenth_episode_is_treated_as_the_first(trainer_with):
    """A world that is seeded alike each time, under actions that depend on the tick alone."""
    trainer = trainer_with("-a yaofeng --train.num-envs 1 --train.batch-size 64 --env.max-episode-length 30")
    next_episode, act = trainer.seats.next_episode, trainer.learner.act

    def same_start(world):
        trainer.seats.start_afresh(0)
        return next_episode(world)

    def same_draws(frame):
        trainer.learner._rng = np.random.default_rng(frame.agents["tick"][0])
        return act(frame)

    trainer.seats.next_episode, trainer.learner.act = same_start, same_draws
    reports, report = [], trainer._statistics.report
    trainer._statistics.report = lambda ended: reports.append(report(ended)) or reports[-1]
    while sum(len(r["length"]) for r in reports) < 10 * 16:
        trainer.collect()
    for name in reports[0]:
        values = np.concatenate([r[name] for r in reports])
        np.testing.assert_array_equal(values[9 * 16 : 10 * 16], values[:16], name)


@pytest.mark.parametrize("agent", ["yaofeng", "neurips23_start_kit", "takeru", "swift"])
def test_forward_passes_and_losses_never_wait_for_the_device(trainer_with, agent):
    """Tensors on the meta device have no values, so anything that reads one raises."""

    trainer = trainer_with(f"-a {agent}")
    experience, *_ = trainer.collect()
    actor = Actor(trainer.policy, np.zeros((1298, 16)), 2 * MAX_AGENTS, 0, torch.device("meta"))
    output, batch, _, _ = actor.look(experience.frame, True, draws=np.zeros((len(experience.frame), 12), np.float32))
    assert output.choices.sample(batch.extras["draws"])[0].is_meta
    on_meta = replace(experience, sequence_states=experience.sequence_states.to("meta"))
    ppo_losses(*replay(actor, on_meta, np.arange(16), trainer.settings), trainer.settings).total.backward()
    assert all(parameter.grad.is_meta for parameter in actor.network.parameters())

"""Drawing a small training run at random: its agent, learner, game, sizes, pool and sampler."""

import random
from dataclasses import dataclass
from typing import get_args

from agent_zoo.registry import BUILTIN_AGENTS
from curriculum_generation.settings import SamplerName
from curriculum_generation.structure_encoder import MIN_READABLE_WIDTH
from nmmo_sim.games import GAMES, read_mix
from nmmo_sim.games.definition import Teams
from nmmo_sim.games.meta import PACKS
from nmmo_sim.games.setups import drawn_task_kinds
from nmmo_sim.settings import EnvSettings
from reinforcement_learning.algorithms.learners import builtin_learners
from tests.helpers import ONE_UPDATE, ROOT

CURIOUS = str(ROOT / "examples" / "curious_agent")  # It has auxiliary losses, and a wrapper with state.
UNRULY = str(ROOT / "tests" / "support" / "unruly_agent")
AGENTS = (*BUILTIN_AGENTS, str(ROOT / "nmmo_lab" / "agent_template"), CURIOUS, UNRULY)
YARDSTICKS = ("random", "forager", "tactician")

Flags = dict[str, object]


@dataclass(frozen=True)
class Combination:
    """A training run, as the arguments of commands.

    Attributes:
        preparations: The commands that make its teacher, its recording or its opponents.
        train: The command that trains it, without a name for the run.
        stops: How often it is stopped and continued.
    """

    preparations: list[list[str]]
    train: list[str]
    stops: int


def draw_combination(number: int) -> Combination:
    """Return the combination with this number. Most are legal, and a few break a rule that ties two settings."""
    rng = random.Random(number)
    game = _draw_game(rng)
    learner = rng.choice([*builtin_learners(), "ppo", "imitate"])  # These two each come in two kinds.
    agent = _draw_agent(rng, game, learner)
    world = _draw_world(rng, game)
    preparations: list[list[str]] = []

    def draw_policy(name: str) -> str:
        """Add the command that trains another policy for one update, and return its run's folder."""
        its_learner = rng.choice(["ppo", "ppo", "vdn"])
        its_agent = _draw_agent(rng, game, its_learner, among=(*BUILTIN_AGENTS, agent))
        flags = {"-a": its_agent, "--learner": its_learner, **world, **_draw_network(rng), **_draw_batches(rng, world)}
        preparations.append(["train", "-n", name, *_arguments(flags), *ONE_UPDATE])
        return f"runs/{name}"

    flags = {"-a": agent, "--learner": learner, **world, **_draw_network(rng), **_draw_batches(rng, world)}
    flags |= _draw_learner_settings(rng, learner)

    if learner == "imitate" and rng.random() < 0.5:
        preparations.append(["record", rng.choice(YARDSTICKS), "-n", "2", "-o", "steps.npz", *_arguments(world)])
        flags["--imitation.recording"] = "steps.npz"
    else:
        if learner == "imitate" or (learner == "ppo" and rng.random() < 0.5):
            is_policy = rng.random() < 0.5
            teacher = f"{draw_policy('teacher')}/model_000001.pt" if is_policy else rng.choice(YARDSTICKS)
            flags["--imitation.teacher"] = teacher
            if learner == "ppo":
                flags["--imitation.fade-steps"] = rng.choice([1, 100, "none"])
        flags |= _draw_sampler(rng, game)

    pool = rng.choice(["none", "none", "past selves", "yardsticks", "policies", "both"])
    if pool != "none":
        flags["--train.pool-kernel"] = rng.choice(["0,1", "0,1", "1,0", "0,0,1", "0,1,2", "0,1,0,2"])
        flags["--train.pool-interval"] = rng.choice([1, 2, 10])
        flags["--train.checkpoint-interval"] = rng.choice([1, 2, 200])
        flags["--train.keep-checkpoints"] = rng.choice([1, 2, "none"])
    if pool in ("yardsticks", "both"):
        flags["--train.pool-yardsticks"] = ",".join(rng.sample(YARDSTICKS, rng.randint(1, 2)))
    if pool in ("policies", "both"):
        flags["--train.pool-dir"] = draw_policy("opponent")

    stops = rng.choice([1, 1, 2])
    if pool != "none":
        flags["--train.pool-sampling"] = rng.choice(["uniform", "latest", "pfsp"])
        flags["--train.pool-self-play"] = flags["--train.pool-sampling"] == "latest" or rng.random() < 0.5
        flags["--reward-wrapper.opponent-loss-weight"] = rng.choice([0, 1])
    return Combination(preparations, ["train", *_arguments(flags)], stops=stops)


def _arguments(flags: Flags) -> list[str]:
    return [str(word) for flag in flags.items() for word in flag]


def _draw_game(rng: random.Random) -> str:
    """Return one of the ten games, one of Meta MMO's variants or packs, or a mix with weights."""
    plain_games = [name for name in GAMES if not name.startswith("meta:")]
    kind = rng.random()
    if kind < 0.15:
        return "tasks"
    if kind < 0.55:
        return rng.choice(plain_games)
    if kind < 0.7:
        return rng.choice([name for name in (*GAMES, *PACKS) if name not in plain_games])
    return ",".join(f"{name}={rng.randint(1, 3)}" for name in rng.sample(plain_games, rng.randint(2, 3)))


def _draw_agent(rng: random.Random, game: str, learner: str, among: tuple[str, ...] = AGENTS) -> str:
    if any(member.needs_messages for member, _ in read_mix(game)):
        return "adept"
    takes_auxiliary_losses = builtin_learners()[learner].supports_auxiliary_losses
    return rng.choice([agent for agent in among if agent != CURIOUS or takes_auxiliary_losses])


def _draw_world(rng: random.Random, game: str) -> Flags:
    """Return the flags of a game, which `train` and `record` both take."""
    games = [member for member, _ in read_mix(game)]
    min_agents = 1
    if any(member.teams == Teams.EIGHT for member in games):
        min_agents = 40 if any(member.recons for member in games) else 8

    flags: Flags = {"--game": game, "-c": rng.choice(["heldout", "tutorial"])}
    if any(member.teams == Teams.OF_CHOSEN_SIZE for member in games):
        team_size = rng.choice([1, 2, 3, 5])
        num_teams = max(2, -(-min_agents // team_size)) + rng.randint(0, 3)
        flags |= {"--env.team-size": team_size, "--env.num-agents": team_size * num_teams}
    else:
        flags["--env.num-agents"] = min_agents + rng.choice([0, 1, 2, 4, 7, 12])
    if rng.random() < 0.2:  # A fog from the first tick kills whole teams early.
        flags["--env.death-fog-tick"] = 1
        flags["--rule"] = "DEATH_FOG_SPEED=4"
    return flags | {
        "--env.num-npcs": rng.choice([0, 1, 9]),
        "--env.num-maps": rng.choice([1, 2]),
        # Agents that neither eat nor drink die after some 25 ticks, so only the longer episodes have deaths.
        "--env.max-episode-length": rng.choice([1, 2, 3, 7, 13, 31, 45]),
    }


def _draw_network(rng: random.Random) -> Flags:
    return {
        "--env.task-size": rng.choice([9, 16, MIN_READABLE_WIDTH]),
        "--policy.input-size": rng.choice([1, 7, 8]),
        "--policy.hidden-size": rng.choice([1, 5, 8]),
        "--recurrent.num-layers": rng.choice([0, 1, 1, 2]),
    }


def _draw_batches(rng: random.Random, world: Flags) -> Flags:
    """Return the sizes of rollouts and minibatches, with enough steps in all for three updates."""
    num_agents = int(str(world["--env.num-agents"]))
    num_worlds = rng.choice([1, 1, 2, 3])
    steps_per_tick = num_worlds * num_agents
    horizon = rng.choice([1, 2, 3, 5, 8])
    ticks = rng.choice([1, 4, 11, 17])
    # A rollout of many steps gets larger minibatches, since it is their number that takes the time.
    rows = max(rng.choice([1, 2, 3, 7]), steps_per_tick * max(ticks // horizon, 1) // 4)
    batch_size = max(rows * horizon, steps_per_tick * ticks - rng.randint(0, 2))
    most_steps_in_rollout = max(batch_size + steps_per_tick, horizon * steps_per_tick)
    return {
        "--reward-wrapper.early-stop-agent-num": rng.choice([0, 0, num_agents // 2, num_agents - 1]),
        "--train.num-envs": num_worlds,
        "--train.bptt-horizon": horizon,
        "--train.batch-rows": rows,
        "--train.batch-size": batch_size,
        "--train.total-timesteps": 2 * most_steps_in_rollout + 1,
        "--train.update-epochs": rng.choice([1, 1, 2]),
        "--train.optimizer": rng.choice(["adam", "muon"]),
        "--train.stagger-episodes": rng.choice(["true", "false"]),
        "--train.bf16": rng.random() < 0.1,
        "--train.seed": rng.randrange(1000),
        "--train.device": "cpu",
    }


def _draw_learner_settings(rng: random.Random, learner: str) -> Flags:
    if learner == "mappo":
        return {"--mappo.critic-size": 8, "--mappo.critic-steps": 2, "--mappo.critic-batch": rng.choice([1, 16])}
    if learner in ("vdn", "qmix"):
        return {
            f"--{learner}.burn-in": rng.choice([0, 1, 4]),
            f"--{learner}.epsilon-steps": rng.choice([1, 200]),
            f"--{learner}.replay-mb": rng.choice([2, 500]),  # The smaller buffer has to drop rollouts.
        }
    return {"--train.target-kl": rng.choice([1e-9, "none"])}


def _draw_sampler(rng: random.Random, game: str) -> Flags:
    """Return the flags of a sampler, with stages so short that it changes its draws within a few updates."""
    setups = EnvSettings(game=game).setups
    if len(drawn_task_kinds(setups)) != 1:
        return {}
    sampler = rng.choice(get_args(SamplerName))
    own_flags: dict[str, Flags] = {
        "staged": {"-c": "staged", "--syllabus.stage-episodes": 2, "--syllabus.stage-return": -9},
        "learning-progress": {"--syllabus.progress-episodes": 3},
    }
    return {"--sampler": sampler, **own_flags.get(sampler, {})}

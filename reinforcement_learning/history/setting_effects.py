"""The one table of which settings can alter a run's weights, and of what some of them need in order to do so.

A test fails if a setting is in none of these lists, and another checks the lists against real trainings. Three things
are declared elsewhere: the games say which `env` settings they play with, a `LearnerSpec` says which `train` settings
its learner does not read, and a setting that an agent adds is taken to alter the weights.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from agent_zoo.adept import AdeptRewards, AdeptSettings
from agent_zoo.adept.game_kinds import BATTLES, CONTESTS
from agent_zoo.registry import BUILTIN_AGENTS
from agent_zoo.settings import OPPONENT_WEIGHTS
from nmmo_sim.games.definition import Revival, Winners
from nmmo_sim.games.setups import Setup, drawn_task_kinds
from reinforcement_learning.algorithms.learners import is_custom_learner


def _names(section: str, keys: str) -> set[str]:
    return {f"{section}.{key}" for key in keys.split()}


# These say where a run trains and what it writes, or they only repeat other settings.
CANNOT_ALTER_WEIGHTS = {
    *_names("run", "preset vectorization worker_timeout"),
    *_names("train", "envs_per_worker envs_per_batch env_pool data_dir save_seconds tensorboard verbose"),
    *_names("env", "maps_path map_force_generation"),
    *_names("wandb", "project entity group"),
    "policy.task_size",
    "recurrent.input_size",
}
# These cannot alter the weights of any update either. But they change which figures a run logs, or after which update
# it pauses, and so how a sweep judges it.
MEASUREMENT = {*_names("train", "max_minutes eval_interval eval_episodes eval_tasks"), "reward_wrapper.eval_mode"}
# These choose how the same training is computed. Like another processor, they change only its rounding and its luck.
HARDWARE = _names("train", "device processes torch_deterministic compile compile_mode")

POPULATION = "run.population"  # This is no setting: it is the name of one of several populations.

_OPPONENT_WEIGHTS = [f"reward_wrapper.{key}" for key in OPPONENT_WEIGHTS]
_Q_LEARNING = (
    "td_lambda target_rate advantage_scale epsilon_start epsilon_end epsilon_steps burn_in replay_mb save_replay"
)
# `run.engine` and `save_replay` are here because they decide whether a run that was stopped goes on exactly.
ALTER_WEIGHTS = {
    *_names("run", "learner curriculum sampler engine"),
    *_names("train", "seed total_timesteps learning_rate optimizer weight_decay anneal_lr max_grad_norm bf16"),
    *_names("train", "gamma gae_lambda norm_adv clip_coef clip_vloss vf_clip_coef ent_coef vf_coef target_kl"),
    *_names("train", "update_epochs batch_size batch_rows bptt_horizon num_envs stagger_episodes"),
    *_names("train", "pool_kernel pool_dir pool_policies pool_yardsticks pool_self_play pool_sampling pool_interval"),
    *_names("train", "checkpoint_interval keep_checkpoints"),
    *_names("env", "game team_size difficulty rules num_agents num_npcs max_episode_length map_size num_maps"),
    *_names("env", "death_fog_tick task_size spawn_immunity resilient_population"),
    *_names("policy", "input_size hidden_size"),
    *_names("recurrent", "hidden_size num_layers"),
    *_names("reward_wrapper", "early_stop_agent_num use_custom_reward outcome_weight spare_teammates"),
    *_OPPONENT_WEIGHTS,
    *_names("mappo", "critic_size critic_learning_rate critic_steps critic_batch"),
    *_names("vdn", _Q_LEARNING),
    *_names("qmix", f"{_Q_LEARNING} mixer_size hypernetwork_size"),
    *_names("syllabus", "stage_episodes stage_window stage_return progress_episodes replay_temperature"),
    *_names("imitation", "teacher specialists recording kl_weight fade_steps"),
}

# Runs with histories are older than these settings, and trained as these values do. A setting that has its value here
# is no fact, so that those runs stay alike with later ones.
LATER_SETTINGS: dict[str, Any] = {
    "train.pool_policies": [],
    "train.pool_self_play": False,
    "train.pool_sampling": "uniform",
    "imitation.specialists": [],
    **dict.fromkeys(_OPPONENT_WEIGHTS, 0),
    # Only adept has these.
    **{f"policy.{key}": AdeptSettings.model_fields[key].default for key in sorted(AdeptSettings.input_switches)},
    **{f"reward_wrapper.{key}": 0 for key in AdeptRewards.Settings.later_weights},
}


class _Undecided(Exception):
    """An answer depends on a setting whose value is not known."""


@dataclass(frozen=True)
class RunValues:
    """A run's settings as a `Need` reads them.

    Attributes:
        values: Each setting, by its full name.
        known_setups: The games, or None if a sweep varies them or their settings cannot be read.
        varied: The settings to which a sweep gives other values in each trial.
    """

    values: Mapping[str, Any]
    known_setups: Sequence[Setup] | None
    varied: Collection[str] = ()

    def __getitem__(self, name: str) -> Any:
        if name in self.varied:
            raise _Undecided
        return self.values[name]

    @property
    def setups(self) -> Sequence[Setup]:
        if self.known_setups is None:
            raise _Undecided
        return self.known_setups

    def may_have(self, condition: Callable[["RunValues"], Any]) -> bool:
        """Return whether a condition holds, or depends on what is not known."""
        try:
            return bool(condition(self))
        except _Undecided:
            return True


class Need(NamedTuple):
    """What a run must have for a setting to alter its weights. `what` ends the sentence "It needs ..."."""

    what: str
    is_met: Callable[[RunValues], Any]


def _has_opponents(run: RunValues) -> bool:
    return any(run["train.pool_kernel"])


def _has_outsiders(run: RunValues) -> bool:
    return run["train.pool_dir"] is not None or bool(run["train.pool_policies"] or run["train.pool_yardsticks"])


def _is_self_play(run: RunValues) -> bool:
    return _has_opponents(run) and (run["train.pool_self_play"] or not _has_outsiders(run))


def _has_choice_of_opponents(run: RunValues) -> bool:
    if not _has_opponents(run):
        return False
    if _is_self_play(run) or run["train.pool_dir"] is not None:
        return True
    return len(run["train.pool_policies"]) + len(run["train.pool_yardsticks"]) > 1


def _draws_old_checkpoints(run: RunValues) -> bool:
    return _is_self_play(run) and run["train.pool_sampling"] != "latest"


def _has_own_learner(run: RunValues) -> bool:
    """Return whether the learner is the user's, which may read any of PPO's settings in its own way."""
    return is_custom_learner(run["run.learner"])


def _pays_outcomes(run: RunValues) -> bool:
    return run["reward_wrapper.use_custom_reward"] and any(setup.game.winners != Winners.NONE for setup in run.setups)


def _pays_for_opponents(run: RunValues) -> bool:
    meets_others = POPULATION in run.values or _has_opponents(run)
    return meets_others and run["reward_wrapper.use_custom_reward"]


def _pays_for_deaths(run: RunValues) -> bool:
    return run["reward_wrapper.use_custom_reward"] and any(setup.game.revival == Revival.NEVER for setup in run.setups)


def _sampler(name: str) -> Need:
    return Need(f"the sampler {name}", lambda run: run["run.sampler"] == name)


# Only the choice of past selves makes these alter the weights. They decide which files are kept in any case.
CHECKPOINT_SETTINGS = _names("train", "checkpoint_interval keep_checkpoints")

_SHAPING = Need("reward_wrapper.use_custom_reward", lambda run: run["reward_wrapper.use_custom_reward"])
_DEATHS = Need("a game in which the dead stay dead, and reward_wrapper.use_custom_reward", _pays_for_deaths)
_CHOICE_OF_OPPONENTS = Need("a pool with several opponents to draw from", _has_choice_of_opponents)
_NEEDS = {
    "train.checkpoint_interval": Need("self-play", _is_self_play),
    "train.keep_checkpoints": Need("self-play against older checkpoints", _draws_old_checkpoints),
    **dict.fromkeys(_names("syllabus", "stage_episodes stage_window stage_return"), _sampler("staged")),
    "syllabus.progress_episodes": _sampler("learning-progress"),
    "syllabus.replay_temperature": _sampler("level-replay"),
    "run.curriculum": Need("a game that draws tasks", lambda run: drawn_task_kinds(run.setups)),
    "train.pool_interval": _CHOICE_OF_OPPONENTS,
    "train.pool_sampling": _CHOICE_OF_OPPONENTS,
    "train.pool_self_play": Need("other members in the pool, without which it is self-play anyway", _has_outsiders),
    "train.vf_clip_coef": Need("train.clip_vloss", lambda run: _has_own_learner(run) or run["train.clip_vloss"]),
    "train.target_kl": Need("several epochs", lambda run: _has_own_learner(run) or run["train.update_epochs"] != 1),
    "recurrent.hidden_size": Need("an LSTM", lambda run: run["recurrent.num_layers"]),
    "reward_wrapper.early_stop_agent_num": Need(
        "a game without winners", lambda run: any(setup.game.winners == Winners.NONE for setup in run.setups)
    ),
    "reward_wrapper.outcome_weight": Need("a game with winners, and reward_wrapper.use_custom_reward", _pays_outcomes),
    **dict.fromkeys(
        _names("reward_wrapper", "opponent_loss_weight opponent_kill_weight"),
        Need(f"opponents, {_DEATHS.what}", lambda run: _pays_for_opponents(run) and _DEATHS.is_met(run)),
    ),
    "reward_wrapper.own_kill_cost": _DEATHS,
    "reward_wrapper.opponent_hit_weight": Need("opponents, and reward_wrapper.use_custom_reward", _pays_for_opponents),
    "reward_wrapper.spare_teammates": Need(
        "teams", lambda run: any(len(team) > 1 for setup in run.setups for team in setup.teams)
    ),
    "imitation.kl_weight": Need("a teacher", lambda run: run["imitation.teacher"] or run["imitation.recording"]),
    "imitation.fade_steps": Need(
        "PPO with a teacher", lambda run: run["imitation.teacher"] and run["run.learner"] == "ppo"
    ),
}


def _shaping_with(switch: str) -> Need:
    return Need(f"{switch} and {_SHAPING.what}", lambda run: run[switch] and _SHAPING.is_met(run))


def _plays(run: RunValues, *nmmo_classes: str) -> bool:
    return any(setup.game.nmmo_class in nmmo_classes for setup in run.setups)


def _can_be_late(run: RunValues) -> bool:
    return _SHAPING.is_met(run) and (
        run["policy.hunts_foes"] or _plays(run, "KingoftheHill", "RacetoCenter", "Sandwich")
    )


_NEEDS_OF_ADEPT = {
    **dict.fromkeys(
        _names("reward_wrapper", "late_defeat_weight late_hit_weight stalemate_cost"),
        Need(
            f"a game with a goal of its own, and {_SHAPING.what}",
            lambda run: _plays(run, *CONTESTS) and _SHAPING.is_met(run),
        ),
    ),
    "policy.hunts_foes": Need("a battle of teams", lambda run: _plays(run, *BATTLES)),
    "policy.march_tick": _NEEDS["run.curriculum"],
    "reward_wrapper.search_weight": _shaping_with("policy.hunts_foes"),
    "reward_wrapper.escort_weight": _shaping_with("policy.march_tick"),
    "reward_wrapper.delay_cost": Need(
        f"policy.hunts_foes, a race, a hill or Sandwich, and {_SHAPING.what}", _can_be_late
    ),
}


def unmet_needs(run: RunValues) -> dict[str, str]:
    """Return the settings that could alter the weights of other runs but not of this one, each with what it needs."""
    needs = dict(_NEEDS)
    if run.values["agent"] == "adept":
        needs |= {name: need for name, need in _NEEDS_OF_ADEPT.items() if name in run.values}
    if run.values["agent"] in BUILTIN_AGENTS:
        # The numbers that these agents add to the section weigh their shaping, and the switches belong to their filter.
        for name, value in run.values.items():
            if name.startswith("reward_wrapper.") and isinstance(value, float):
                needs.setdefault(name, _SHAPING)
    return {name: need.what for name, need in needs.items() if not run.may_have(need.is_met)}

"""Changing a setting splits a group if and only if it alters the weights, which real trainings are asked about."""

import functools
import hashlib
import shlex
import tempfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import pytest

from agent_zoo.core.policies.policy_file import save_policy
from agent_zoo.registry import Agent
from analysis.results.runs import group_by_settings, read_run
from nmmo_lab.cli import main
from nmmo_lab.experiments.setting_names import fields_by_name
from reinforcement_learning.history.setting_effects import ALTER_WEIGHTS, CANNOT_ALTER_WEIGHTS, HARDWARE, MEASUREMENT
from tests.helpers import ONE_UPDATE, final_weights, make_policy, train

# Short episodes and a high learning rate let three small updates show what a setting does.
BASE = "-c heldout --env.max-episode-length 12 --train.batch-size 128 --train.learning-rate 0.01 --train.no-verbose"
STEPS = 380
STOPPED = "STOPPED"  # This word among the flags stops a run after its first update, and then continues it.

SELF_PLAY = "--train.pool-kernel 0,1 --train.pool-interval 1 --train.checkpoint-interval 1 --env.max-episode-length 3"
YARDSTICKS = f"{SELF_PLAY} --train.pool-yardsticks random,forager,tactician"
EPOCHS = "--train.update-epochs 4"
HILL = "--game king_of_the_hill"
CROWDED = "--env.map-size 32 --rule PROFESSION_SYSTEM_ENABLED=false"  # Agents meet within a few ticks.
HUNGER = "--rule RESOURCE_DEPLETION_RATE=50"
DEADLY = (  # The learner kills opponents within a few ticks.
    f"--train.pool-kernel 0,1 --train.pool-yardsticks random {CROWDED} --env.spawn-immunity 0"
    " --rule PROGRESSION_MELEE_BASE_DAMAGE=200 --rule PROGRESSION_RANGE_BASE_DAMAGE=200"
)
TEACHER = "--imitation.teacher forager"
SHORT_LIVES = "--env.max-episode-length 3"
STAGED = f"--sampler staged -c staged {SHORT_LIVES} --syllabus.stage-episodes 1 --syllabus.stage-return -1"
PROGRESS = f"--sampler learning-progress -c tasks.yaml {SHORT_LIVES} --train.total-timesteps 800"
MAPPO = "--learner mappo --game team_battle"
TASKS = "[{predicate: TickGE, args: {num_tick: [1, 2, 5, 50]}}, {predicate: DistanceTraveled, args: {dist: [1, 2]}}]"


def q_learning(name):
    flags = f"--learner {name} --game team_battle --{name}.epsilon-steps 200"
    values = {
        "td_lambda": 0.1,
        "target_rate": 0.9,
        "advantage_scale": 1,
        "epsilon_start": 0.1,
        "epsilon_end": 1,
        "epsilon_steps": 10**6,
        "replay_mb": 0.15,
    }
    if name == "qmix":
        values |= {"mixer_size": 4, "hypernetwork_size": 4}
    cases = [(f"{name}.{key}", value, flags) for key, value in values.items()]
    return [
        *cases,
        (f"{name}.burn_in", 0, f"{flags} --train.batch-size 384"),
        (f"{name}.save_replay", False, f"{flags} {STOPPED}"),
    ]


# Each case is a setting, a new value for it, and the flags of both runs.
ALTERING = [
    ("run.learner", "mappo", "--game team_battle"),
    ("run.curriculum", "tasks.yaml", ""),
    ("run.sampler", "learnable", SHORT_LIVES),
    ("run.engine", "nmmo", STOPPED),
    ("train.total_timesteps", 300, ""),
    ("train.learning_rate", 0.02, ""),
    ("train.optimizer", "muon", ""),
    ("train.weight_decay", 0.1, ""),
    ("train.anneal_lr", False, ""),
    ("train.max_grad_norm", 0.001, ""),
    ("train.bf16", True, ""),
    ("train.gamma", 0.5, ""),
    ("train.gae_lambda", 0.5, ""),
    ("train.norm_adv", False, ""),
    ("train.clip_coef", 1e-6, ""),
    ("train.clip_vloss", False, "--train.vf-clip-coef 1e-6"),
    ("train.vf_clip_coef", 1e-6, ""),
    ("train.ent_coef", 0.5, ""),
    ("train.vf_coef", 2, ""),
    ("train.target_kl", 1e-12, EPOCHS),
    ("train.update_epochs", 2, ""),
    ("train.batch_size", 200, ""),
    ("train.batch_rows", 8, ""),
    ("train.bptt_horizon", 2, ""),
    ("train.num_envs", 1, ""),
    ("train.stagger_episodes", True, ""),
    ("train.pool_kernel", "0,1", ""),
    ("train.pool_dir", "pool", SELF_PLAY),
    ("train.pool_policies", "pool/other.pt", SELF_PLAY),
    ("train.pool_yardsticks", "forager", SELF_PLAY),
    ("train.pool_self_play", True, f"{SELF_PLAY} {CROWDED} --train.pool-yardsticks forager"),
    ("train.pool_sampling", "pfsp", f"{YARDSTICKS} {CROWDED}"),
    ("train.pool_sampling", "latest", f"{SELF_PLAY} {CROWDED} --train.total-timesteps 800"),
    ("train.pool_interval", 100, f"{YARDSTICKS} {CROWDED} --train.total-timesteps 1500"),
    ("train.checkpoint_interval", 100, f"{SELF_PLAY} {CROWDED} --train.total-timesteps 800"),
    ("train.keep_checkpoints", 1, f"{SELF_PLAY} {CROWDED} --train.total-timesteps 800"),
    ("env.game", "survive", ""),
    ("env.team_size", 4, "--game team_battle"),
    ("env.difficulty", 60, "--game race_to_center"),
    ("env.rules", "RESOURCE_DEPLETION_RATE=50", ""),
    ("env.num_agents", 24, ""),
    ("env.num_npcs", 0, CROWDED),
    ("env.max_episode_length", 5, ""),
    ("env.map_size", 64, CROWDED),
    ("env.map_size", 64, HILL),
    ("env.map_size", 40, HILL),  # The map is as large as by default, but its terrain is made for another size.
    ("env.num_maps", 3, SHORT_LIVES),
    ("env.death_fog_tick", 1, ""),
    ("env.task_size", 32, ""),
    ("env.spawn_immunity", 0, CROWDED),
    ("env.resilient_population", 1, HUNGER),
    ("policy.input_size", 4, ""),
    ("policy.hidden_size", 4, ""),
    ("recurrent.hidden_size", 4, ""),
    ("recurrent.num_layers", 0, ""),
    (
        "reward_wrapper.early_stop_agent_num",
        15,
        f"{HUNGER} --env.max-episode-length 40 --train.total-timesteps 800",
    ),
    ("reward_wrapper.use_custom_reward", False, "-a swift"),
    (
        "reward_wrapper.outcome_weight",
        5,
        f"--game team_battle --env.max-episode-length 200 {HUNGER} --train.total-timesteps 1500",
    ),
    ("reward_wrapper.spare_teammates", False, "--game team_battle --env.spawn-immunity 0"),
    ("reward_wrapper.opponent_loss_weight", 5, DEADLY),
    ("reward_wrapper.opponent_kill_weight", 5, DEADLY),
    ("reward_wrapper.opponent_hit_weight", 5, DEADLY),
    ("reward_wrapper.own_kill_cost", 5, f"{DEADLY} --train.pool-kernel 0,0,0,1"),
    ("reward_wrapper.alive_weight", 1, "-a swift"),
    ("mappo.critic_size", 4, MAPPO),
    ("mappo.critic_learning_rate", 0.1, MAPPO),
    ("mappo.critic_steps", 1, MAPPO),
    ("mappo.critic_batch", 2, MAPPO),
    *q_learning("vdn"),
    *q_learning("qmix"),
    ("syllabus.stage_episodes", 10**6, STAGED),
    ("syllabus.stage_return", 2, STAGED),
    ("syllabus.stage_window", 1, f"{STAGED} -c stages.yaml --syllabus.stage-return 0.9 --train.total-timesteps 2000"),
    ("syllabus.progress_episodes", 8, PROGRESS),
    ("syllabus.replay_temperature", 0.1, f"--sampler level-replay -c tasks.yaml {SHORT_LIVES}"),
    ("imitation.teacher", "random", TEACHER),
    ("imitation.recording", "random.npz", "--learner imitate --imitation.recording forager.npz"),
    ("imitation.specialists", "pool/other.pt", f"{TEACHER} --game tasks,survive {SHORT_LIVES}"),
    ("imitation.kl_weight", 5, TEACHER),
    ("imitation.fade_steps", 10**6, TEACHER),
]
NOT_ALTERING = [
    ("run.preset", "cpu", ""),
    ("run.vectorization", "multiprocessing", ""),
    ("run.worker_timeout", 100, ""),
    ("run.curriculum", "copy.yaml", "-c tasks.yaml"),
    ("run.curriculum", "tutorial", HILL),
    ("train.max_minutes", 100, ""),
    ("train.envs_per_worker", 2, ""),
    ("train.envs_per_batch", 2, ""),
    ("train.env_pool", False, ""),
    ("train.data_dir", "elsewhere", ""),
    ("train.save_seconds", 0, ""),
    ("train.tensorboard", True, ""),
    ("train.verbose", True, ""),
    ("train.torch_deterministic", False, ""),
    ("train.compile_mode", "default", ""),
    ("train.eval_interval", 100, "--train.eval-episodes 1"),
    ("train.eval_episodes", 2, ""),
    ("train.eval_tasks", "tasks.yaml", ""),
    ("train.checkpoint_interval", 1, ""),
    ("train.checkpoint_interval", 2, YARDSTICKS),
    ("train.keep_checkpoints", 1, ""),
    ("train.pool_interval", 1, ""),
    ("train.pool_interval", 2, f"{SELF_PLAY} --train.pool-yardsticks forager"),
    ("train.pool_interval", 2, f"{SELF_PLAY} --train.pool-policies pool/other.pt"),
    ("train.pool_sampling", "pfsp", f"{SELF_PLAY} --train.pool-policies pool/other.pt"),
    ("train.pool_self_play", True, SELF_PLAY),
    ("train.keep_checkpoints", 1, f"{SELF_PLAY} {CROWDED} --train.pool-sampling latest"),
    ("train.pool_kernel", "0,0", ""),
    ("train.vf_clip_coef", 1e-6, "--train.no-clip-vloss"),
    ("train.vf_clip_coef", 1e-6, MAPPO),
    ("train.target_kl", 1e-12, ""),
    ("train.ent_coef", 0.5, "--learner vdn --game team_battle"),
    ("env.maps_path", "other", ""),
    ("env.map_force_generation", True, ""),
    ("env.num_npcs", 4, HILL),
    ("env.rules", "NPC_N=16", ""),
    ("policy.task_size", 16, ""),
    ("recurrent.input_size", 8, ""),
    ("recurrent.hidden_size", 8, ""),
    ("recurrent.hidden_size", 4, "--recurrent.num-layers 0"),
    ("reward_wrapper.eval_mode", True, ""),
    ("reward_wrapper.early_stop_agent_num", 15, HILL),
    ("reward_wrapper.outcome_weight", 5, ""),
    ("reward_wrapper.opponent_loss_weight", 5, HUNGER),
    ("reward_wrapper.opponent_hit_weight", 5, f"{CROWDED} --env.spawn-immunity 0"),
    ("reward_wrapper.opponent_kill_weight", 5, f"{DEADLY} --reward-wrapper.no-use-custom-reward"),
    ("reward_wrapper.spare_teammates", False, f"{CROWDED} --env.spawn-immunity 0"),
    ("reward_wrapper.alive_weight", 1, "-a swift --reward-wrapper.no-use-custom-reward"),
    ("qmix.mixer_size", 4, ""),
    ("syllabus.stage_episodes", 1, ""),
    ("syllabus.replay_temperature", 0.1, STAGED),
    ("imitation.fade_steps", STEPS // 2, TEACHER),
    ("wandb.project", "other", ""),
    ("wandb.entity", "other", ""),
    ("wandb.group", "other", ""),
]
# The seed is what a group's runs differ in. The other two need a GPU or a compiler, and change the rounding.
NOT_TRAINED_HERE = {"train.seed", "train.device", "train.processes", "train.compile"}
QUICK = {
    ("train.gamma", ""),
    ("train.envs_per_worker", ""),
    ("train.pool_interval", ""),
    ("env.map_force_generation", ""),
    ("train.keep_checkpoints", f"{SELF_PLAY} {CROWDED} --train.total-timesteps 800"),
}


def flag_for(name, value):
    if name == "env.rules":
        return f"--rule {value}"
    section, key = name.replace("_", "-").split(".")
    prefix = "--" if section == "run" else f"--{section}."
    if isinstance(value, bool):
        return prefix + (key if value else f"no-{key}")
    return f"{prefix}{key} {value}"


def write_inputs(flags):
    for name in ("tasks.yaml", "copy.yaml"):
        Path(name).write_text(TASKS)
    Path("stages.yaml").write_text(
        "- {predicate: TickGE, args: {num_tick: [1, 50]}, category: first}\n"
        "- {predicate: TickGE, args: {num_tick: 9}, category: second}\n"
    )
    Path("pool").mkdir()
    save_policy(replace(make_policy(), game={"game": "tasks"}), Path("pool/other.pt"))
    if ".npz" in flags:
        game = ["--env.num-agents", "16", "--env.num-npcs", "16", "--env.max-episode-length", "12"]
        for player in ("forager", "random"):
            assert main(["record", player, "-n", "1", "-c", "heldout", "-o", f"{player}.npz", *game]) == 0


@functools.cache
def trained(flags):
    """Return a hash of the weights that a tiny run ends with, and the run as a summary reads it."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_inputs(flags)
        words = shlex.split(f"{BASE} {flags.replace(STOPPED, '')}")
        command = train("run", *words, steps=STEPS)
        if STOPPED in flags:
            assert main([*command, *ONE_UPDATE]) == 0
            command = (*command, "--train.max-minutes", "~")
        assert main(list(command)) == 0
        [run] = Path().glob("*/run")
        weights = b"".join(tensor.numpy().tobytes() for tensor in final_weights(run).values())
        return hashlib.sha256(weights).hexdigest(), read_run(run)


def as_cases(cases, alters):
    return [
        pytest.param(
            name, value, flags, alters, id=f"{name}-{alters}", marks=[] if (name, flags) in QUICK else pytest.mark.slow
        )
        for name, value, flags in cases
    ]


@pytest.mark.parametrize(("name", "value", "flags", "alters"), as_cases(ALTERING, True) + as_cases(NOT_ALTERING, False))
def test_a_setting_splits_a_group_exactly_if_it_alters_the_weights(name, value, flags, alters):
    weights, run = trained(flags)
    other_weights, other_run = trained(f"{flags} {flag_for(name, value)}")
    assert (weights != other_weights) == alters
    assert len(group_by_settings([run, other_run])) == (2 if alters else 1)


def test_every_setting_is_classified_once_and_has_a_case_that_checks_its_class():
    all_settings = sorted(fields_by_name(Agent(network="")))
    assert sorted([*ALTER_WEIGHTS, *CANNOT_ALTER_WEIGHTS, *MEASUREMENT, *HARDWARE]) == all_settings
    assert {name for name, _, _ in ALTERING} >= ALTER_WEIGHTS - NOT_TRAINED_HERE
    assert {name for name, _, _ in NOT_ALTERING} >= set(all_settings) - ALTER_WEIGHTS - NOT_TRAINED_HERE

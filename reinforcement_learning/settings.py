"""The `train` settings, and the seats that `train.pool_kernel` gives to the learner and to its opponents.

The docstring under each setting is its help, on the command line and in config.yaml.
"""

from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from agent_zoo.core.players.naming import OWN_PLAYER_HINT, YARDSTICKS, is_own_player
from nmmo_common.errors import UserError, suggest
from nmmo_sim.games.setups import Setup
from nmmo_sim.settings import Count, Number, Section

Device = Literal["auto", "cpu", "cuda"]
MAX_WORLDS = 4096


def _read_list(value: Any) -> Any:
    """Read a list that a flag gave as text, such as "0,0,1" or "[0 0 1]", or that a file gave as a single number."""
    if isinstance(value, str):
        return value.strip("[] ").replace(",", " ").split()
    return [value] if isinstance(value, int) else value


def read_paths(value: Any) -> Any:
    """Read paths that a flag gave as text, such as "a.pt,b.pt". Only commas separate them."""
    if isinstance(value, str):
        return [path.strip() for path in value.split(",") if path.strip()]
    paths = value if isinstance(value, list | tuple) else [value]
    return [str(path) if isinstance(path, PurePath) else path for path in paths]


def _read_yardsticks(value: Any) -> Any:
    """Read a list of yardsticks. If it has a player of the user's own, whose path may hold spaces, it needs commas."""
    if isinstance(value, str) and ":" in value:
        return read_paths(value.strip("[] "))
    return _read_list(value)


def _checked_yardstick(source: str) -> str:
    if source not in YARDSTICKS and not is_own_player(source):
        raise ValueError(f"that is no yardstick. {suggest(source, YARDSTICKS)} {OWN_PLAYER_HINT[:-1]}")
    return source


YardstickSource = Annotated[str, AfterValidator(_checked_yardstick)]
PoolKernel = Annotated[tuple[Annotated[Count, Field(ge=0)], ...], BeforeValidator(_read_list)]


class TrainSettings(Section):
    """Recurrent PPO. A step is one tick of one living agent."""

    seed: Count = Field(1, ge=0, lt=2**63)
    """Seeds the weights, the worlds and the sampling."""
    torch_deterministic: bool = True
    """Have cuDNN use only algorithms that give the same result every time."""
    device: Device = "auto"
    """Where the network runs. `auto` takes a CUDA GPU if there is one."""
    processes: Count | None = Field(None, ge=1, le=MAX_WORLDS)
    """Processes that divide the worlds and the batch on a CPU. Unset, a new run has one for each core, if that pays."""
    total_timesteps: Count = Field(10_000_000, ge=1)
    """Steps to train for."""
    max_minutes: Number | None = Field(None, gt=0)
    """Stop after the update in which this much time has passed. The run can be continued."""
    learning_rate: Number = Field(1.5e-4, gt=0)
    """The optimizer's step size."""
    optimizer: Literal["adam", "muon"] = "adam"
    """With muon, weight matrices take orthogonal steps, and Adam keeps the rest."""
    weight_decay: Number = Field(0.0, ge=0, le=1)
    """Each step shrinks the weight matrices by this times the learning rate, as in AdamW."""
    anneal_lr: bool = True
    """Lower the learning rate in a straight line, to 0 at total_timesteps."""
    gamma: Number = Field(0.99, ge=0, le=1)
    """Discount for each tick."""
    gae_lambda: Number = Field(0.95, ge=0, le=1)
    """GAE's lambda. With a higher one, advantages rely more on later rewards and less on the value estimate."""
    update_epochs: Count = Field(3, ge=1)
    """Passes over each batch."""
    norm_adv: bool = True
    """Standardize advantages within each minibatch."""
    clip_coef: Number = Field(0.1, gt=0)
    """PPO's epsilon: the probability ratio is clipped to within this distance of 1."""
    clip_vloss: bool = True
    """Also clip the change of the value estimate, in the value loss."""
    vf_clip_coef: Number = Field(0.1, gt=0)
    """With clip_vloss, the distance from the old value estimate at which the new one is clipped."""
    ent_coef: Number = Field(0.01, ge=0)
    """Weight of the entropy, summed over the twelve heads."""
    vf_coef: Number = Field(0.5, ge=0)
    """Weight of the value loss."""
    max_grad_norm: Number = Field(0.5, gt=0)
    """Gradients are scaled down to this norm."""
    target_kl: Number | None = Field(None, gt=0)
    """Skip the remaining epochs once an epoch's mean KL divergence is above this."""
    batch_size: Count = Field(32768, ge=1, le=2**24)
    """Steps to collect for an update. Whole ticks are taken, so there are a few more."""
    batch_rows: Count = Field(128, ge=1)
    """Sequences in a minibatch."""
    bptt_horizon: Count = Field(8, ge=1)
    """Steps in a sequence, through which gradients flow back."""
    num_envs: Count = Field(15, ge=1, le=MAX_WORLDS)
    """Worlds played at once."""
    stagger_episodes: bool = False
    """Cut the worlds' first episodes short, each at another tick, so that a batch holds all stages of the game."""
    envs_per_worker: Count = Field(1, ge=1)
    """With multiprocessing, the worlds to give each worker. There is at most one worker a core."""
    envs_per_batch: Count = Field(6, ge=1)
    """No effect: all worlds step together, so that results can be repeated."""
    env_pool: bool = True
    """No effect: it is accepted so that upstream's config files load."""
    pool_kernel: PoolKernel = Field((0,), min_length=1)
    """Repeated over the seats: 0 is the learner, and each other number an opponent, as in 0,0,1."""
    pool_dir: str | None = None
    """A folder of policies to draw opponents from, instead of this run's checkpoints."""
    pool_policies: Annotated[tuple[str, ...], BeforeValidator(read_paths)] = ()
    """Policy files to draw opponents from, instead of this run's checkpoints, such as old.pt,builtin:adept."""
    pool_yardsticks: Annotated[tuple[YardstickSource, ...], BeforeValidator(_read_yardsticks)] = ()
    """Fixed players to draw opponents from, instead of this run's checkpoints, such as forager,bots.py:Camper."""
    pool_self_play: bool = False
    """Keep this run's checkpoints in a pool that has other policies or yardsticks too."""
    pool_sampling: Literal["uniform", "latest", "pfsp"] = "uniform"
    """With latest, only the newest of this run's checkpoints is drawn. pfsp favours those whom the learner loses to."""
    pool_interval: Count = Field(10, ge=1)
    """Updates between draws of opponents. A world takes the new ones at its next episode."""
    data_dir: str = "runs"
    """The folder that holds runs."""
    checkpoint_interval: Count = Field(200, ge=1)
    """Updates between policy files. The last update always writes one."""
    keep_checkpoints: Count | None = Field(None, ge=1)
    """Keep only this many of the latest policy files, and the best. Unset, all are kept."""
    save_seconds: Number = Field(60, ge=0)
    """Save the run after an update that ends this long after the last save: the most that a kill can cost."""
    eval_interval: Count | None = Field(None, ge=1)
    """Updates between PvE evaluations, which run in another process and choose the best policy file."""
    eval_episodes: Count = Field(8, ge=1)
    """Episodes in each evaluation during training."""
    eval_tasks: str = "heldout"
    """The task set or task file of the evaluations during training."""
    tensorboard: bool = False
    """Also write the metrics for TensorBoard, in the run's folder."""
    verbose: bool = True
    """Show progress."""
    compile: bool = False
    """Pass the tile encoder through torch.compile, which on a CPU needs a C++ compiler. swift and adept have none."""
    compile_mode: Literal["default", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs"] = (
        "reduce-overhead"
    )
    """torch.compile's mode."""
    bf16: bool = False
    """Run the network in bfloat16, but for the recurrence and losses. swift and adept do so on a CPU that has it."""

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        minibatch = self.batch_rows * self.bptt_horizon
        if self.batch_size < minibatch:
            raise ValueError(
                f"train.batch_size is {self.batch_size}, less than one minibatch (train.batch_rows {self.batch_rows} "
                f"x train.bptt_horizon {self.bptt_horizon}). Make it {minibatch} or more, or lower those."
            )
        return self

    @model_validator(mode="after")
    def _check_pool(self) -> Self:
        if not any(self.pool_kernel):
            if self._has_outsiders or self.pool_self_play:
                raise ValueError("The pool has players, but train.pool_kernel seats no opponent. Try 0,1.")
        elif self.pool_sampling == "latest" and not self.is_self_play:
            raise ValueError(
                "train.pool_sampling is latest, but this run's checkpoints are not in the pool. "
                "Add them with train.pool_self_play, or choose uniform or pfsp."
            )
        return self

    @property
    def _has_outsiders(self) -> bool:
        return self.pool_dir is not None or bool(self.pool_policies or self.pool_yardsticks)

    @property
    def is_self_play(self) -> bool:
        """Whether the run's own checkpoints are among its opponents."""
        return any(self.pool_kernel) and (self.pool_self_play or not self._has_outsiders)


def pool_roles(kernel: Sequence[int], setup: Setup) -> list[int]:
    """Return the pool kernel's number for each agent of a game: 0 for the learner, and another for each opponent.

    The kernel is repeated over the teams. One that has more numbers than there are teams is repeated over the agents
    instead, and is refused if that would split a team.
    """
    teams = setup.teams  # Each lists its agents' ids, which count from 1.
    if len(kernel) <= len(teams) or not any(kernel):
        roles = [role for role, team in zip(cycle(kernel), teams) for _ in team]
    else:
        num_agents = teams[-1][-1]
        roles = list(islice(cycle(kernel), num_agents))

    for team in teams:
        if len({roles[agent - 1] for agent in team}) > 1:
            raise UserError(
                f"train.pool_kernel splits a team of {setup.game.name}. "
                f"Give it one number for each team, {len(teams)} at most."
            )
    if 0 not in roles:
        raise UserError(f"train.pool_kernel is {list(kernel)}, which seats no learner. Put a 0 first.")
    return roles

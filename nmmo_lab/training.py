"""Wiring a training run together from its settings."""

import logging
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import torch

from agent_zoo.policy import Policy
from agent_zoo.policy_file import load_policy
from curriculum_generation.curriculum import Curriculum, load_curriculum
from nmmo_lab.config.files import CONFIG_FILE, resolved_config
from nmmo_lab.config.request import Request
from nmmo_lab.config.settings import Settings
from nmmo_sim.engines import make_worlds
from nmmo_sim.errors import UserError
from nmmo_sim.files import write_text
from nmmo_sim.worlds import Rules
from reinforcement_learning.display import Display
from reinforcement_learning.loop import prepare, train
from reinforcement_learning.run_folder import RunFolder
from reinforcement_learning.trainer import Trainer

log = logging.getLogger(__name__)

_SETTING_OF_SHAPE = {
    "lstm_layers": "recurrent.num_layers",
    "width": "policy.input_size",
    "row_width": "policy.hidden_size",
    "task_width": "env.task_size",
    "lstm_width": "recurrent.hidden_size",
}


def _check_shape(source: Path, shape: Mapping[str, Any], settings: Settings) -> None:
    def by_setting(values: Mapping[str, Any]) -> dict[str, Any]:
        options = {f"policy.{key}": value for key, value in values["options"].items()}
        return {setting: values[field] for field, setting in _SETTING_OF_SHAPE.items()} | options

    stored, wanted = by_setting(shape), by_setting(settings.shape._asdict())
    if not stored["recurrent.num_layers"]:
        del stored["recurrent.hidden_size"]
    if flags := [f"--{key.replace('_', '-')} {value}" for key, value in stored.items() if wanted.get(key) != value]:
        raise UserError(f"The network in {source} has other sizes than these settings give. Pass {' '.join(flags)}")


def _first_policy(settings: Settings, curriculum: Curriculum, init_from: Path | None, sources: Sequence[str]) -> Policy:
    agent = settings.agent
    policy = Policy.untrained(agent, settings.shape, settings.reward_wrapper, curriculum.encoder, settings.train.seed)
    if init_from:
        parent = load_policy(init_from, sources)
        if type(parent.network) is not type(policy.network):
            raise UserError(
                f"{init_from} has the network of {parent.agent.name}, not of {agent.name}. Pass -a {parent.agent.name}"
            )
        _check_shape(init_from, parent.network.shape._asdict(), settings)
        policy.network, policy.task_encoder = parent.network, parent.task_encoder
    return policy


@contextmanager
def make_trainer(
    settings: Settings, sources: Sequence[str] = (), init_from: Path | None = None, task_encoder: str | None = None
) -> Iterator[Trainer]:
    """`sources` are where the user said that agents' code is."""
    curriculum = load_curriculum(settings.run.curriculum)
    policy = _first_policy(settings, curriculum, init_from, sources)
    policy.task_encoder = task_encoder or policy.task_encoder
    if not init_from:
        vectors = curriculum.vectors(policy.task_encoder, settings.env.task_size)
        policy.network.meet_tasks(torch.tensor(vectors, dtype=torch.float32))
    rules = Rules(curriculum.tasks, settings.env, early_stop=settings.reward_wrapper.early_stop_agent_num)
    run, train = settings.run, settings.train
    with closing(make_worlds(rules, train.num_envs, run.engine, run.vectorization, train.envs_per_worker)) as worlds:
        yield Trainer(policy, worlds, settings.env.num_agents, curriculum, train, sources)


def _new_run_folder(data_dir: Path, agent: str) -> Path:
    stem = f"{agent}_{datetime.now():%Y%m%d_%H%M%S}"
    data_dir.mkdir(parents=True, exist_ok=True)
    for attempt in range(1, 10_000):
        try:
            (path := data_dir / (stem if attempt == 1 else f"{stem}_{attempt}")).mkdir()
            return path
        except FileExistsError:  # another run began in the same second
            continue
    raise UserError(f"No free run name in {data_dir}. Give one with -n.")


def run_training(request: Request) -> int:
    settings, options = request.settings, request.options
    data_dir = Path(settings.train.data_dir).expanduser()
    path = data_dir / options.exp_name if options.exp_name else _new_run_folder(data_dir, settings.agent.name)
    with RunFolder(path) as run:
        if state := run.load_state():
            _check_shape(path, state["policy"]["shape"], settings)
        sources = [options.agent] if options.agent else []
        init_from, encoder = (None, state["policy"]["task_encoder"]) if state else (options.init_from, None)
        with make_trainer(settings, sources, init_from, encoder) as trainer:
            request.report()
            log.info("Training %s on %s, in %s.", settings.agent.name, trainer.device, path)
            prepare(trainer, run, state)
            write_text(path / CONFIG_FILE, resolved_config(settings))
            if init_from:  # from here on the run needs neither the flag nor the file
                run.save_state(trainer.state_dict())
            title = f"{settings.agent.name}: {path.name}"
            signal = train(trainer, run, Display(title, settings.train.total_timesteps, settings.train.verbose))
        if models := run.models():
            log.info("The latest policy is %s.", models[-1])
    if trainer.agent_steps < settings.train.total_timesteps:
        log.info("To continue, run the same command with -n %s", shlex.quote(path.name))
    return 128 + signal if signal else 0

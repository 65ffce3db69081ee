"""Whether a run on a CPU uses bfloat16, if the user has not said."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from agent_zoo.registry import BUILTIN_AGENTS, PUBLISHED_AGENTS
from nmmo_lab.config.files import read_config
from nmmo_lab.config.settings import Settings
from reinforcement_learning.algorithms.learners import is_custom_learner


def with_default_precision(settings: Settings, written: Collection[str], earlier_config: Path | None) -> Settings:
    """Return the settings, with bfloat16 if it suits the run and the processor has it.

    Args:
        settings: The run's settings.
        written: The settings that the user chose, by "section.key".
        earlier_config: The config file of this run if it has begun, or else of another run of its study or sweep.
            Its precision is kept, whatever the processor.
    """
    if "train.bf16" in written or not _suits_bf16(settings):
        return settings

    earlier = read_config(earlier_config).general if earlier_config else {}
    if earlier and earlier.get("run", {}).get("preset") != "gpu":
        bf16 = earlier.get("train", {}).get("bf16") is True
    else:
        bf16 = _trains_on_cpu_with_bf16(settings)
    return replace(settings, train=settings.train.model_copy(update={"bf16": bf16}))


def _suits_bf16(settings: Settings) -> bool:
    """Return whether a run is of one of our own agents and learners, with the preset for a CPU.

    The published agents keep their authors' float32, and a user's code may not expect anything else.
    """
    is_our_agent = settings.agent.name in BUILTIN_AGENTS and settings.agent.name not in PUBLISHED_AGENTS
    return is_our_agent and settings.run.preset == "cpu" and not is_custom_learner(settings.run.learner)


def _trains_on_cpu_with_bf16(settings: Settings) -> bool:
    import torch

    from reinforcement_learning.hardware.devices import cpu_has_bf16

    return cpu_has_bf16() and (settings.train.device == "cpu" or not torch.cuda.is_available())

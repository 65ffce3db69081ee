"""What a call to train adds to its run's history, and what the user is told of that. Only the leader calls this."""

import logging
import shlex
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from nmmo_common.errors import UserError
from nmmo_common.likeness import Difference, Facts
from nmmo_lab.config.flags import as_flags
from nmmo_lab.config.request import TrainingRequest
from nmmo_lab.config.settings import entries
from nmmo_lab.workflows.training_facts import files_named_by
from reinforcement_learning.history.facts import HASH, compare_trainings, declare_harmless
from reinforcement_learning.history.record import History, Stretch, read_history
from reinforcement_learning.history.wording import describe_changes, describe_edit

log = logging.getLogger(__name__)


class Continuation(NamedTuple):
    """How a call relates to what its run has been trained with so far.

    Attributes:
        so_far: The history of the saved weights, with any edit that this call declares harmless.
        stretch: What this call would train with.
        differences: How that differs from the latest stretch, harmless edits aside.
        declares_edit: Whether this call declares an edit harmless.
    """

    so_far: History
    stretch: Stretch
    differences: tuple[Difference, ...]
    declares_edit: bool

    @property
    def history(self) -> History:
        """The run's history once this call trains."""
        return self.so_far.continued_with(self.stretch)


def plan_continuation(run: Path, request: TrainingRequest, facts: Facts, update: int, agent_step: int) -> Continuation:
    """Compare a call's facts with those of the run's weights, which were saved after `update`. Nothing is written."""
    options = request.options
    version = metadata.version("nmmo-lab")
    stretch = Stretch(update=update, agent_step=agent_step, nmmo_lab=version, facts=facts, files=files_named_by(facts))
    so_far = read_history(run).up_to(update) if update else History(stretches=[stretch])
    latest = so_far.stretches[-1]

    so_far = so_far.with_edits(list(options.declared_edits))
    edits = declare_harmless(latest.facts, facts, options.harmless_edit, so_far.harmless_edits)
    so_far = so_far.with_edits(edits)
    for edit in edits:
        log.info("The run's history records that %s", describe_edit(edit))
    if options.harmless_edit and not edits:
        log.info("--harmless-edit has no effect, since there is no new edit.")

    differences = compare_trainings(latest.facts, facts, so_far.harmless_edits).differences
    return Continuation(so_far, stretch, differences, declares_edit=bool(edits))


def require_own_files(continuation: Continuation, request: TrainingRequest) -> None:
    """Refuse to go on where a name in the run's config file means another file, unless the user gave that name."""
    latest = continuation.so_far.stretches[-1]
    stretch = continuation.stretch
    changed = {difference.name for difference in continuation.differences}
    given = [f"{section}.{key}" for section, key, _ in entries(request.flags)]
    for key, own_file in latest.files.items():
        name = key.partition("[")[0]  # The key of a list's entry ends in its position.
        found = stretch.files.get(key, own_file)
        has_other_content = HASH + name in changed and name not in changed
        if has_other_content and found != own_file and Path(own_file).exists() and name not in given:
            value = stretch.facts[name]
            raise UserError(
                f"{name} is {value}. The run has trained with {own_file}, but here that name means {found}, which is "
                f"different. Continue from the folder where it began, or to switch, pass "
                f"{shlex.join(as_flags({name: value}))}"
            )


def report_changes(continuation: Continuation) -> None:
    """Warn of edited tasks, files and code, and say that a change will set the run apart."""
    stretch = continuation.stretch
    changed = {difference.name for difference in continuation.differences}
    for difference in continuation.differences:
        named_by = difference.name.removeprefix(HASH)
        if difference.name.startswith(HASH) and named_by not in changed:
            where = stretch.files.get(named_by, stretch.facts.get(named_by))
            log.warning("%s has changed since the run last trained: %s.", where, describe_changes([difference])[0])
        elif difference.name == "corrections":
            log.warning("This release trains the run differently: %s.", describe_changes([difference])[0])
    if continuation.so_far.changes(continuation.so_far.stretches[-1], stretch):
        log.info(
            "The run's history records the change at step %s, and summaries show it apart from runs without it.",
            f"{stretch.agent_step:,}",
        )


def describe_unused_changes(continuation: Continuation) -> str:
    """Return the sentences that tell a user why the changes that they asked of a finished run do nothing."""
    changes = "; ".join(describe_changes(continuation.differences))
    return (
        f"The run has taken {continuation.stretch.agent_step:,} steps, so nothing trains, and its record does not take "
        f"these changes: {changes}. To train further, raise --train.total-timesteps."
    )

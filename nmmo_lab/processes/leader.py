"""Starting a run's other processes, and seeing to it that they train what this one does."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import torch

from curriculum_generation.curriculum import Curriculum
from nmmo_common.errors import UserError
from nmmo_common.imports import describe_failure
from nmmo_lab.config.origin import TrainingOptions
from nmmo_lab.config.request import TrainingRequest, training_request
from nmmo_lab.config.settings import Layer
from nmmo_lab.processes.planning import ProcessPlan, plan_processes, report_obstacle
from nmmo_lab.workflows.training_facts import training_facts
from nmmo_sim.games import LoadedGame
from reinforcement_learning.hardware.devices import using_cores
from reinforcement_learning.hardware.local_ranks import start_local_ranks
from reinforcement_learning.hardware.ranks import SINGLE_PROCESS, Ranks
from reinforcement_learning.history.facts import facts_to_store

ChildsWork = Callable[[TrainingRequest, Curriculum, Ranks], object]


class Assignment(NamedTuple):
    """What the leader sends each child. It names the user's code, which the child loads for itself."""

    options: TrainingOptions
    settings: Layer
    work: ChildsWork
    plan: ProcessPlan
    matmul_precision: str  # as the user's program has set it in torch
    own_games: list[LoadedGame]  # Unpickling these lets the settings name a game that was passed as an object.

    def load(self) -> tuple[TrainingRequest, Curriculum]:
        """Return the run's request and its tasks, in a child."""
        request = training_request(self.options, self.settings)
        return request, request.load_tasks(request.settings.run.curriculum).for_games(request.settings.env)


def identity_of(request: TrainingRequest, curriculum: Curriculum) -> dict[str, Any]:
    """Return what all the processes of a run must agree on: its settings, and hashes of its tasks and code."""
    return facts_to_store(training_facts(request, curriculum))


@contextmanager
def on_all_cores(
    request: TrainingRequest,
    curriculum: Curriculum,
    work: ChildsWork,
    launched: Ranks = SINGLE_PROCESS,
    earlier_count: int | None = None,
) -> Iterator[Ranks]:
    """Start as many processes as a run should have, and end them when the block ends.

    Args:
        request: The run.
        curriculum: Its tasks.
        work: What each of the other processes does meanwhile, which must match the block's own collective calls. It is
            pickled, so it must be a module's function, or a partial of one.
        launched: The ranks that torchrun has started, if any.
        earlier_count: The processes that the run has had, if it has begun.

    Yields:
        This process's rank among the new ones, or else `launched`.
    """
    plan = plan_processes(request, training_facts(request, curriculum), launched, earlier_count)
    if plan.processes > 1:
        with ExitStack() as stack:
            ranks = stack.enter_context(
                start_local_ranks("nmmo_lab.processes.child", plan.processes, plan.torch_threads)
            )
            # Callbacks follow the run in this process alone.
            options = replace(request.options, callback=())
            layer = request.flags  # Populations differ in their settings, so a child resolves those as this one did.
            if not request.populations:
                options = replace(options, agent=options.agent or request.settings.agent.name, populations=())
                layer = request.settings.as_layer()
            precision = torch.get_float32_matmul_precision()
            own_games = list(request.settings.env.own_games.values())
            assignment = Assignment(options, layer, work, plan, precision, own_games)
            obstacle = _hand_out(assignment, ranks, identity_of(request, curriculum))
            if not obstacle:
                stack.enter_context(using_cores(plan.cores, plan.torch_threads))
                yield ranks
                return
        report_obstacle(request, plan.processes, obstacle, is_wanted=True)
    yield launched


def _hand_out(assignment: Assignment, ranks: Ranks, identity: dict[str, Any]) -> str | None:
    """Have the children load the run. Return why they cannot train it, or None if they can."""
    try:
        ranks.broadcast(assignment)
        identities = ranks.gather_to_leader(identity)
    except Exception as error:  # It may come from any of the user's code.
        reason = str(error) if isinstance(error, UserError) else describe_failure(error)
        return f"another process could not load it ({reason.rstrip('.')})"
    if any(theirs != identity for theirs in identities):
        return "another process would load other code or tasks than this one has"
    return None

"""What makes two attempts the same evaluation, so that one may go on from the other or share its work."""

from typing import Any, NamedTuple, Self

from curriculum_generation.curriculum import Curriculum
from evaluation.formats.provenance import Provenance
from evaluation.protocol.scoring import scoring_weights
from evaluation.request import EvaluationRequest
from evaluation.results import protocol_flags
from evaluation.settings import evaluation_env


class EvaluationIdentity(NamedTuple):
    """All that an evaluation plays, as JSON can hold it.

    An unfinished evaluation's file is named after a hash of this. Any change to it loses users their saved files.
    """

    played: list[Any]
    own_code: dict[str, Any]  # the hashes of the user's own code, if any plays
    legacy: list[Any] | None  # what release 0.1 had in place of `played`, if that release could play this evaluation

    @classmethod
    def of(
        cls,
        request: EvaluationRequest,
        curriculum: Curriculum,
        policy_hashes: dict[str, str],
        agent_code: dict[str, str],
    ) -> Self:
        """Return the identity of an evaluation, given its loaded tasks and the hashes of its players by name."""
        sampling_weights = [(task.name, task.weight) for task in curriculum.tasks]
        stored_encoders = list(curriculum.stored)
        basics = [request.mode, request.seed, request.episodes, policy_hashes, sampling_weights, stored_encoders]

        flags = protocol_flags(request)
        provenance = Provenance.of(request.mode, policy_hashes, curriculum.tasks, request.game, agent_code, **flags)
        played: list[Any] = [*basics, provenance.identity()]
        if request.deal_tasks:
            played.append(scoring_weights(curriculum.tasks))  # The deal follows these weights.

        # Release 0.1 played only the standard game, and its identity had neither the game nor the goals.
        is_standard = request.game == evaluation_env(request.mode) and not flags
        return cls(played, provenance.own_code(), legacy=basics if is_standard else None)

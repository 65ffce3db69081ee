"""Wiring a teacher or a recording to the learner of a run."""

import hashlib
import logging
import shlex
from pathlib import Path

from agent_zoo.core.players.actor import Actor
from agent_zoo.core.players.seating import PlayerLoader
from agent_zoo.core.players.yardsticks import YARDSTICKS, Yardstick
from agent_zoo.core.policies.policy_file import read_policy_bytes
from nmmo_common.errors import UserError, suggest
from nmmo_lab.cli.arguments import flag_words
from nmmo_lab.config.settings import Settings
from nmmo_sim.settings import NON_RULE_SETTINGS, EnvSettings
from nmmo_sim.worlds import derive_seed
from reinforcement_learning.algorithms.imitation.settings import find_recordings
from reinforcement_learning.algorithms.imitation.teachers import LiveTeacher
from reinforcement_learning.algorithms.spec import ImitationSource
from reinforcement_learning.datasets.recordings import Recording

log = logging.getLogger(__name__)


def load_player(source: str, load: PlayerLoader, env: EnvSettings, seed: int) -> tuple[Actor | Yardstick, str]:
    """Also gives what identifies it: a yardstick's name, or the SHA-256 of a policy file."""
    if source in YARDSTICKS:
        return load(source, seed), source
    if not (path := Path(source).expanduser()).is_file():
        raise UserError(f"{source!r} is neither a policy file nor a yardstick. {suggest(source, YARDSTICKS)}")
    raw = read_policy_bytes(path)
    player = load(str(path.absolute()), seed, raw)
    assert isinstance(player, Actor)
    player.policy.agent.require_can_play(env)
    return player, hashlib.sha256(raw).hexdigest()


def _open_recordings(source: str, env: EnvSettings) -> list[Recording]:
    if not (files := find_recordings(source)):
        raise UserError(f"There is no recording (*.npz) at {source}. `nmmo-lab record POLICY` writes one.")
    first, *others = recordings = [Recording(file) for file in files]
    for other in others:
        if changes := _differences(other.env, first.env):
            raise UserError(f"{other.path} is of another game than {first.path}: {changes}. Keep them apart.")
    if first.env.game != env.game:
        flag = shlex.join(flag_words("--game", first.env.game))
        raise UserError(f"{first.path} is a recording of {first.env.game}, and env.game is {env.game}. Pass {flag}")
    if changes := _differences(first.env, env):
        log.info("The recorded game is not quite the one in which the student is measured: %s.", changes)
    return recordings


def _differences(env: EnvSettings, other: EnvSettings) -> str:
    own, theirs = (each.model_dump(exclude={*NON_RULE_SETTINGS, "num_maps"}) for each in (env, other))
    return ", ".join(f"env.{key} {own[key]} against {theirs[key]}" for key in own if own[key] != theirs[key])


def open_imitation_source(settings: Settings, load: PlayerLoader) -> ImitationSource | None:
    """Return the teacher or the recordings that the settings name, or None if the run imitates nobody."""
    imitation = settings.imitation
    if imitation.recording:
        return ImitationSource(imitation, load, recordings=_open_recordings(imitation.recording, settings.env))
    teacher = imitation.teacher
    if not teacher:
        return None

    def make_teacher(seed: int) -> LiveTeacher:
        player, identity = load_player(teacher, load, settings.env, derive_seed(seed))
        return LiveTeacher(player, identity)

    return ImitationSource(imitation, load, make_teacher=make_teacher)

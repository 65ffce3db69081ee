"""Opening the teacher or the recordings that a run's `imitation` settings name."""

import hashlib
import logging
import shlex
from collections.abc import Sequence
from contextlib import suppress

from agent_zoo.core.players.actor import Actor
from agent_zoo.core.players.naming import OWN_PLAYER_HINT, YARDSTICKS
from agent_zoo.core.players.own.player import OwnPlayer
from agent_zoo.core.players.seating import PlayerLoader
from agent_zoo.core.players.yardsticks import Yardstick
from agent_zoo.core.policies.builtin import locate_policy
from agent_zoo.core.policies.policy_file import read_policy_bytes
from nmmo_common.errors import UserError, suggest
from nmmo_common.likeness import compare
from nmmo_lab.config.settings import Settings
from nmmo_lab.hints import flag_words
from nmmo_sim.games import DEFAULT_GAME
from nmmo_sim.in_effect import settings_in_effect
from nmmo_sim.settings import EnvSettings
from nmmo_sim.worlds import derive_seed
from reinforcement_learning.algorithms.imitation.settings import find_recordings
from reinforcement_learning.algorithms.imitation.teachers import LiveTeacher, Teacher, TeachersByGame
from reinforcement_learning.algorithms.spec import ImitationSource
from reinforcement_learning.datasets.recordings import Recording

log = logging.getLogger(__name__)


def open_imitation_source(settings: Settings, load: PlayerLoader) -> ImitationSource | None:
    """Return the teacher or the recordings that the settings name, or None if the run imitates nobody."""
    imitation = settings.imitation
    if imitation.recording:
        return ImitationSource(imitation, load, recordings=_open_recordings(imitation.recording, settings.env))
    teacher = imitation.teacher
    if not teacher:
        return None

    def make_teacher(seed: int) -> Teacher:
        general = LiveTeacher(*load_player(teacher, load, settings.env, derive_seed(seed)))
        if not imitation.specialists:
            return general
        return _with_specialists(general, imitation.specialists, load, settings.env, derive_seed(seed))

    return ImitationSource(imitation, load, make_teacher=make_teacher)


def _with_specialists(
    general: Teacher, sources: Sequence[str], load: PlayerLoader, env: EnvSettings, seed: int
) -> TeachersByGame:
    """Give each specialist the games that it last trained on, and the general teacher the others."""
    games = [game.name for game, _ in env.mix]
    teachers = [general]
    teacher_of_game = dict.fromkeys(games, 0)
    for source in sources:
        if not locate_policy(source).is_file():
            raise UserError(f"imitation.specialists has {source}, which is not a file. Name a policy file.")
        actor, identity = load_player(source, load, env, seed)
        own_games = [game for game in _games_trained_on(actor, env) if game in games]
        if not own_games:
            raise UserError(
                f"imitation.specialists has {source}, which did not last train on any game of this run "
                f"({', '.join(games)}). Leave it out, or add its game to --game."
            )
        for game in own_games:
            if teacher_of_game[game]:
                other = sources[teacher_of_game[game] - 1]
                raise UserError(f"In imitation.specialists, {other} and {source} both trained on {game}. Keep one.")
            teacher_of_game[game] = len(teachers)
        teachers.append(LiveTeacher(actor, identity))
        log.info("%s teaches %s.", source, ", ".join(own_games))

    if all(teacher_of_game.values()):
        raise UserError("imitation.specialists leaves no game to imitation.teacher. Make one of them the teacher.")
    return TeachersByGame(teachers, list(teacher_of_game.values()))


def _games_trained_on(player: Actor | Yardstick, env: EnvSettings) -> list[str]:
    """Return the names of the games that a policy last trained on, if its file says and this run knows them all."""
    if isinstance(player, Actor) and player.policy.game:
        with suppress(UserError, ValueError):
            trained_env = env.model_copy(update={"game": str(player.policy.game.get("game", DEFAULT_GAME))})
            return [game.name for game, _ in trained_env.mix]
    return []


def load_player(source: str, load: PlayerLoader, env: EnvSettings, seed: int) -> tuple[Actor | Yardstick, str]:
    """Return the player that `source` names, and its identity.

    That is a policy file's SHA-256, or a yardstick's name. For the user's own, the hash of its code follows the name.
    """
    if load.is_yardstick(source):
        yardstick = load(source, seed)
        if isinstance(yardstick, OwnPlayer):
            return yardstick, f"{yardstick.code.name} {yardstick.code.hash}"
        return yardstick, source

    path = locate_policy(source)
    if not path.is_file():
        hints = f"{suggest(source, YARDSTICKS)} {OWN_PLAYER_HINT}"
        raise UserError(f"{source!r} is neither a policy file nor a yardstick. {hints}")
    # The file is read once, so that the hash is of the very weights that play.
    content = read_policy_bytes(path)
    player = load(str(path.absolute()), seed, content)
    assert isinstance(player, Actor)
    player.policy.agent.require_can_play(env)
    return player, hashlib.sha256(content).hexdigest()


def _open_recordings(source: str, env: EnvSettings) -> list[Recording]:
    """Open a recording or a folder of them. They must all have the same rules, and be of the run's game."""
    files = find_recordings(source)
    if not files:
        raise UserError(f"There is no recording (*.npz) at {source}. `nmmo-lab record POLICY` writes one.")
    recordings = [Recording(file) for file in files]

    first, *others = recordings
    for other in others:
        differences = _describe_differences(other.env, first.env)
        if differences:
            raise UserError(f"{other.path} is of another game than {first.path}: {differences}. Keep them apart.")
    if first.env.game != env.game:
        flag = shlex.join(flag_words("--game", first.env.game))
        raise UserError(f"{first.path} is a recording of {first.env.game}, and env.game is {env.game}. Pass {flag}")

    differences = _describe_differences(first.env, env)
    if differences:
        log.info("The recorded game is not quite the one in which the student is measured: %s.", differences)
    return recordings


def _describe_differences(env: EnvSettings, other: EnvSettings) -> str:
    """Return a list of the settings that make two games differ, or "" if there are none."""
    differences = compare(settings_in_effect(env), settings_in_effect(other)).differences
    return ", ".join(
        f"{difference.name} {difference.ours} against {difference.theirs}"
        for difference in differences
        if difference.name != "env.num_maps"
    )

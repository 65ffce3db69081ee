"""Everything that is compared on a tick, as named pairs of (native, nmmo) values."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nmmo_sim.frame import Frame, winners_of
from nmmo_sim.game import MAP_MIDDLE, MAP_SIDE
from nmmo_sim.native.state.layout import NONE
from nmmo_sim.padded import Extras, padded_arrays, used_rows
from nmmo_sim.reference.worlds import NmmoWorld

Pairs = Iterator[tuple[str, Any, Any]]


def _hidden_state(world: np.void, env: Any) -> Pairs:
    rng, state = world["rng"], env._np_random.bit_generator.state
    yield ("generator state", hex(int(rng["state_high"]) << 64 | int(rng["state_low"])), hex(state["state"]["state"]))
    yield "generator spare", (rng["has_spare"], rng["spare"]), (state["has_uint32"], state["uinteger"])
    yield "NPC direction cursor", world["wander_cursor"], env._np_random._dir_idx

    tables = env.realm.datastore
    slots = world["slot_in_row"][world["slot_in_row"] != NONE]
    yield "entity table", world["entities"]["columns"][slots], used_rows(tables.table("Entity")._data)
    items = world["items"]
    yield "item table", items["columns"][items["serial"] != 0], used_rows(tables.table("Item")._data)
    yield "map", world["tiles"], env.tile_map[:, :, 2].ravel()
    regrowing = [row * MAP_SIDE + col for row, col in env.realm.map.packet]
    yield "regrowing tiles", world["regrowing"][: world["num_regrowing"]], regrowing
    yield "remembered paths", world["paths"]["count"], len(env.realm.map.pathfinding_cache)
    yield "paths that did not fit", world["paths"]["overflows"], 0
    yield "order of upkeep", world["seniority"][: world["num_living"]] + 1, list(env.realm.players)
    yield "the hill", (world["holder"], world["held_since"]), next(iter(env.realm.seize_status.values()), (0, 0))
    if env.config.DEATH_FOG_ONSET is not None:
        unsafe = MAP_MIDDLE - env.config.DEATH_FOG_FINAL_SIZE
        yield "fog", world["fog"][:unsafe], env.realm.fog_map.diagonal()[:unsafe]


def _frames(ours: Frame, theirs: Frame) -> Pairs:
    for name, array in vars(ours).items():
        other = getattr(theirs, name)
        if array.dtype.names:
            yield from ((f"frame {name}.{field}", array[field], other[field]) for field in array.dtype.names)
        else:
            yield f"frame {name}", array, other


def _outputs(frame: Frame, reference: NmmoWorld) -> Pairs:
    """Against what nmmo itself returned, so that a fault in reading it into a frame cannot hide one."""
    env, output, agents = reference.env, reference.output, sorted(reference.output.observations)
    yield "agents", frame.agents["id"], agents
    padded = padded_arrays(frame, np.zeros((len(env.rules.tasks), 0)), Extras.of(env.rules.env))
    views = [output.observations[agent] for agent in agents]
    yield "observation keys", sorted(padded), sorted(views[0])
    for key in sorted(padded.keys() - {"Task", "ActionTargets"}):
        yield f"observation {key}", padded[key], [view[key] for view in views]
    for action, arguments in views[0]["ActionTargets"].items():
        for argument in arguments:
            masks = [view["ActionTargets"][action][argument] for view in views]
            yield f"mask {action}.{argument}", padded["ActionTargets"][action][argument], masks
    if task := env.game.setup.game.task:
        if not output.terminated:
            yield "the task's vector", np.float16(task.shown_as), np.trim_zeros(views[0]["Task"])
        yield "winners", np.flatnonzero(winners_of(frame.worlds)) + 1, sorted(env.game.winners or [])
    if output.terminated:
        yield "reward", frame.reward, [output.rewards[agent] for agent in agents]
        yield (
            "terminated",
            frame.agents["died"] | frame.agents["revived"],
            [output.terminated[agent] for agent in agents],
        )
        at_horizon = frame.agents["cut_off"] & (frame.agents["tick"] == env.config.HORIZON)  # nmmo has no early stop
        yield "truncated", at_horizon, [output.truncated[agent] for agent in agents]


def _describe(name: str, ours: np.ndarray, theirs: np.ndarray) -> str:
    if ours.shape != theirs.shape:
        return f"{name}: native has shape {ours.shape}, nmmo {theirs.shape}"
    index = tuple(np.argwhere(ours != theirs)[0].tolist())
    return f"{name}{list(index) or ''}: native {ours[index].item()!r}, nmmo {theirs[index].item()!r}"


def first_difference(world: np.void, frame: Frame, reference: NmmoWorld, reference_frame: Frame) -> str | None:
    for pairs in (
        _hidden_state(world, reference.env),
        _frames(frame, reference_frame),
        _outputs(frame, reference),
    ):
        for name, ours, theirs in pairs:
            ours, theirs = np.asarray(ours), np.asarray(theirs)
            if not np.array_equal(ours, theirs):
                return _describe(name, ours, theirs)
    return None

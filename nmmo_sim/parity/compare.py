"""Everything that must be equal in the native engine and the real nmmo on each tick.

Every value must be exactly equal, floats included. That is why the native engine copies nmmo's order of arithmetic.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from nmmo_sim.frame import Frame, winners_of
from nmmo_sim.game import MAP_MIDDLE, MAP_SIDE
from nmmo_sim.native.state.layout import NONE
from nmmo_sim.padded import TILE_MATERIAL, Extras, padded_arrays, used_rows
from nmmo_sim.parity.frame_fields import first_unequal_index, frame_fields
from nmmo_sim.reference.frames import hill_status
from nmmo_sim.reference.worlds import NmmoWorld

Comparisons = Iterator[tuple[str, Any, Any]]  # a name, the native engine's value, and nmmo's


def first_difference(world: np.void, frame: Frame, reference: NmmoWorld, reference_frame: Frame) -> str | None:
    """Describe the first value in which the engines differ on this tick, or return None if there is none.

    Args:
        world: The native engine's record of the world.
        frame: The native engine's frame.
        reference: The same world in nmmo.
        reference_frame: The frame that was read from that.
    """
    # The last three compare with what nmmo itself returned, so that a fault in reading its frame cannot hide one.
    comparisons = chain(
        _generators(world, reference.env),
        _hidden_state(world, reference.env),
        _frames(frame, reference_frame),
        _observations(frame, reference),
        _goal_and_winners(frame, reference),
        _rewards_and_endings(frame, reference),
    )
    for name, native_value, nmmo_value in comparisons:
        ours = np.asarray(native_value)
        theirs = np.asarray(nmmo_value)
        if not np.array_equal(ours, theirs):
            return _describe(name, ours, theirs)
    return None


def _describe(name: str, ours: np.ndarray, theirs: np.ndarray) -> str:
    if ours.shape != theirs.shape:
        return f"{name}: native has shape {ours.shape}, nmmo {theirs.shape}"
    index = first_unequal_index(ours, theirs)
    where = list(index) if index else ""
    return f"{name}{where}: native {ours[index].item()!r}, nmmo {theirs[index].item()!r}"


def _generators(world: np.void, env: Any) -> Comparisons:
    """Yield the state of the random generators, which differs as soon as one engine makes a draw too many."""
    ours = world["rng"]
    theirs = env._np_random.bit_generator.state
    our_128_bits = int(ours["state_high"]) << 64 | int(ours["state_low"])
    yield "generator state", hex(our_128_bits), hex(theirs["state"]["state"])
    yield "generator spare", (ours["has_spare"], ours["spare"]), (theirs["has_uint32"], theirs["uinteger"])
    yield "NPC direction cursor", world["wander_cursor"], env._np_random._dir_idx


def _hidden_state(world: np.void, env: Any) -> Comparisons:
    """Yield the state of the world that no agent sees, or not yet."""
    realm = env.realm
    slots = world["slot_in_row"][world["slot_in_row"] != NONE]
    yield "entity table", world["entities"]["columns"][slots], used_rows(realm.datastore.table("Entity")._data)
    items = world["items"]
    yield "item table", items["columns"][items["serial"] != 0], used_rows(realm.datastore.table("Item")._data)
    yield "map", world["tiles"], env.tile_map[:, :, TILE_MATERIAL].ravel()
    regrowing = [row * MAP_SIDE + col for row, col in realm.map.packet]
    yield "regrowing tiles", world["regrowing"][: world["num_regrowing"]], regrowing
    yield "remembered paths", world["paths"]["count"], len(realm.map.pathfinding_cache)
    yield "paths that did not fit", world["paths"]["overflows"], 0
    yield "order of upkeep", world["seniority"][: world["num_living"]] + 1, list(realm.players)
    yield "the hill", (world["holder"], world["held_since"]), hill_status(realm)
    if env.config.DEATH_FOG_ONSET is not None:
        num_unsafe_rings = MAP_MIDDLE - env.config.DEATH_FOG_FINAL_SIZE
        yield "fog", world["fog"][:num_unsafe_rings], realm.fog_map.diagonal()[:num_unsafe_rings]


def _frames(ours: Frame, theirs: Frame) -> Comparisons:
    their_fields = frame_fields(theirs)
    for name, array in frame_fields(ours).items():
        yield name, array, their_fields[name]


def _observations(frame: Frame, reference: NmmoWorld) -> Comparisons:
    """Yield the native frame, padded, beside nmmo's own observations and masks."""
    world_config = reference.env.world_config
    ids = sorted(reference.output.observations)
    yield "agents", frame.agents["id"], ids

    empty_task_vectors = np.zeros((len(world_config.tasks), 0))
    ours = padded_arrays(frame, empty_task_vectors, Extras.of(world_config.env))
    theirs = [reference.output.observations[agent] for agent in ids]
    yield "observation keys", sorted(ours), sorted(theirs[0])
    for key in sorted(ours.keys() - {"Task", "ActionTargets"}):
        yield f"observation {key}", ours[key], [observation[key] for observation in theirs]
    for action, arguments in theirs[0]["ActionTargets"].items():
        for argument in arguments:
            masks = [observation["ActionTargets"][action][argument] for observation in theirs]
            yield f"mask {action}.{argument}", ours["ActionTargets"][action][argument], masks


def _goal_and_winners(frame: Frame, reference: NmmoWorld) -> Comparisons:
    """Yield, for a game with a goal of its own, the vector that shows the goal and the ids of the winners."""
    game = reference.env.game
    task = game.setup.game.task
    if task is None:
        return
    output = reference.output
    is_first_tick = not output.terminated
    if is_first_tick:
        observation = output.observations[min(output.observations)]
        yield "the task's vector", np.float16(task.shown_as), np.trim_zeros(observation["Task"])
    yield "winners", np.flatnonzero(winners_of(frame.worlds)) + 1, sorted(game.winners or [])


def _rewards_and_endings(frame: Frame, reference: NmmoWorld) -> Comparisons:
    output = reference.output
    is_first_tick = not output.terminated
    if is_first_tick:
        return
    agents = frame.agents
    ids = sorted(output.observations)
    yield "reward", frame.reward, [output.rewards[agent] for agent in ids]
    yield "terminated", agents["died"] | agents["revived"], [output.terminated[agent] for agent in ids]
    # nmmo has no early stop, and truncates only at the horizon.
    at_horizon = agents["cut_off"] & (agents["tick"] == reference.env.config.HORIZON)
    yield "truncated", at_horizon, [output.truncated[agent] for agent in ids]

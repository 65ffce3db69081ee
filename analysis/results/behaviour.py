"""A table of what agents did when given each task, from replays' metadata: ours, or the pickle that nmmo writes."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from analysis.render.table_files import write_tsv
from evaluation.replays.replay_files import (
    MAX_METADATA_MEGABYTES,
    METADATA_SUFFIX,
    AgentFacts,
    ReplayMetadata,
    read_metadata,
)
from nmmo_common.errors import UserError
from nmmo_common.files import require_folder, require_small
from nmmo_common.inert_pickle import InertUnpickler, inert_array
from nmmo_sim.game import COMBAT_SKILLS, Event, Item, Skill
from nmmo_sim.games import DEFAULT_GAME
from nmmo_sim.settings import NON_RULE_SETTINGS, EnvSettings

log = logging.getLogger(__name__)

TABLE_FILE = "task_conditioning.tsv"
NMMO_SUFFIX = ".metadata.pkl"

# These are nmmo's names for the columns of an event, in the order that our metadata has them.
_NMMO_EVENT_COLUMNS = ("tick", "ent_id", "event", "type", "level", "number", "gold", "target_ent")
# These events are shown as a rate for each tick lived.
_RATE_EVENTS = {
    "ATTACK": Event.SCORE_HIT,
    "BUY": Event.BUY_ITEM,
    "CONSUME": Event.CONSUME_ITEM,
    "EQUIP": Event.EQUIP_ITEM,
    "HARVEST": Event.HARVEST_ITEM,
    "LIST": Event.LIST_ITEM,
}
# These events are counted for each kind of item.
_ITEM_EVENTS = (
    Event.BUY_ITEM,
    Event.CONSUME_ITEM,
    Event.EQUIP_ITEM,
    Event.FIRE_AMMO,
    Event.HARVEST_ITEM,
    Event.LIST_ITEM,
)
# These events have a column for each item or skill, and so none for their total.
_ITEMIZED_EVENTS = (*_ITEM_EVENTS, Event.SCORE_HIT, Event.LEVEL_UP)
# A column that begins with one of these is left out if it is all zeros.
_OPTIONAL_COLUMNS = tuple(event.name for event in (*_ITEM_EVENTS, Event.SEIZE_TILE))

# nmmo names an agent's task after the agent too, as in (Task_eval_fn:(TickGE_(7,)_num_tick:50)_assignee:(7,)).
_NMMO_TASK_NAME = re.compile(
    r"\((?P<kind>\w+?)_eval_fn:\((?P<predicate>\w+?)_\([\d,]*\)_?(?P<arguments>.*)\)_assignee:\([\d,]*\)\)"
)
_NMMO_ASSIGNEE = re.compile(r"_assignee:\([\d,]*\)")


def write_behaviour_table(folder: Path) -> None:
    """Write task_conditioning.tsv into a folder, from the metadata of all the replays in it."""
    require_folder(folder)
    readers = {METADATA_SUFFIX: read_metadata, NMMO_SUFFIX: read_nmmo_metadata}
    files = []
    for suffix, read in readers.items():
        files += [(path, read) for path in sorted(folder.glob(f"[!.]*{suffix}"))]
    if not files:
        raise UserError(
            f"{folder} has no *{METADATA_SUFFIX} or *{NMMO_SUFFIX}. Run analysis/run_task_conditioning.py first."
        )

    table = behaviour_table(read(path) for path, read in files)
    write_tsv(folder / TABLE_FILE, table)
    log.info("Wrote %s: %d rows, from %d replays.", folder / TABLE_FILE, len(table), len(files))


def read_nmmo_metadata(path: Path) -> ReplayMetadata:
    """Read the pickle that nmmo writes beside a replay, without running any code in it."""
    require_small(path, MAX_METADATA_MEGABYTES, "a replay's metadata")
    try:
        with path.open("rb") as file:
            content = InertUnpickler(file).load()
        columns = [content["event_attr_col"][name] for name in _NMMO_EVENT_COLUMNS]
        events = inert_array(content["event_log"])[:, columns]
        agents = {agent: AgentFacts(policy="", task=_without_agent(task)) for agent, task in content["task"].items()}
        return ReplayMetadata(tick=content["tick"], agents=agents, events=events.astype(int).tolist())
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise UserError(f"{path} is not the metadata of an nmmo replay, or is damaged. Move it away.") from error


def _without_agent(nmmo_task_name: str) -> str:
    """Return the name that a task has in a curriculum, which is the same for every agent that is given it."""
    parts = _NMMO_TASK_NAME.fullmatch(nmmo_task_name)
    if parts:
        return f"{parts['kind']}_{parts['predicate']}_({parts['arguments']})_reward_to:agent"
    return _NMMO_ASSIGNEE.sub("", nmmo_task_name)


def behaviour_table(replays: Iterable[ReplayMetadata]) -> pl.DataFrame:
    """Return a row for each task, with the means over all the lives that were given it.

    If the replays are of unlike games, each game has rows of its own, and a column says which is which.
    """
    lives_by_task_and_game = defaultdict(list)
    for metadata in replays:
        lives = pl.DataFrame(_figures_by_agent(metadata))
        tasks = pl.Series([agent.task for agent in metadata.agents.values()])
        for task in tasks.unique():
            lives_by_task_and_game[task, _describe_game(metadata)].append(lives.filter(tasks == task))

    games = {game for _, game in lives_by_task_and_game}
    rows = []
    for task, game in sorted(lives_by_task_and_game):
        row: dict[str, object] = {"0_NAME": task}
        if len(games) > 1:
            row["0_GAME"] = ", ".join(game)
        rows.append(row | _summarize_lives(pl.concat(lives_by_task_and_game[task, game])))

    table = pl.DataFrame(rows)
    return table.drop(name for name in table.columns if name.startswith(_OPTIONAL_COLUMNS) and not table[name].sum())


def _summarize_lives(lives: pl.DataFrame) -> dict[str, object]:
    """Return the cells of one task's row, under upstream's column names."""
    row: dict[str, object] = {
        "1_COUNT": len(lives),
        "2_AGENT_LIFESPAN_AVG": lives["lifespan"].mean(),
        "2_AGENT_LIFESPAN_SD": lives["lifespan"].std(ddof=0),
        "3_PROGRESS_TO_CENTER_AVG": lives["depth"].mean(),
        "3_PROGRESS_TO_CENTER_SD": lives["depth"].std(ddof=0),
    }
    ticks_lived = max(int(lives["lifespan"].sum()), 1)
    for name in _RATE_EVENTS:
        row[f"4_NORM_{name}"] = int(lives[name].sum()) / ticks_lived
    for name in sorted(set(lives.columns) - {"lifespan", "depth", *_RATE_EVENTS}):
        row[name] = lives[name].mean()
    return row


def _figures_by_agent(metadata: ReplayMetadata) -> dict[str, np.ndarray]:
    """Return counts and levels by name. Each has an entry for each agent, in the order of `metadata.agents`."""
    ids = np.array(list(metadata.agents), int)
    events = np.array(metadata.events, int).reshape(-1, len(_NMMO_EVENT_COLUMNS))
    is_of_agent = np.isin(events[:, _NMMO_EVENT_COLUMNS.index("ent_id")], ids)
    tick, agent, event, kind, level, number, *_ = events[is_of_agent].T
    agent_index = np.argsort(ids)[np.searchsorted(np.sort(ids), agent)]  # Where each event's agent is in `ids`.

    def count(is_chosen: np.ndarray) -> np.ndarray:
        return np.bincount(agent_index[is_chosen], minlength=len(ids))

    def highest(values: np.ndarray, is_chosen: np.ndarray, initial: int) -> np.ndarray:
        result = np.full(len(ids), initial)
        np.maximum.at(result, agent_index[is_chosen], values[is_chosen])
        return result

    revived = [death.agent for death in metadata.deaths if death.revived]
    is_final_death = (event == Event.AGENT_CULLED) & ~np.isin(agent, revived)
    death_tick = highest(tick, is_final_death, initial=0)
    figures = {
        "lifespan": np.where(death_tick > 0, death_tick, metadata.tick),
        "depth": highest(number, event == Event.GO_FARTHEST, initial=0),
    }
    for name, rate_event in _RATE_EVENTS.items():
        figures[name] = count(event == rate_event)
    for skill in Skill:
        is_level_up = (event == Event.LEVEL_UP) & (kind == skill)
        figures[f"LEVEL_{skill.name.title()}"] = highest(level, is_level_up, initial=1)
    for skill in COMBAT_SKILLS:
        figures[f"ATTACK_NUM_{skill.name.title()}"] = count((event == Event.SCORE_HIT) & (kind == skill))
    for item_event in _ITEM_EVENTS:
        for item in Item:
            figures[f"{item_event.name}_{item.name.title()}"] = count((event == item_event) & (kind == item))
    for other_event in Event:
        if other_event not in _ITEMIZED_EVENTS:
            figures[other_event.name] = count(event == other_event)
    return figures


def _describe_game(metadata: ReplayMetadata) -> tuple[str, ...]:
    """Return the game's name, followed by each of its settings that is not the default."""
    if "env" not in metadata.settings:
        return ("not recorded",)
    env = metadata.settings["env"]
    defaults = EnvSettings().model_dump()
    keys = sorted(env.keys() - {"game", *NON_RULE_SETTINGS})
    changes = [f"{key} {env[key]}" for key in keys if env[key] != defaults.get(key)]
    name = metadata.game.name if metadata.game else DEFAULT_GAME
    return (name, *changes)

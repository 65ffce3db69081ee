"""What agents did when given each task, from replays' metadata: ours, or the pickle that nmmo writes."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from analysis.render.tsv import write_tsv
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

TABLE_FILE, NMMO_SUFFIX = "task_conditioning.tsv", ".metadata.pkl"
_NMMO_COLUMNS = ("tick", "ent_id", "event", "type", "level", "number", "gold", "target_ent")
_RATES = {
    "ATTACK": Event.SCORE_HIT,
    "BUY": Event.BUY_ITEM,
    "CONSUME": Event.CONSUME_ITEM,
    "EQUIP": Event.EQUIP_ITEM,
    "HARVEST": Event.HARVEST_ITEM,
    "LIST": Event.LIST_ITEM,
}
_BY_ITEM = (Event.BUY_ITEM, Event.CONSUME_ITEM, Event.EQUIP_ITEM, Event.FIRE_AMMO, Event.HARVEST_ITEM, Event.LIST_ITEM)
_NOT_COUNTED = (*_BY_ITEM, Event.SCORE_HIT, Event.LEVEL_UP)
_SHOWN_IF_ANY = tuple(event.name for event in (*_BY_ITEM, Event.SEIZE_TILE))


def _spec_name(name: str) -> str:
    """nmmo names each agent's task after the agent too: (Task_eval_fn:(TickGE_(7,)_num_tick:50)_assignee:(7,))."""
    if parts := re.fullmatch(r"\((\w+?)_eval_fn:\((\w+?)_\([\d,]*\)_?(.*)\)_assignee:\([\d,]*\)\)", name):
        return f"{parts[1]}_{parts[2]}_({parts[3]})_reward_to:agent"
    return re.sub(r"_assignee:\([\d,]*\)", "", name)


def read_nmmo_metadata(path: Path) -> ReplayMetadata:
    require_small(path, MAX_METADATA_MEGABYTES, "a replay's metadata")
    try:
        with path.open("rb") as file:
            content = InertUnpickler(file).load()
        events = inert_array(content["event_log"])[:, [content["event_attr_col"][name] for name in _NMMO_COLUMNS]]
        agents = {agent: AgentFacts(policy="", task=_spec_name(task)) for agent, task in content["task"].items()}
        return ReplayMetadata(tick=content["tick"], agents=agents, events=events.astype(int).tolist())
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise UserError(f"{path} is not the metadata of an nmmo replay, or is damaged. Move it away.") from error


def lives_of(metadata: ReplayMetadata) -> dict[str, np.ndarray]:
    """Figures for each agent, in the order of `metadata.agents`."""
    events, ids = np.array(metadata.events, int).reshape(-1, len(_NMMO_COLUMNS)), np.array(list(metadata.agents), int)
    tick, agent, event, kind, level, number, *_ = events[np.isin(events[:, 1], ids)].T
    row = np.argsort(ids)[np.searchsorted(np.sort(ids), agent)]

    def count(chosen: np.ndarray) -> np.ndarray:
        return np.bincount(row[chosen], minlength=len(ids))

    def highest(chosen: np.ndarray, values: np.ndarray, least: int) -> np.ndarray:
        np.maximum.at(result := np.full(len(ids), least), row[chosen], values[chosen])
        return result

    revived = [death.agent for death in metadata.deaths if death.revived]
    death = highest((event == Event.AGENT_CULLED) & ~np.isin(agent, revived), tick, 0)
    lives = {
        "lifespan": np.where(death > 0, death, metadata.tick),
        "depth": highest(event == Event.GO_FARTHEST, number, 0),
    }
    lives |= {name: count(event == counted) for name, counted in _RATES.items()}
    lives |= {f"LEVEL_{s.name.title()}": highest((event == Event.LEVEL_UP) & (kind == s), level, 1) for s in Skill}
    lives |= {f"ATTACK_NUM_{s.name.title()}": count((event == Event.SCORE_HIT) & (kind == s)) for s in COMBAT_SKILLS}
    lives |= {f"{e.name}_{item.name.title()}": count((event == e) & (kind == item)) for e in _BY_ITEM for item in Item}
    return lives | {other.name: count(event == other) for other in Event if other not in _NOT_COUNTED}


def _game_of(metadata: ReplayMetadata) -> tuple[str, ...]:
    """Its name, and the settings that are not the defaults."""
    if "env" not in metadata.settings:
        return ("not recorded",)
    usual, env = EnvSettings().model_dump(), metadata.settings["env"]
    keys = sorted(env.keys() - {"game", *NON_RULE_SETTINGS})
    changes = [f"{key} {env[key]}" for key in keys if env[key] != usual.get(key)]
    return metadata.game.name if metadata.game else DEFAULT_GAME, *changes


def behaviour_table(recordings: Iterable[ReplayMetadata]) -> pl.DataFrame:
    """Unlike games have rows of their own, and then a column says which is which."""
    parts = defaultdict(list)
    for metadata in recordings:
        lives, tasks = pl.DataFrame(lives_of(metadata)), pl.Series([agent.task for agent in metadata.agents.values()])
        for task in tasks.unique():
            parts[task, _game_of(metadata)].append(lives.filter(tasks == task))
    rows, games = [], {game for _, game in parts}
    for task, game in sorted(parts):
        lives, which = pl.concat(parts[task, game]), {"0_GAME": ", ".join(game)} if len(games) > 1 else {}
        row: dict[str, object] = {"0_NAME": task, **which, "1_COUNT": len(lives)}
        for title, name in (("2_AGENT_LIFESPAN", "lifespan"), ("3_PROGRESS_TO_CENTER", "depth")):
            row |= {f"{title}_AVG": lives[name].mean(), f"{title}_SD": lives[name].std(ddof=0)}
        row |= {f"4_NORM_{name}": int(lives[name].sum()) / max(int(lives["lifespan"].sum()), 1) for name in _RATES}
        rows.append(
            row | {name: lives[name].mean() for name in sorted(set(lives.columns) - {"lifespan", "depth", *_RATES})}
        )
    table = pl.DataFrame(rows)
    return table.drop(name for name in table.columns if name.startswith(_SHOWN_IF_ANY) and not table[name].sum())


def write_behaviour_table(folder: Path) -> None:
    require_folder(folder)
    readers = {METADATA_SUFFIX: read_metadata, NMMO_SUFFIX: read_nmmo_metadata}
    files = [(path, read) for suffix, read in readers.items() for path in sorted(folder.glob(f"[!.]*{suffix}"))]
    if not files:
        raise UserError(
            f"{folder} has no *{METADATA_SUFFIX} or *{NMMO_SUFFIX}. Run analysis/run_task_conditioning.py first."
        )
    table = behaviour_table(read(path) for path, read in files)
    write_tsv(folder / TABLE_FILE, table)
    log.info("Wrote %s: %d rows, from %d replays.", folder / TABLE_FILE, len(table), len(files))

"""Finding a folder's result files, and reading each with its episodes where we have them."""

import logging
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from analysis.results.outcomes import outcomes_of, without_lives
from evaluation.formats.episode_files import EpisodeTable, read_episodes
from evaluation.formats.meta_mmo_files import is_from_meta_mmo, is_in_meta_format, parse_meta_scores
from evaluation.formats.provenance import Provenance
from evaluation.formats.result_files import LENGTH_KEY, TASK_PREFIX, Results, episodes_path, read_json, read_results
from evaluation.protocol.scoring import TaskWeights, category_and_weight, competition_tasks
from nmmo_common.errors import UserError
from nmmo_common.files import require_folder

log = logging.getLogger(__name__)

MAX_LIVES = 20_000_000  # in all of a folder's files


@dataclass(frozen=True)
class EvaluationRepeat:
    path: Path
    mode: str  # as in the file's name
    seed: int
    results: Results
    provenance: Provenance
    weights: TaskWeights
    knows_all_tasks: bool = True  # or `weights` has only those that were drawn
    rows: pl.DataFrame | None = None  # from the Parquet file, with episodes counted from 0. A team's task is one row.
    facts: dict[str, Any] = field(default_factory=dict)
    deaths: pl.DataFrame | None = None  # the `len` of lives by `policy`, `cause_of_death` and `earlier_definition`
    outcomes: pl.DataFrame | None = None  # of a game that is played to win, which has no task results

    @property
    def task_file(self) -> str:
        return str(self.facts.get("tasks", ""))

    @property
    def impossible(self) -> dict[str, list[int]] | None:
        """By task, the maps that make it impossible. None if that was not recorded."""
        return self.facts.get("impossible")

    @property
    def wrong_tasks(self) -> bool:
        return bool((self.provenance.game or {}).get("wrong_tasks"))


def find_result_files(folder: Path, prefix: str) -> dict[tuple[str, int], Path]:
    """By mode and seed. The mode is the name without `eval_` and the seed, as in eval_pvp_1.json.

    The usual prefix also finds Meta MMO's files, such as koh_1.json.
    """
    require_folder(folder)
    files: dict[tuple[str, int], Path] = {}
    for path in sorted(folder.glob("*.json")):
        if path.name.startswith(".") or not (
            path.name.startswith(prefix) or (prefix == "eval_" and is_from_meta_mmo(path))
        ):
            continue
        if not (parts := re.fullmatch(r"(?:eval_)?(.+)_(\d{1,18})", path.stem)):
            raise UserError(f"{path} should be named <prefix>_<seed>.json. Rename it, or move it away.")
        if (repeat := (parts[1], int(parts[2]))) in files:
            raise UserError(f"{path} and {files[repeat]} have the same mode and seed. Move one away.")
        files[repeat] = path
    return files


def _belong_together(episodes: EpisodeTable, results: Results) -> bool:
    """Progress is compared too, since a yardstick lives as long whatever its task."""
    totals = episodes.rows.group_by("policy").agg(pl.len(), pl.col("lifespan").cast(pl.Float64).sum())
    totals = totals.join(episodes.scored.group_by("policy").agg(pl.col("progress").sum()), on="policy")
    if episodes.is_contest or set(totals["policy"]) != results.keys():
        return False
    for policy, *stored in totals.iter_rows():
        record = results[policy]
        progress = sum(values.sum() for key, values in record.items() if key.startswith(TASK_PREFIX))
        if not np.allclose(stored, [len(record[LENGTH_KEY]), record[LENGTH_KEY].sum(), progress], rtol=1e-9):
            return False
    return _drawn(results) == set(episodes.rows["task"].unique())


def _drawn(results: Results) -> set[str]:
    return {
        key.removeprefix(TASK_PREFIX) for record in results.values() for key in record if key.startswith(TASK_PREFIX)
    }


def _mode_in(name: str) -> Literal["pve", "pvp"] | None:
    return "pvp" if "pvp" in name else "pve" if "pve" in name else None


def _alone(path: Path, mode: str, seed: int, results: Results) -> EvaluationRepeat:
    """A JSON file that has only held-out tasks is taken to be of that whole set."""
    drawn = _drawn(results)
    held_out = drawn <= competition_tasks().keys()
    weights = {name: category_and_weight(name) for name in (competition_tasks() if held_out else sorted(drawn))}
    provenance = Provenance(mode=_mode_in(mode), policies=dict.fromkeys(results))
    return EvaluationRepeat(path, mode, seed, results, provenance, weights, held_out)


def _with_episodes(path: Path, mode: str, seed: int, results: Results, episodes: EpisodeTable) -> EvaluationRepeat:
    rows, facts = episodes.rows, episodes.facts
    provenance = episodes.provenance or Provenance(
        mode=_mode_in(str(facts.get("mode", mode))),
        policies=dict(rows["policy", "policy_hash"].unique().iter_rows()),
        game=facts["env"] if isinstance(facts.get("env"), dict) else None,
    )
    deaths = rows.group_by("policy", "cause_of_death", earlier_definition=pl.col("killer").is_null()).len()
    compact = episodes.scored.select(
        *(pl.col(name).cast(pl.Enum(rows[name].unique())) for name in ("policy", "task")),
        (pl.col("episode").rank("dense") - 1).cast(pl.Int32),
        "progress",
        "map",
    )
    return EvaluationRepeat(path, mode, seed, results, provenance, episodes.weights, True, compact, facts, deaths)


def _note_stray(beside: Path, path: Path) -> None:
    log.warning("%s is not from the same evaluation as %s, and is passed over.", beside, path.name)


def _read_contest(path: Path, mode: str, seed: int) -> EvaluationRepeat:
    scores = parse_meta_scores(read_json(path), path)
    if (beside := episodes_path(path)).is_file():
        episodes = read_episodes(beside)
        if episodes.is_contest and (outcomes := outcomes_of(episodes)).select(scores.columns).equals(scores):
            lives = episodes.rows.select("policy", "lifespan").partition_by("policy")
            results = {own["policy"][0]: {LENGTH_KEY: own["lifespan"].to_numpy()} for own in lives}
            return replace(_with_episodes(path, mode, seed, results, episodes), weights={}, outcomes=outcomes)
        _note_stray(beside, path)
    policies = scores["policy"].unique(maintain_order=True).to_list()
    provenance = Provenance(mode=_mode_in(mode) or "pvp", policies=dict.fromkeys(policies))
    no_lives = {policy: {LENGTH_KEY: np.zeros(0)} for policy in policies}
    return EvaluationRepeat(path, mode, seed, no_lives, provenance, {}, outcomes=without_lives(scores))


def _read_repeat(path: Path, mode: str, seed: int) -> EvaluationRepeat:
    if is_in_meta_format(path):
        return _read_contest(path, mode, seed)
    results = read_results(path)
    if (beside := episodes_path(path)).is_file():
        if _belong_together(episodes := read_episodes(beside), results):
            return _with_episodes(path, mode, seed, results, episodes)
        _note_stray(beside, path)
    return _alone(path, mode, seed, results)


def read_repeats(folder: Path, prefix: str) -> list[EvaluationRepeat]:
    if not (files := find_result_files(folder, prefix)):
        raise UserError(
            f"{folder} has no result files named {prefix}*.json. Evaluate first, or give their prefix with -p."
        )
    repeats, lives = [], 0
    for (mode, seed), path in sorted(files.items()):
        repeats.append(repeat := _read_repeat(path, mode, seed))
        for record in repeat.results.values():  # a foreign file need not have as many lifespans as task results
            lives += max(len(record[LENGTH_KEY]), sum(len(record[key]) for key in record.keys() - {LENGTH_KEY}))
        if lives > MAX_LIVES:
            raise UserError(f"{folder} holds more than {MAX_LIVES:,} lives. Choose fewer files with -p.")
    return repeats

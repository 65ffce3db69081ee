"""Finding a folder's result files, and reading each one together with the Parquet file of its episodes."""

import logging
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from analysis.results.outcomes import outcomes_from_lives, outcomes_from_scores
from evaluation.formats.episode_files import EpisodeTable, read_episodes
from evaluation.formats.game_words import GameWords, game_words
from evaluation.formats.meta_mmo_files import is_from_meta_mmo, is_in_meta_format, parse_meta_scores
from evaluation.formats.provenance import Provenance
from evaluation.formats.result_files import LENGTH_KEY, TASK_PREFIX, Results, episodes_path, read_json, read_results
from evaluation.protocol.scoring import TaskWeights, category_and_weight, competition_tasks
from nmmo_common.errors import UserError
from nmmo_common.files import require_folder

log = logging.getLogger(__name__)

DEFAULT_PREFIX = "eval_"
MAX_LIVES = 20_000_000  # This limits all of a folder's files together.
_FILE_STEM = re.compile(r"(?:eval_)?(?P<mode>.+)_(?P<seed>\d{1,18})")


@dataclass(frozen=True)
class EvaluationRepeat:
    """One result file, which is an evaluation with one seed, and all that is known of what it played.

    Attributes:
        mode: The file's name without `eval_` and the seed, such as "pvp" for eval_pvp_1.json.
        results: The JSON file's content: each policy's lifespans, and its progress on each task.
        weights: Each task's category and its weight in the score, which is not the weight by which it is drawn.
        knows_all_tasks: Whether `weights` lists every task, and not only those that were drawn.
        rows: A row for each life, with episodes counted from 0. A team's task is one row. None without a Parquet file.
        facts: What the Parquet file records about the evaluation, such as its engine.
        deaths: The number of lives (`len`) by `policy`, `cause_of_death` and `earlier_definition`. The last is true of
            files that record no killer, whose causes of death were defined otherwise.
        outcomes: The rows of outcomes.py, if the game is played to win. It then has no task results.
        words: The game as it was played, how it is won and how its episodes ended, if the file records its game.
    """

    path: Path
    mode: str
    seed: int
    results: Results
    provenance: Provenance
    weights: TaskWeights
    knows_all_tasks: bool = True
    rows: pl.DataFrame | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    deaths: pl.DataFrame | None = None
    outcomes: pl.DataFrame | None = None
    words: GameWords | None = None

    @property
    def is_contest(self) -> bool:
        """Whether its game is played to win, and so has win rates and no task score."""
        return self.outcomes is not None

    @property
    def game_settings(self) -> dict[str, Any]:
        """The settings of the game that was played, which are empty if they were not recorded."""
        return self.provenance.game or {}

    @property
    def task_file(self) -> str:
        """The task file or built-in set that was played, or "" if that was not recorded."""
        return str(self.facts.get("tasks", ""))

    @property
    def impossible(self) -> dict[str, list[int]] | None:
        """The maps that make a task impossible, by task, or None if that was not recorded."""
        return self.facts.get("impossible")

    @property
    def wrong_tasks(self) -> bool:
        """Whether this is a control, in which each agent was shown another task's vector."""
        return bool(self.game_settings.get("wrong_tasks"))

    def with_provenance(self, **changes: Any) -> "EvaluationRepeat":
        """Return a copy in which some fields of the provenance are replaced."""
        return replace(self, provenance=self.provenance.model_copy(update=changes))


def read_repeats(folder: Path, prefix: str) -> list[EvaluationRepeat]:
    """Read all of a folder's result files whose names begin with `prefix`, in order of mode and seed."""
    files = find_result_files(folder, prefix)
    if not files:
        raise UserError(
            f"{folder} has no result files named {prefix}*.json. Evaluate first, or give their prefix with -p."
        )

    repeats = []
    num_lives = 0
    for (mode, seed), path in sorted(files.items()):
        read = _read_contest if is_in_meta_format(path) else _read_task_results
        repeat = read(path, mode, seed)
        repeats.append(repeat)
        num_lives += _count_lives(repeat.results)
        if num_lives > MAX_LIVES:
            raise UserError(f"{folder} holds more than {MAX_LIVES:,} lives. Choose fewer files with -p.")
    return repeats


def find_result_files(folder: Path, prefix: str) -> dict[tuple[str, int], Path]:
    """Return a folder's result files by mode and seed, such as ("pvp", 1) for eval_pvp_1.json.

    The default prefix also finds Meta MMO's files, such as koh_1.json.
    """
    require_folder(folder)
    files: dict[tuple[str, int], Path] = {}
    for path in sorted(folder.glob("*.json")):
        if not _is_result_file(path, prefix):
            continue
        parts = _FILE_STEM.fullmatch(path.stem)
        if not parts:
            raise UserError(f"{path} should be named <prefix>_<seed>.json. Rename it, or move it away.")
        mode_and_seed = (parts["mode"], int(parts["seed"]))
        if mode_and_seed in files:
            raise UserError(f"{path} and {files[mode_and_seed]} have the same mode and seed. Move one away.")
        files[mode_and_seed] = path
    return files


def _is_result_file(path: Path, prefix: str) -> bool:
    if path.name.startswith("."):
        return False
    return path.name.startswith(prefix) or (prefix == DEFAULT_PREFIX and is_from_meta_mmo(path))


def _count_lives(results: Results) -> int:
    """Count the lives of all policies. Another program's file need not have as many lifespans as task results."""
    total = 0
    for record in results.values():
        num_task_results = sum(len(values) for key, values in record.items() if key != LENGTH_KEY)
        total += max(len(record[LENGTH_KEY]), num_task_results)
    return total


def _read_task_results(path: Path, mode: str, seed: int) -> EvaluationRepeat:
    """Read a file in upstream's format, which holds each policy's progress on its tasks."""
    results = read_results(path)
    parquet_path = episodes_path(path)
    if parquet_path.is_file():
        episodes = read_episodes(parquet_path)
        if _are_of_one_evaluation(episodes, results):
            return _repeat_with_episodes(path, mode, seed, results, episodes)
        _warn_of_stray_file(parquet_path, path)

    # A JSON file lists only the tasks that were drawn. If all are held-out tasks, it is taken to be of that whole set.
    drawn = _drawn_tasks(results)
    is_held_out = drawn <= competition_tasks().keys()
    tasks = list(competition_tasks()) if is_held_out else sorted(drawn)
    weights = {task: category_and_weight(task) for task in tasks}
    provenance = Provenance(mode=_pve_or_pvp(mode), policies=dict.fromkeys(results))
    return EvaluationRepeat(path, mode, seed, results, provenance, weights, knows_all_tasks=is_held_out)


def _read_contest(path: Path, mode: str, seed: int) -> EvaluationRepeat:
    """Read a file in Meta MMO's format, which holds each policy's score in each episode of a game played to win."""
    scores = parse_meta_scores(read_json(path), path)
    parquet_path = episodes_path(path)
    if parquet_path.is_file():
        episodes = read_episodes(parquet_path)
        outcomes = outcomes_from_lives(episodes) if episodes.is_contest else None
        if outcomes is not None and outcomes.select(scores.columns).equals(scores):
            by_policy = episodes.rows.select("policy", "lifespan").partition_by("policy")
            results = {lives["policy"][0]: {LENGTH_KEY: lives["lifespan"].to_numpy()} for lives in by_policy}
            repeat = _repeat_with_episodes(path, mode, seed, results, episodes)
            return replace(repeat, weights={}, outcomes=outcomes)
        _warn_of_stray_file(parquet_path, path)

    policies = scores["policy"].unique(maintain_order=True).to_list()
    provenance = Provenance(mode=_pve_or_pvp(mode) or "pvp", policies=dict.fromkeys(policies))
    no_lives = {policy: {LENGTH_KEY: np.zeros(0)} for policy in policies}
    return EvaluationRepeat(path, mode, seed, no_lives, provenance, weights={}, outcomes=outcomes_from_scores(scores))


def _repeat_with_episodes(
    path: Path, mode: str, seed: int, results: Results, episodes: EpisodeTable
) -> EvaluationRepeat:
    """Make a repeat that keeps only the columns of the episodes that the statistics need, in compact types."""
    all_rows = episodes.rows
    rows = episodes.scored.select(
        pl.col("policy").cast(pl.Enum(all_rows["policy"].unique())),
        pl.col("task").cast(pl.Enum(all_rows["task"].unique())),
        (pl.col("episode").rank("dense") - 1).cast(pl.Int32),
        "progress",
        "map",
    )
    # Files that record no killer had another definition of the causes of death.
    deaths = all_rows.group_by("policy", "cause_of_death", earlier_definition=pl.col("killer").is_null()).len()
    provenance = episodes.provenance or _infer_provenance(episodes, mode)
    return EvaluationRepeat(
        path,
        mode,
        seed,
        results,
        provenance,
        episodes.weights,
        rows=rows,
        facts=episodes.facts,
        deaths=deaths,
        words=game_words(episodes),
    )


def _infer_provenance(episodes: EpisodeTable, mode: str) -> Provenance:
    """Return what can be told of the provenance of a Parquet file that does not record it."""
    env = episodes.facts.get("env")
    return Provenance(
        mode=_pve_or_pvp(str(episodes.facts.get("mode", mode))),
        policies=dict(episodes.rows["policy", "policy_hash"].unique().iter_rows()),
        game=env if isinstance(env, dict) else None,
    )


def _are_of_one_evaluation(episodes: EpisodeTable, results: Results) -> bool:
    """Return whether a Parquet file and a JSON file agree on the policies, their totals and the tasks drawn."""
    # Lifespans alone would not do, since a yardstick lives as long whatever its task.
    lifespans = episodes.rows.group_by("policy").agg(pl.len(), pl.col("lifespan").cast(pl.Float64).sum())
    progress = episodes.scored.group_by("policy").agg(pl.col("progress").sum())
    totals = lifespans.join(progress, on="policy")
    if episodes.is_contest or set(totals["policy"]) != results.keys():
        return False

    for policy, *parquet_totals in totals.iter_rows():
        record = results[policy]
        total_progress = sum(values.sum() for key, values in record.items() if key.startswith(TASK_PREFIX))
        json_totals = [len(record[LENGTH_KEY]), record[LENGTH_KEY].sum(), total_progress]
        if not np.allclose(parquet_totals, json_totals, rtol=1e-9):
            return False
    return _drawn_tasks(results) == set(episodes.rows["task"].unique())


def _drawn_tasks(results: Results) -> set[str]:
    keys = {key for record in results.values() for key in record}
    return {key.removeprefix(TASK_PREFIX) for key in keys if key.startswith(TASK_PREFIX)}


def _pve_or_pvp(name: str) -> Literal["pve", "pvp"] | None:
    if "pvp" in name:
        return "pvp"
    if "pve" in name:
        return "pve"
    return None


def _warn_of_stray_file(parquet_path: Path, json_path: Path) -> None:
    log.warning("%s is not from the same evaluation as %s, and is passed over.", parquet_path, json_path.name)

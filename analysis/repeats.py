"""Finding a folder's result files, and reading each with its episodes where we have them."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from curriculum_generation.builtin import heldout
from evaluation.episode_files import Episodes, read_episodes
from evaluation.results import LENGTH, TASK_PREFIX, Results, episodes_path, read_results
from evaluation.scoring import UNSCORED, Weights, category_and_weight, weights_of
from nmmo_common.errors import UserError
from nmmo_common.files import require_folder

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Repeat:
    mode: str
    seed: int
    results: Results
    episodes: Episodes | None = None

    @property
    def weights(self) -> Weights:
        """Of every task that could have been drawn. A result file alone is taken to be on the held-out tasks."""
        if self.episodes:
            return self.episodes.weights
        keys = {key for record in self.results.values() for key in record if key.startswith(TASK_PREFIX)}
        drawn = {name: category_and_weight(name) for name in sorted(key.removeprefix(TASK_PREFIX) for key in keys)}
        return weights_of(list(heldout())) | drawn

    def weight_of(self, task: str) -> tuple[str, float]:
        return self.episodes.weights.get(task, UNSCORED) if self.episodes else category_and_weight(task)


def find_result_files(folder: Path, prefix: str) -> dict[tuple[str, int], Path]:
    """By mode and seed. The mode is the name without `eval_` and the seed, as in eval_pvp_1.json."""
    require_folder(folder)
    files: dict[tuple[str, int], Path] = {}
    for path in sorted(folder.glob("*.json")):
        if not path.name.startswith(prefix) or path.name.startswith("."):
            continue
        if not (parts := re.fullmatch(r"(?:eval_)?(.+)_(\d{1,18})", path.stem)):
            raise UserError(f"{path} should be named <prefix>_<seed>.json. Rename it, or move it away.")
        if (repeat := (parts[1], int(parts[2]))) in files:
            raise UserError(f"{path} and {files[repeat]} have the same mode and seed. Move one away.")
        files[repeat] = path
    return files


def _episodes_of(path: Path, results: Results) -> Episodes | None:
    if not (beside := episodes_path(path)).is_file():
        return None
    episodes = read_episodes(beside)
    ticks = dict(episodes.rows.group_by("policy").agg(pl.col("lifespan").cast(pl.Int64).sum()).iter_rows())
    if ticks != {policy: sum(record[LENGTH]) for policy, record in results.items()}:
        log.warning("%s is not from the same evaluation as %s, and is passed over.", beside, path.name)
        return None
    return episodes


def read_repeats(folder: Path, prefix: str) -> list[Repeat]:
    if not (files := find_result_files(folder, prefix)):
        raise UserError(
            f"{folder} has no result files named {prefix}*.json. Evaluate first, or give their prefix with -p."
        )
    repeats = []
    for (mode, seed), path in sorted(files.items()):
        results = read_results(path)
        repeats.append(Repeat(mode, seed, results, _episodes_of(path, results)))
    return repeats


def by_mode(repeats: list[Repeat]) -> dict[str, list[Repeat]]:
    return {mode: [r for r in repeats if r.mode == mode] for mode in dict.fromkeys(r.mode for r in repeats)}

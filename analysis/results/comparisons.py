"""From runs' result files to comparisons of their groups of seeds: by task score, or by win rate."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from analysis.figures.learning_curves import read_run
from analysis.results.groups import control_of, group_repeats, notes_on_game, unchecked, why_apart
from analysis.results.repeats import EvaluationRepeat, find_result_files, read_repeats
from analysis.results.study import Comparison
from analysis.statistics.wins import WinStandings
from evaluation.formats.provenance import abbreviate_names


class WinComparison(Comparison):
    """In a game that is played to win. Winning is the one task, and the win rate is the progress on it."""

    @property
    def weights(self) -> np.ndarray:
        return np.ones(1)

    def _progress(self, repeats: list[EvaluationRepeat]) -> dict[str, tuple[np.ndarray, int]]:
        board = WinStandings(replace(self.results, repeats=repeats)).leaderboard().drop_nulls("win_rate")
        # With no lives counted, the figures that rank tasks are left out.
        return {name: (np.array([rate]), 0) for name, rate in board["policy_name", "win_rate"].iter_rows()}

    def table(self) -> pl.DataFrame:
        rates = {f"win_rate{part}": f"score{part}" for part in ("", "_low", "_high")}
        return super().table().select("group", "mode", "seeds", **rates, steps="steps", minutes="minutes")

    def pairs(self) -> pl.DataFrame:
        leads = {f"win_rate_lead{part}": f"difference{part}" for part in ("", "_low", "_high")}
        return super().pairs().select("group", "against", "mode", **leads)

    def checkpoints(self) -> pl.DataFrame:
        return super().checkpoints().drop("score_unknown").rename({"score": "win_rate"})

    def warnings(self) -> list[str]:
        return [*why_apart(self.results), *notes_on_game(self.results), *self._on_left_out(), *self._on_seeds()]


def _is_current(repeat: EvaluationRepeat) -> bool:
    """Whether the files that played are still the run's. One that has been deleted since cannot be checked."""
    files = {repeat.path.with_name(f"{name}.pt"): known for name, known in repeat.provenance.policies.items() if known}
    return all(hashlib.sha256(path.read_bytes()).hexdigest() == files[path] for path in files if path.is_file())


def compare_runs(paths: Sequence[Path], prefix: str = "eval_") -> tuple[list[Comparison], list[str]]:
    """A comparison for each way in which the runs were evaluated in PvE, and warnings about their result files."""
    runs = {path: read_run(path) for path in paths}
    repeats = [repeat for path in paths if find_result_files(path, prefix) for repeat in read_repeats(path, prefix)]
    kept, passed_over = [], defaultdict(list)
    for repeat in repeats:
        if repeat.provenance.mode != "pve":
            passed_over["they are not from pve"].append(str(repeat.path))
        elif not _is_current(repeat):
            passed_over["their policy files have changed since"].append(str(repeat.path))
        else:  # every run has policy files of its own under the same names, which does not make the results unlike
            kept.append(replace(repeat, provenance=repeat.provenance.model_copy(update={"policies": {}})))
    groups = group_repeats(kept)
    comparisons = {group.name: (WinComparison if group.is_contest else Comparison)(group, runs) for group in groups}
    for group in groups:
        if control := control_of(group, groups):
            comparisons[group.name].control = comparisons[control.name]
    warnings = [
        f"These results are passed over, as {why}: {abbreviate_names(files)}." for why, files in passed_over.items()
    ]
    return list(comparisons.values()), warnings + unchecked(kept)

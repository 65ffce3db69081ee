"""The report: one self-contained HTML page about results and runs. This module decides which sections it has."""

import logging
import re
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path

from analysis.figures.style import save_figure
from analysis.render import html_markup as html
from analysis.render import report_sections as sections
from analysis.render.report_sections import NamedFigure, Part
from analysis.results.groups import find_control, group_repeats, notes_on_provenance
from analysis.results.repeats import EvaluationRepeat, find_result_files, read_repeats
from analysis.results.runs import read_runs
from analysis.results.study import compare_runs
from analysis.statistics.standings import Standings
from analysis.statistics.wins import WinStandings
from evaluation.run_folders import find_runs
from nmmo_common.errors import UserError
from nmmo_common.files import write_text

log = logging.getLogger(__name__)

_MAX_FIGURE_NAME = 120  # In characters. File systems limit a name's length.
_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<title>{title}</title><style>{style}</style></head><body><h1>{title}</h1>
{body}
</body></html>
"""
_STYLE = """
body { max-width: 1150px; margin: 2em auto; padding: 0 1em; font: 15px/1.5 system-ui, sans-serif; color: #1c1e21; }
h2 { margin-top: 2em; border-bottom: 1px solid #ccc; }
h1, h2, p { overflow-wrap: anywhere; }
img { max-width: 100%; }
.table { overflow-x: auto; }
.note { color: #555; }
.warning { color: #9a3412; }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { padding: 3px 9px; border-bottom: 1px solid #ddd; text-align: right; white-space: nowrap; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 3px 1em; font-size: 14px; color: #555; }
dt { font-weight: 600; }
dd { margin: 0; }
td.long, th.long { min-width: 11em; white-space: normal; overflow-wrap: anywhere; text-align: left; }
th:first-child, td:first-child, .name { text-align: left; }
"""


def write_report(folders: Sequence[Path], path: Path, prefix: str, formats: Sequence[str]) -> None:
    """Write the report about some folders, each of which holds result files, or is a run, or holds runs.

    Args:
        folders: What to report on.
        path: The page to write.
        prefix: How the names of the result files begin.
        formats: Suffixes such as "pdf". Each figure is also saved in each of them, in a folder beside the page.
    """
    parts = list(_report_parts(folders, prefix))
    title = ", ".join(folder.resolve().name for folder in folders)
    body = "\n".join(html.image(part.name, part.figure) if isinstance(part, NamedFigure) else part for part in parts)
    write_text(path, _PAGE.format(title=escape(title), style=_STYLE, body=body))
    log.info("Wrote %s.", path)

    if formats:
        figures = [part for part in parts if isinstance(part, NamedFigure)]
        _save_figures(figures, path.with_name(f"{path.stem}_figures"), formats)


def _save_figures(figures: list[NamedFigure], folder: Path, formats: Sequence[str]) -> None:
    folder.mkdir(exist_ok=True)
    for name, figure in figures:
        words = re.findall(r"[A-Za-z0-9]+", name)
        stem = "_".join(words)[-_MAX_FIGURE_NAME:]
        for suffix in formats:
            save_figure(figure, folder / f"{stem}.{suffix}")
    log.info("The figures are in %s.", folder)


def _report_parts(folders: Sequence[Path], prefix: str) -> Iterator[Part]:
    """Yield the whole report: each folder's own results, the comparison of all runs, their curves and histories."""
    all_repeats = []
    runs_by_real_path: dict[Path, Path] = {}  # A run counts once, however many of the folders lead to it.
    for folder in folders:
        has_results = bool(find_result_files(folder, prefix))
        runs = find_runs(folder)
        if not has_results and not runs:
            raise UserError(f"{folder} has neither result files ({prefix}*.json) nor runs. Evaluate or train first.")
        runs_by_real_path |= {run.resolve(): run for run in runs}
        if has_results:
            repeats = read_repeats(folder, prefix)
            all_repeats += repeats
            yield from _result_sections(repeats, title_prefix=f"{folder} " if len(folders) > 1 else "")
    for sentence in notes_on_provenance(all_repeats):
        yield html.warning(sentence)

    all_runs = list(runs_by_real_path.values())
    if not all_runs:
        return
    is_one_run = all_runs == [folders[0]]  # Its results are shown above, and there is nothing to compare it with.
    if not is_one_run:
        yield from _comparison_sections(all_runs, prefix)
    curves = read_runs(all_runs)
    yield from sections.learning_curves_section(curves)
    yield from sections.histories_section(curves)


def _result_sections(repeats: list[EvaluationRepeat], title_prefix: str) -> Iterator[Part]:
    """Yield a section for each group of one folder's results. A control is shown in the section that it belongs to."""
    groups = group_repeats(repeats)
    controls = [find_control(group, groups) for group in groups]
    for group, control in zip(groups, controls, strict=True):
        if any(group is other for other in controls):
            continue
        title = title_prefix + group.name
        if group.is_contest:
            yield from sections.win_rates_section(WinStandings(group), title)
        else:
            yield from sections.task_scores_section(Standings(group), title, Standings(control) if control else None)


def _comparison_sections(runs: list[Path], prefix: str) -> Iterator[Part]:
    """Yield a section for each way in which the runs were evaluated, except for the controls."""
    comparisons, warnings = compare_runs(runs, prefix)
    controls = [comparison.control for comparison in comparisons]
    for comparison in comparisons:
        if comparison not in controls:
            yield from sections.seed_groups_section(comparison)
    for sentence in warnings:
        yield html.warning(sentence)

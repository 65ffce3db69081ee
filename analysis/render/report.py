"""The report: one self-contained HTML page about results and runs. This module decides which sections it has."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from analysis.figures.learning_curves import group_into_lines
from analysis.figures.style import Shades
from analysis.render import html_markup as html
from analysis.render import report_sections as sections
from analysis.render.figure_files import NamedFigure, save_figures
from analysis.render.report_sections import Folded, Opening, Part
from analysis.results.comparisons import Comparison
from analysis.results.groups import find_control, group_repeats, notes_on_provenance
from analysis.results.repeats import EvaluationRepeat, find_result_files, read_repeats
from analysis.results.runs import RunCurves, read_runs
from analysis.results.study import compare_runs
from analysis.statistics.standings import Standings
from analysis.statistics.wins import WinStandings
from analysis.wording import findings
from evaluation.run_folders import find_runs
from nmmo_common.errors import UserError
from nmmo_common.files import write_text
from nmmo_sim.colours import colours_of

log = logging.getLogger(__name__)


def write_report(folders: Sequence[Path], path: Path, prefix: str, formats: Sequence[str]) -> None:
    """Write the report about some folders, each of which holds result files, or is a run, or holds runs.

    Args:
        folders: What to report on.
        path: The page to write.
        prefix: How the names of the result files begin.
        formats: Suffixes such as "pdf". Each figure is also saved in each of them, in a folder beside the page.
    """
    repeats_by_folder, runs = _read_folders(folders, prefix)
    parts = list(_result_sections(repeats_by_folder, names_folders=len(folders) > 1))
    if runs:
        is_one_run = [run.path for run in runs] == [folders[0]]  # There is nothing to compare it with.
        parts += _run_sections(runs, prefix, with_comparisons=not is_one_run)

    title = ", ".join(folder.resolve().name for folder in folders)
    write_text(path, html.page(title, [*_findings(parts, runs), *map(_as_html, range(len(parts)), parts)]))
    log.info("Wrote %s.", path)

    unfolded = [part.figure if isinstance(part, Folded) else part for part in parts]
    figures = [part for part in unfolded if isinstance(part, NamedFigure)]
    save_figures(figures, path.with_name(f"{path.stem}_figures"), formats)


def _read_folders(folders: Sequence[Path], prefix: str) -> tuple[dict[Path, list[EvaluationRepeat]], list[RunCurves]]:
    """Return the results of each folder that has its own, and all the runs."""
    repeats_by_folder = {}
    runs_by_real_path: dict[Path, Path] = {}  # A run counts once, however many of the folders lead to it.
    for folder in folders:
        has_results = bool(find_result_files(folder, prefix))
        runs = find_runs(folder)
        if not has_results and not runs:
            raise UserError(f"{folder} has neither result files ({prefix}*.json) nor runs. Evaluate or train first.")
        runs_by_real_path |= {run.resolve(): run for run in runs}
        if has_results:
            repeats_by_folder[folder] = read_repeats(folder, prefix)
    return repeats_by_folder, read_runs(list(runs_by_real_path.values()))


def _findings(parts: Sequence[Part], runs: Sequence[RunCurves]) -> list[str]:
    """Return the top of the page: the finding of each section about results."""
    openings = {index: part for index, part in enumerate(parts) if isinstance(part, Opening)}
    if not openings:
        return [html.finding(findings.about_unscored_runs(runs), title="", anchor="")]

    titles = [opening.title for opening in openings.values()]
    pieces = []
    for index, (title, mode, finding) in openings.items():
        distinct_title = title if titles.count(title) == 1 else f"{title} [{mode}]"
        pieces.append(html.finding(finding, distinct_title, _anchor(index)))
    return pieces


def _anchor(index: int) -> str:
    return f"section-{index}"


def _as_html(index: int, part: Part) -> str:
    match part:
        case Opening(title, mode, _):
            return html.heading(title, mode, _anchor(index))
        case NamedFigure():
            return html.figure(*part)
        case Folded(summary, figure):
            return html.folded(summary, html.figure(*figure))
    return part


def _shades_of(names: Iterable[str]) -> Shades:
    return {name: colour.on_paper for name, colour in colours_of(names).items()}


def _result_sections(repeats_by_folder: Mapping[Path, list[EvaluationRepeat]], names_folders: bool) -> Iterator[Part]:
    """Yield a section for each group of each folder's results. A control is shown in the section that it belongs to."""
    all_repeats = [repeat for repeats in repeats_by_folder.values() for repeat in repeats]
    shades = _shades_of(policy for repeat in all_repeats for policy in repeat.results)
    for folder, repeats in repeats_by_folder.items():
        name = str(folder) if names_folders else ""
        groups = group_repeats(repeats)
        controls = [find_control(group, groups) for group in groups]
        for group, control in zip(groups, controls, strict=True):
            if any(group is other for other in controls):
                continue
            if group.is_contest:
                yield from sections.win_rates_section(WinStandings(group), name, shades)
            else:
                control_standings = Standings(control) if control else None
                yield from sections.task_scores_section(Standings(group), control_standings, name, shades)
    yield html.warnings(notes_on_provenance(all_repeats))


def _run_sections(runs: list[RunCurves], prefix: str, with_comparisons: bool) -> Iterator[Part]:
    """Yield a section for each way in which the runs were evaluated, and then their curves and their histories."""
    comparisons, warnings = compare_runs([run.path for run in runs], prefix) if with_comparisons else ([], [])
    controls = [comparison.control for comparison in comparisons]
    comparisons = [comparison for comparison in comparisons if comparison not in controls]
    lines = group_into_lines(runs)
    variant_of_line = _variants_of_lines(lines, comparisons)
    group_names = [group.name for comparison in comparisons for group in comparison.groups]
    shades = _shades_of([*group_names, *variant_of_line.values()])

    for comparison in comparisons:
        if comparison.groups:
            yield from sections.seed_groups_section(comparison, shades)
        else:
            yield html.warnings(comparison.warnings())
    yield html.warnings(warnings)
    yield from sections.learning_curves_section(lines, {line: shades[name] for line, name in variant_of_line.items()})
    yield from sections.histories_section(runs)


def _variants_of_lines(lines: Mapping[str, list[RunCurves]], comparisons: Sequence[Comparison]) -> dict[str, str]:
    """Return the name by which each learning curve is coloured: that of its runs' group, or else its own.

    If a group's runs lie on several lines, only the first has the group's colour, so that the lines can be told apart.
    """
    group_of_run: dict[Path, str] = {}
    for group in (group for comparison in comparisons for group in comparison.groups):
        for run in group.runs:
            group_of_run.setdefault(run.curves.path, group.name)

    variants: dict[str, str] = {}
    for line, runs in lines.items():
        groups = [group_of_run[run.path] for run in runs if run.path in group_of_run]
        variants[line] = next((group for group in groups if group not in variants.values()), line)
    return variants

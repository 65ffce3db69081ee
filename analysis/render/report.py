"""One self-contained HTML page about results and runs."""

import base64
import io
import logging
import re
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from analysis.figures import result_figures, study_figures
from analysis.figures.learning_curves import group_runs, learning_curves, read_run
from analysis.figures.style import save_figure, styled
from analysis.render.html_markup import Part, table, tag, terms
from analysis.render.text_tables import SURE, TextTable
from analysis.results.comparisons import compare_runs
from analysis.results.groups import control_of, group_repeats, unchecked
from analysis.results.repeats import EvaluationRepeat, find_result_files, read_repeats
from analysis.results.study import Comparison
from analysis.statistics.lost_points import MOST_ROWS, lost_points
from analysis.statistics.standings import Standings
from analysis.statistics.wins import WinStandings
from analysis.tables.study_summary import INTERVALS_NOTE, comparisons_text, groups_text
from analysis.tables.summary import leaderboard_note, leaderboard_text, pairs_text, with_interval
from analysis.tables.win_tables import WIN_TERMS, win_pairs_text, wins_note, wins_text
from evaluation.run_folders import find_runs
from nmmo_common.errors import UserError
from nmmo_common.files import write_text

log = logging.getLogger(__name__)

_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<title>{title}</title><style>
body {{ max-width: 1150px; margin: 2em auto; padding: 0 1em; font: 15px/1.5 system-ui, sans-serif; color: #1c1e21; }}
h2 {{ margin-top: 2em; border-bottom: 1px solid #ccc; }} h1, h2, p {{ overflow-wrap: anywhere; }}
img {{ max-width: 100%; }} .table {{ overflow-x: auto; }} .note {{ color: #555; }} .warning {{ color: #9a3412; }}
table {{ border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }}
th, td {{ padding: 3px 9px; border-bottom: 1px solid #ddd; text-align: right; white-space: nowrap; }}
dl {{ display: grid; grid-template-columns: max-content 1fr; gap: 3px 1em; font-size: 14px; color: #555; }}
dt {{ font-weight: 600; }} dd {{ margin: 0; }}
td.long, th.long {{ min-width: 11em; white-space: normal; overflow-wrap: anywhere; text-align: left; }}
th:first-child, td:first-child {{ text-align: left; }}
</style></head><body><h1>{title}</h1>
{body}
</body></html>
"""
_LEADERBOARD_TERMS = {
    "score": "Mean progress on each task, times the task's weight, summed. Rows are in order of the share of their "
    "sampled points that they won. Only the head-to-head table says whether that order is sure.",
    "on unseen tasks": "The score on the tasks that are not in the built-in training set, scaled to 100.",
    "IQM": "Interquartile mean: the mean progress, in percent, on the middle half of the tasks, without the policy's "
    "best and worst quarter.",
    "rating": "A skill rating (Plackett-Luce) from the order of the policies in each round, ± its standard deviation. "
    "It starts at 25, and compares only within this table.",
    "lifespan": "Mean ticks lived.",
    "-": "The data do not support this figure.",
}
_PAIR_TERMS = {
    "round": "An episode, or a whole seed if the results have no Parquet file.",
    "share won": "Of the rounds, those in which it scored more on the tasks that it drew there. A tie counts half.",
    "confidence": "That its true score is the higher. One pair of equal policies in 100 reaches 99%. "
    f"Under {SURE:.0%}, the pair is too close to call.",
    "-": "There is only one round, or the unknown points could reverse the order.",
}
_WRONG_TASKS = (
    "The score when each agent is shown another task's vector, and is still scored on its own task. A policy that "
    "scores as much in this way makes no use of its task."
)
_GROUP_TERMS = {
    "group": "Runs whose settings differ only in the seed. Each counts with its last policy file.",
    "score": "The mean over the runs of the weighted score: each task's mean progress times its weight, summed. "
    '"+ 5.6?" means that up to 5.6 more points are unknown, for tasks that a run never drew.',
    "IQM": "Interquartile mean: the mean progress, in percent, on the middle half of all pairs of a run and a task. "
    "Every task counts the same.",
    "with wrong tasks": f"{_WRONG_TASKS} The drop is the points that a run loses by it.",
    "lead in score": "The difference of the two scores. If its interval includes 0, the seeds do not show which is "
    "better.",
    "probability of improvement": "The chance that a run of the first group makes more progress than a run of the "
    "second, on a task picked at random. A tie counts half, so 0.5 means no difference. It says nothing of how much.",
    "-": "The data do not support this figure.",
}
_GROUP_WIN_TERMS = {
    "group": _GROUP_TERMS["group"],
    "win rate": "The mean over the runs of the share of episodes won. The run's policy and the yardstick each hold "
    "half of the teams, and an undecided episode counts as not won.",
    "lead in win rate": "The difference of the two. If its interval includes 0, the seeds do not show which is better.",
}
_LOST_TERMS = {
    "worth": "The task's weight: the points that full progress on it gives. The next columns are the points lost.",
    "impossible on": "Maps on which no path leads to the tile that the task asks for, and the share of the task's "
    "lives that were played there. No policy can win that share of its points. Other obstacles are not looked for.",
    "-": "The task was never drawn, so the loss is unknown.",
}


@styled
def _image(name: str, figure: Figure) -> str:
    figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
    return f'<img alt="{escape(name)}" src="data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}">'


def _what_was_played(repeats: list[EvaluationRepeat]) -> str:
    facts = [f"Evaluation seeds {', '.join(dict.fromkeys(str(repeat.seed) for repeat in repeats))}"]
    of_mix = " of the whole mix" * ("played" in (repeats[-1].provenance.game or {}))
    names = {"tasks": "tasks", "episodes": f"episodes in a seed{of_mix}", "engine": "engine", "nmmo_lab": "nmmo-lab"}
    for key, name in names.items():
        if values := dict.fromkeys(str(repeat.facts[key]) for repeat in repeats if key in repeat.facts):
            facts.append(f"{name} {', '.join(values)}")
    if game := next(filter(None, (repeat.provenance.game for repeat in repeats)), None):
        facts.append("game: " + ", ".join(f"{key} {value}" for key, value in game.items() if value not in (None, {})))
    return "; ".join(facts) + "."


def _beside_control(standings: Standings, control: Standings) -> TextTable:
    true, wrong = ({row["policy_name"]: row for row in own.leaderboard().to_dicts()} for own in (standings, control))
    return ["policy", "score", "with wrong tasks"], [
        [name, *(with_interval(rows[name], "score") if name in rows else "-" for rows in (true, wrong))]
        for name in true | wrong
    ]


def _lost(standings: Standings, progress: dict[str, np.ndarray], repeats: list[EvaluationRepeat]) -> Iterator[Part]:
    yield tag("h3", "Points lost on each task") + terms(_LOST_TERMS)
    if any(repeat.impossible is None for repeat in repeats):
        yield tag("p", "Some of these results do not record which tasks their maps make impossible.", "note")
    if len(standings.tasks) > MOST_ROWS:
        yield tag("p", f"These are the {MOST_ROWS} greatest losses, of {len(standings.tasks)} tasks.", "note")
    yield table(lost_points(standings.tasks, standings.weights, progress, repeats))


def _comparison(comparison: Comparison) -> Iterator[Part]:
    title, groups = f"groups {comparison.mode}", comparison.groups
    yield tag("h2", f"Groups of seeds: {comparison.mode}")
    yield tag("p", _what_was_played(comparison.results.repeats), "note")
    yield from (tag("p", warning, "warning") for warning in comparison.warnings())
    if not groups:
        return
    yield table(groups_text(scores := comparison.table())) + tag("p", INTERVALS_NOTE, "note")
    if len(groups) > 1:
        yield table(comparisons_text(comparison.pairs()))
    is_contest = comparison.results.is_contest
    measure, meanings = ("win rate", _GROUP_WIN_TERMS) if is_contest else ("score", _GROUP_TERMS)
    yield terms({term: text for term, text in meanings.items() if comparison.control or term != "with wrong tasks"})
    yield tag("p", "A dot is one run, and a bar is a 95% interval over training seeds.", "note")
    yield f"{title} scores", study_figures.aggregates(groups, scores)
    bands = "A band is the 95% interval over training seeds at each point."
    if any(group.can_rank_tasks for group in groups):
        yield tag("h3", "Performance profiles")
        note = "For each level of progress, the share of all pairs of a run and a task that are above it."
        yield tag("p", f"{note} Higher is better. {bands}", "note")
        yield f"{title} profiles", study_figures.performance_profiles(groups)
    yield tag("h3", f"{measure.capitalize()} against steps and time")
    if any(len(run.steps) > 1 for group in groups for run in group.runs):
        note = "A thin line is one run, and a thick one the mean of a group, where all of its runs were scored."
        yield tag("p", f"{note} {bands} Times compare only if the runs had the same share of a machine.", "note")
        yield f"{title} {measure} by steps", study_figures.score_curves(groups, by_time=False, measure=measure)
        yield f"{title} {measure} by time", study_figures.score_curves(groups, by_time=True, measure=measure)
    else:
        yield tag("p", "These need several policy files of each run: evaluate with --checkpoints 5.", "note")
    if not is_contest:
        progress = {group.name: group.progress.mean(axis=0) for group in groups}
        yield from _lost(comparison.standings, progress, comparison.results.repeats)


def _heading(standings: Standings | WinStandings, title: str) -> Iterator[Part]:
    yield tag("h2", title)
    yield tag("p", _what_was_played(standings.repeats), "note")
    yield from (tag("p", warning, "warning") for warning in standings.warnings())


def _deaths(standings: Standings | WinStandings, title: str) -> Iterator[Part]:
    yield tag("h3", "Causes of death")
    if standings.has_episodes:
        yield f"{title} causes of death", result_figures.causes_of_death(standings)
    else:
        yield tag("p", "These need the Parquet file that `nmmo-lab evaluate` writes beside each result file.", "note")


def _wins(standings: WinStandings, title: str) -> Iterator[Part]:
    board, pairs = standings.leaderboard(), standings.head_to_head()
    yield from _heading(standings, title)
    headings, _ = text = wins_text(board)
    yield tag("h3", "Leaderboard") + table(text) + tag("p", wins_note(board), "note")
    yield terms({term: meaning for term, meaning in WIN_TERMS.items() if term.partition(",")[0] in headings})
    if standings.has_episodes:
        yield f"{title} win rates", result_figures.win_rates(board)
        if len(pairs):
            meanings = terms({"confidence": _PAIR_TERMS["confidence"].replace("score", "win rate")})
            yield f"<details><summary>Head to head</summary>{table(win_pairs_text(pairs))}{meanings}</details>"
        # No survival curve: a win ends the episode, which it would show as everyone's death.
        yield from _deaths(standings, title)


def _results(standings: Standings, title: str, control: Standings | None) -> Iterator[Part]:
    board, pairs = standings.leaderboard(), standings.head_to_head()
    yield from _heading(standings, title)
    yield tag("h3", "Leaderboard") + table(leaderboard_text(board)) + tag("p", leaderboard_note(board), "note")
    yield terms(_LEADERBOARD_TERMS)
    yield f"{title} leaderboard", result_figures.leaderboard(board)
    if control:
        yield tag("h3", "With wrong tasks") + table(_beside_control(standings, control))
        yield terms({"with wrong tasks": _WRONG_TASKS})
    if len(pairs):
        yield f"<details><summary>Head to head</summary>{table(pairs_text(pairs))}{terms(_PAIR_TERMS)}</details>"
    yield tag("h3", "Categories")
    yield tag("p", "Lines are 95% intervals. Hatching is what tasks that were never drawn could add.", "note")
    yield f"{title} categories", result_figures.categories(standings.by_category(), standings.policies)
    yield tag("h3", "Survival")
    yield f"{title} survival", result_figures.survival(standings)
    yield from _deaths(standings, title)
    yield tag("h3", "Tasks")
    yield tag("p", 'Mean progress in percent. A grey cell with "-" was never drawn: it is unknown, not 0.', "note")
    yield f"{title} tasks", result_figures.heat_map(standings)
    samples = {policy: standings.samples[policy] for policy in standings.policies}
    progress = {policy: np.where(sample.sampled, sample.means, np.nan) for policy, sample in samples.items()}
    yield from _lost(standings, progress, standings.repeats)


def _runs(paths: list[Path]) -> Iterator[Part]:
    groups = group_runs([read_run(path) for path in paths])
    yield tag("h2", "Learning curves")
    note = "Runs that differ only in their seed share a line: their mean, with their range shaded."
    yield tag("p", f"{note} Where one of them has ended, the others go on as thin lines.", "note")
    yield "learning curves", learning_curves(groups)
    rows = [
        [run.path.name, name, f"{run.steps:,}", f"{run.seconds / 60:.1f}"]
        for name, runs in groups.items()
        for run in runs
    ]
    yield table((["run", "line", "steps", "minutes"], rows))


def _parts(folders: Sequence[Path], prefix: str) -> Iterator[Part]:
    runs, all_repeats = [], []
    for folder in folders:
        has_results, own_runs = bool(find_result_files(folder, prefix)), find_runs(folder)
        if not has_results and not own_runs:
            raise UserError(f"{folder} has neither result files ({prefix}*.json) nor runs. Evaluate or train first.")
        runs += own_runs
        all_repeats += (repeats := read_repeats(folder, prefix) if has_results else [])
        groups = group_repeats(repeats)
        controls = {group.name: control for group in groups if (control := control_of(group, groups))}
        for group in groups:
            if all(group is not control for control in controls.values()):
                title = f"{folder} {group.name}" if len(folders) > 1 else group.name
                if group.is_contest:
                    yield from _wins(WinStandings(group), title)
                else:
                    control = controls.get(group.name)
                    yield from _results(Standings(group), title, Standings(control) if control else None)
    yield from (tag("p", sentence, "warning") for sentence in unchecked(all_repeats))
    runs = list({run.resolve(): run for run in runs}.values())
    if runs and runs != list(folders[:1]):  # one run, given by itself, has its own results above
        comparisons, warnings = compare_runs(runs, prefix)
        for comparison in comparisons:
            if all(comparison is not other.control for other in comparisons):
                yield from _comparison(comparison)
        yield from (tag("p", warning, "warning") for warning in warnings)
    if runs:
        yield from _runs(runs)


def write_report(folders: Sequence[Path], path: Path, prefix: str, formats: Sequence[str]) -> None:
    parts = list(_parts(folders, prefix))
    body = "\n".join(part if isinstance(part, str) else _image(*part) for part in parts)
    write_text(path, _PAGE.format(title=escape(", ".join(folder.resolve().name for folder in folders)), body=body))
    log.info("Wrote %s.", path)
    if formats:
        (folder := path.with_name(f"{path.stem}_figures")).mkdir(exist_ok=True)
        for name, figure in (part for part in parts if not isinstance(part, str)):
            for suffix in formats:
                save_figure(figure, folder / f"{'_'.join(re.findall(r'[A-Za-z0-9]+', name))[-120:]}.{suffix}")
        log.info("The figures are in %s.", folder)

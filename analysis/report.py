"""One self-contained HTML page about results and runs."""

import base64
import io
import logging
import re
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path

from matplotlib.figure import Figure

from analysis import result_figures
from analysis.drawing import save_figure, styled
from analysis.groups import group_repeats, unchecked
from analysis.learning_curves import find_runs, group_runs, learning_curves, read_run
from analysis.repeats import Repeat, find_result_files, read_repeats
from analysis.standings import Standings
from analysis.summary import SURE, TextTable, leaderboard_note, leaderboard_text, pairs_text
from nmmo_common.errors import UserError
from nmmo_common.files import write_text

log = logging.getLogger(__name__)

Part = str | tuple[str, Figure]  # HTML, or a figure with its name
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
td.long {{ min-width: 11em; white-space: normal; overflow-wrap: anywhere; text-align: left; }}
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


def _terms(terms: dict[str, str]) -> str:
    return f"<dl>{''.join(_tag('dt', term) + _tag('dd', meaning) for term, meaning in terms.items())}</dl>"


def _tag(name: str, text: str, kind: str = "") -> str:
    return f"<{name}{f' class={kind}' * bool(kind)}>{escape(text)}</{name}>"


def _table(content: TextTable) -> str:
    headings, rows = content
    lines = [
        "".join(_tag(cell, text, "long" * (len(text) > 32)) for text in row)
        for cell, row in [("th", headings), *(("td", row) for row in rows)]
    ]
    return f"<div class=table><table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table></div>"


@styled
def _image(name: str, figure: Figure) -> str:
    figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
    return f'<img alt="{escape(name)}" src="data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}">'


def _what_was_played(repeats: list[Repeat]) -> str:
    facts = [f"Seeds {', '.join(str(repeat.seed) for repeat in repeats)}"]
    names = {"tasks": "tasks", "episodes": "episodes in a seed", "engine": "engine", "nmmo_lab": "nmmo-lab"}
    for key, name in names.items():
        if values := dict.fromkeys(str(repeat.facts[key]) for repeat in repeats if key in repeat.facts):
            facts.append(f"{name} {', '.join(values)}")
    if game := next(filter(None, (repeat.provenance.game for repeat in repeats)), None):
        facts.append("game: " + ", ".join(f"{key} {value}" for key, value in game.items() if value is not None))
    return "; ".join(facts) + "."


def _results(standings: Standings, title: str) -> Iterator[Part]:
    board, pairs = standings.leaderboard(), standings.head_to_head()
    yield _tag("h2", title)
    yield _tag("p", _what_was_played(standings.repeats), "note")
    yield from (_tag("p", warning, "warning") for warning in standings.warnings())
    yield _tag("h3", "Leaderboard") + _table(leaderboard_text(board)) + _tag("p", leaderboard_note(board), "note")
    yield _terms(_LEADERBOARD_TERMS)
    yield f"{title} leaderboard", result_figures.leaderboard(board)
    if len(pairs):
        yield f"<details><summary>Head to head</summary>{_table(pairs_text(pairs))}{_terms(_PAIR_TERMS)}</details>"
    yield _tag("h3", "Categories")
    yield _tag("p", "Lines are 95% intervals. Hatching is what tasks that were never drawn could add.", "note")
    yield f"{title} categories", result_figures.categories(standings.by_category(), standings.policies)
    yield _tag("h3", "Survival")
    yield f"{title} survival", result_figures.survival(standings)
    yield _tag("h3", "Causes of death")
    if standings.has_episodes:
        yield f"{title} causes of death", result_figures.causes_of_death(standings)
    else:
        yield _tag("p", "These need the Parquet file that `nmmo-lab evaluate` writes beside each result file.", "note")
    yield _tag("h3", "Tasks")
    yield _tag("p", 'Mean progress in percent. A grey cell with "-" was never drawn: it is unknown, not 0.', "note")
    yield f"{title} tasks", result_figures.heat_map(standings)


def _runs(paths: list[Path]) -> Iterator[Part]:
    groups = group_runs([read_run(path) for path in paths])
    yield _tag("h2", "Learning curves")
    note = "Runs that differ only in their seed share a line: their mean, with their range shaded."
    yield _tag("p", f"{note} Where one of them has ended, the others go on as thin lines.", "note")
    yield "learning curves", learning_curves(groups)
    rows = [
        [run.path.name, name, f"{run.steps:,}", f"{run.seconds / 60:.1f}"]
        for name, runs in groups.items()
        for run in runs
    ]
    yield _table((["run", "line", "steps", "minutes"], rows))


def _parts(folders: Sequence[Path], prefix: str) -> Iterator[Part]:
    runs, all_repeats = [], []
    for folder in folders:
        has_results, own_runs = bool(find_result_files(folder, prefix)), find_runs(folder)
        if not has_results and not own_runs:
            raise UserError(f"{folder} has neither result files ({prefix}*.json) nor runs. Evaluate or train first.")
        runs += own_runs
        all_repeats += (repeats := read_repeats(folder, prefix) if has_results else [])
        for group in group_repeats(repeats):
            yield from _results(Standings(group), f"{folder} {group.name}" if len(folders) > 1 else group.name)
    yield from (_tag("p", sentence, "warning") for sentence in unchecked(all_repeats))
    if runs:
        yield from _runs(list(dict.fromkeys(runs)))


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

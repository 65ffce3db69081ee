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
from analysis.learning_curves import find_runs, group_runs, learning_curves, read_run
from analysis.repeats import by_mode, find_result_files, read_repeats
from analysis.standings import Standings
from analysis.summary import TextTable, leaderboard_note, leaderboard_text, pairs_text
from nmmo_common.errors import UserError
from nmmo_common.files import write_text

log = logging.getLogger(__name__)

Part = str | tuple[str, Figure]  # HTML, or a figure with its name
_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<title>{title}</title><style>
body {{ max-width: 1000px; margin: 2em auto; padding: 0 1em; font: 15px/1.5 system-ui, sans-serif; color: #1c1e21; }}
h2 {{ margin-top: 2em; border-bottom: 1px solid #ccc; }} h1, h2, p {{ overflow-wrap: anywhere; }}
img {{ max-width: 100%; }} .table {{ overflow-x: auto; }} .note {{ color: #555; }} .warning {{ color: #9a3412; }}
table {{ border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }}
th, td {{ padding: 3px 9px; border-bottom: 1px solid #ddd; text-align: right; white-space: nowrap; }}
th:first-child, td:first-child {{ text-align: left; }}
</style></head><body><h1>{title}</h1>
{body}
</body></html>
"""


def _tag(name: str, text: str, kind: str = "") -> str:
    return f"<{name}{f' class={kind}' * bool(kind)}>{escape(text)}</{name}>"


def _table(content: TextTable) -> str:
    headings, rows = content
    lines = [
        "".join(_tag(cell, text) for text in row) for cell, row in [("th", headings), *(("td", row) for row in rows)]
    ]
    return f"<div class=table><table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table></div>"


@styled
def _image(name: str, figure: Figure) -> str:
    figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
    return f'<img alt="{escape(name)}" src="data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}">'


def _results(standings: Standings, title: str) -> Iterator[Part]:
    board, pairs = standings.leaderboard(), standings.head_to_head()
    yield _tag("h2", title)
    if played := standings.repeats[0].episodes:
        facts = ", ".join(f"{key} {played.facts.get(key)}" for key in ("tasks", "episodes", "engine", "nmmo_lab"))
        yield _tag("p", f"Seeds {', '.join(str(repeat.seed) for repeat in standings.repeats)}; {facts}.", "note")
    yield from (_tag("p", warning, "warning") for warning in standings.warnings())
    yield _tag("h3", "Leaderboard") + _table(leaderboard_text(board)) + _tag("p", leaderboard_note(board), "note")
    yield f"{title} leaderboard", result_figures.leaderboard(board)
    if len(pairs):
        yield f"<details><summary>Head to head</summary>{_table(pairs_text(pairs))}</details>"
    yield _tag("h3", "Categories")
    yield f"{title} categories", result_figures.categories(standings.by_category(), standings.policies)
    yield _tag("h3", "Survival")
    yield f"{title} survival", result_figures.survival(standings)
    yield _tag("h3", "Causes of death")
    if standings.has_episodes:
        yield f"{title} causes of death", result_figures.causes_of_death(standings)
    else:
        yield _tag("p", "These need the Parquet file that `nmmo-lab evaluate` writes beside each result file.", "note")
    yield _tag("h3", "Tasks")
    yield f"{title} tasks", result_figures.heat_map(standings)


def _runs(paths: list[Path]) -> Iterator[Part]:
    groups = group_runs([read_run(path) for path in paths])
    yield _tag("h2", "Learning curves")
    yield _tag("p", "Runs that differ only in their seed share a line: their mean, with their range shaded.", "note")
    yield "learning curves", learning_curves(groups)
    rows = [
        [run.path.name, name, f"{run.steps:,}", f"{run.seconds / 60:.1f}"]
        for name, runs in groups.items()
        for run in runs
    ]
    yield _table((["run", "line", "steps", "minutes"], rows))


def _parts(folders: Sequence[Path], prefix: str) -> Iterator[Part]:
    runs = []
    for folder in folders:
        has_results, own_runs = bool(find_result_files(folder, prefix)), find_runs(folder)
        if not has_results and not own_runs:
            raise UserError(f"{folder} has neither result files ({prefix}*.json) nor runs. Evaluate or train first.")
        runs += own_runs
        for mode, repeats in by_mode(read_repeats(folder, prefix)).items() if has_results else ():
            yield from _results(Standings(repeats), f"{folder} {mode}" if len(folders) > 1 else mode)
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

"""Every kind of table, and a study's figures, as pdfLaTeX sets them in a paper."""

import random
import re
import shutil
import string
import subprocess
from pathlib import Path

import pytest

from analysis.render import html_markup
from analysis.render.latex import MAX_WIDTH, as_latex
from analysis.tables.table import Cell, Column, Table, text_column
from tests.support.results import around, write_match, write_run
from tests.support.wins import write_wins

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdfLaTeX is not installed")]

NAMES = [
    "swift_on_the_balanced_curriculum_lr0.001_with_entropy_bonus_and_self_play",
    "γ=0.99, λ≥0.9 模型 café",  # noqa: RUF001
    '[a_b] & 5% \\input{x} #1 ~^ <|> $ * -- !` "WWWWMMMM"',
]
# Each tabular is set in a box first, whose width goes to the log.
PAPER = r"""\documentclass[10pt]{article}
\setlength{\textwidth}{%s}
\usepackage{booktabs,graphicx}
\newsavebox{\measured}
\AddToHook{env/tabular/before}{\begin{lrbox}{\measured}}
\AddToHook{env/tabular/after}{\end{lrbox}\typeout{tabular of \the\wd\measured}\usebox{\measured}}
\begin{document}
%s
\end{document}
"""


def widths_in_paper(tables, figures=(), text_width="5.5in"):
    """Compile a paper in which nothing may stick out or lack a glyph, and return its tables' widths in points."""
    floats = [rf"\begin{{table}}\caption{{A table.}}\input{{{path}}}\end{{table}}" for path in tables]
    floats += [rf"\begin{{figure}}\includegraphics{{{path}}}\caption{{A figure.}}\end{{figure}}" for path in figures]
    Path("paper.tex").write_text(PAPER % (text_width, "\n\\clearpage\n".join(floats)))
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    assert result.returncode == 0, result.stdout[-2000:]

    log = Path("paper.log").read_text(errors="replace")
    assert not re.findall(r"Overfull \\hbox.*|Missing character.*", log)
    widths = [float(width) for width in re.findall(r"tabular of ([\d.]+)pt", log)]
    assert len(widths) == len(tables)
    return widths


def write_study(gammas):
    for index, gamma in enumerate(gammas):
        for seed in range(3):
            progress = 0.2 * index + seed / 10 + 0.1
            write_run(f"runs/{index}-{seed}", seed, progress, gamma=gamma)
            write_run(f"runs/{index}-{seed}", seed, progress * (0.5 + seed / 9), gamma=gamma, wrong_tasks=True)


def test_every_kind_of_table_fits_as_it_is(succeeds, monkeypatch):
    write_study([0.9, *NAMES[:2]])
    for folder in Path("runs").iterdir():
        wins = sum(map(int, folder.name.split("-")))
        write_wins([[0]] * wins + [[1]] * (5 - wins), ["model_000004"], [0], folder, mode="pve", num_teams=2)
    for mode in ("pve", "pvp"):
        write_match(dict.fromkeys(NAMES, around(0.5)), mode=mode, never=[(NAMES[0], 0)])
    write_match(dict.fromkeys(NAMES, around(0.5)), seed=2, wrong_tasks=True)
    write_wins([[0], [1], [2], [], [0, 1]], NAMES, [0, 1, 2])
    succeeds("summarize", ".")
    succeeds("summarize", "runs")
    files = [*Path().glob("*.tex"), *Path("runs").glob("*.tex")]
    assert len(files) == 7

    # The report has every other kind. Its figures are not needed here.
    in_report = []
    monkeypatch.setattr(html_markup, "table", lambda table, shades=None: in_report.append(table) or "")
    monkeypatch.setattr(html_markup, "figure", lambda *_: "")
    succeeds("report", ".", "runs")
    assert {table.title for table in in_report} >= {"With wrong tasks", "Points lost on each task", "Runs", "Histories"}
    for index, table in enumerate(in_report):
        files.append(Path(f"table{index}.tex"))
        files[-1].write_text(as_latex(table))

    assert max(widths_in_paper(files)) <= MAX_WIDTH
    assert max(widths_in_paper(files, text_width="470pt")) <= MAX_WIDTH


def test_a_table_and_the_figures_of_a_study_go_into_a_paper_unedited(succeeds):
    write_study([0.9, 0.997])
    succeeds("summarize", "runs")
    succeeds("report", "runs", "--figures", "pdf")
    figures = sorted(Path("runs/report_figures").iterdir())
    assert len(figures) == 5
    widths_in_paper(["runs/groups.tex"], figures)
    assert "with wrong" in Path("runs/groups.tex").read_text()
    assert not any(b"/Type3" in path.read_bytes() for path in figures)


def test_no_character_is_wider_than_it_is_taken_to_be():
    """Each name is so long that its table is as wide as the estimate allows."""
    rng = random.Random(0)
    alphabet = string.digits + string.ascii_letters + string.punctuation + "αωΩΠ±×→∞æÆŒß…é—模"  # noqa: RUF001
    names = [character * 200 for character in alphabet] + ["".join(rng.choices(alphabet, k=200)) for _ in range(20)]
    files = []
    for index, name in enumerate(names):
        figures = [Column(name[:length], [Cell("1")]) for length in (14, 14, 14, 9, 5, 3, 2, 1, 1, 1, 1, 1)]
        files.append(Path(f"table{index}.tex"))
        files[-1].write_text(as_latex(Table("Scores", [text_column("name", [name[:48]]), *figures])))
    widths = widths_in_paper(files, text_width="600pt")
    assert not {name[:3]: width for name, width in zip(names, widths, strict=True) if width > MAX_WIDTH}

"""One table, in the terminal, HTML, Markdown and LaTeX. test_tables_in_latex.py compiles it."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.render import html_markup as html
from analysis.render.latex import as_latex
from analysis.render.layout import fit
from analysis.render.markdown import as_markdown
from analysis.render.terminal import print_table
from analysis.tables.table import MISSING, Cell, Column, Table, text_column
from tests.helpers import HELDOUT
from tests.support.results import around, write_match
from tests.support.wins import write_wins

AWKWARD_TABLE = Table(
    "Scores", [text_column("name", ["[a_b] & 5%\n\\input{x} | <i>$"]), Column("x", [Cell("-1.0", "± 2")])]
)
SCORES = Table(
    "Scores",
    [
        text_column("policy", ["swift, learning_rate 0.001", "adept"]),
        Column("score", [Cell("41.20", "(38.0 to 49.9)"), Cell("7.00", "(6.0 to 8.0)")], "The points won."),
        Column("IQM", [MISSING, MISSING], "It is never shown."),
        Column("seeds", [Cell("3"), Cell("3")], phrase="{} seeds"),
        Column("lifespan", [Cell("512"), MISSING]),
        Column("coverage", [Cell("40/63/63"), Cell("9/63/63")]),
    ],
)


def test_names_stay_text_in_latex():
    row = r"{[}a\_b] \& 5\% \textbackslash{}input\{x\} \textbar{} \textless{}i\textgreater{}\$ & $-$1.0 $\pm$ 2 \\"
    assert row in as_latex(AWKWARD_TABLE).splitlines()


def test_latex_is_ascii_whatever_the_names():
    source = as_latex(Table("Scores", [text_column("name", ["γ=0.9", "café", "5µs", "模"])]))  # noqa: RUF001
    assert source.isascii()
    for name in (r"$\gamma$=0.9", r"caf\'{e}", r"5$\mu$s", r"\textless{}U+6A21\textgreater{}"):
        assert name in source


def test_names_stay_text_in_markdown():
    row = as_markdown(AWKWARD_TABLE).splitlines()[2]
    assert row == r"| \[a\_b\] \& 5% \\input{x} \| \<i\>\$ | -1.0 ± 2 |"
    unescaped_bars = re.findall(r"(?<!\\)\|", row)
    assert len(unescaped_bars) == 3


def test_every_format_has_the_same_columns_and_explains_them(capsys):
    print_table(SCORES)
    for text in (capsys.readouterr().out, html.table(SCORES), as_markdown(SCORES), as_latex(SCORES)):
        text = " ".join(text.split())
        assert re.search("policy.*score.*lifespan.*coverage.*41.20.*38.0 to 49.9.*512.*40/63/63", text)
        assert "Each row has 3 seeds." in text
        assert "he points won." in text
        assert "data do not support" in text
        assert "IQM" not in text


def test_a_narrow_terminal_keeps_the_names_and_the_result_and_says_what_it_left_out(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "44")
    print_table(SCORES)
    lines = re.sub(r"\x1b\[[\d;]*m", "", capsys.readouterr().out).splitlines()
    assert max(map(len, lines)) <= 44
    assert [line.split() for line in lines[3:5]] == [
        ["swift,", "41.20", "512"],
        ["learning_rate", "(38.0", "to", "49.9)"],
    ]
    assert "Not shown: coverage" in " ".join(" ".join(lines).split())


@given(st.lists(st.text(min_size=1, max_size=90), min_size=2, max_size=2), st.integers(30, 120))
def test_a_fitted_table_is_no_wider_than_asked_and_keeps_its_result(names, max_width):
    table = Table("Scores", [text_column("policy", names), *SCORES.columns[1:]])
    layout = fit(table, max_width, len, gap=2)
    columns = zip(layout.headings, *layout.rows, strict=True)
    assert sum(2 + max(len(line) for lines in column for line in lines) for column in columns) - 2 <= max_width
    assert " ".join(layout.rows[0][1]) == "41.20 (38.0 to 49.9)"


@pytest.mark.parametrize("suffix", ["tex", "md"])
def test_a_paper_table_names_each_mode_once_and_not_in_its_rows(succeeds, suffix):
    for mode in ("pve", "pvp"):
        write_match({"a": around(0.6), "b": around(0.3)}, mode=mode, tasks=HELDOUT.tasks[:2])
    write_wins([[0], [1]], ["a", "b"], [0, 1])
    succeeds("summarize", ".")

    assert re.findall("pv[ep]", Path(f"leaderboard.{suffix}").read_text(), re.IGNORECASE) == ["PvE", "PvP"]
    assert re.findall("pv[ep]", Path(f"win_rates.{suffix}").read_text(), re.IGNORECASE) == ["PvP"]


def test_unequal_seats_are_shown_beside_the_scores(succeeds):
    write_match({"a": around(0.6), "b": around(0.3)}, tasks=HELDOUT.tasks[:2], seats={"a": 1, "b": 127})
    succeeds("summarize", ".")
    headings, _, first, second, *_ = (line.split("|") for line in Path("leaderboard.md").read_text().splitlines())
    assert [row[3].strip() for row in (headings, first, second)] == ["seats", "1", "127"]

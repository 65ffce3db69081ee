"""Tables as LaTeX and Markdown."""

import re

from analysis.render.text_tables import TextTable, as_latex, as_markdown

AWKWARD_TABLE = TextTable(["name", "x"], [["[a_b] & 5%\n\\input{x} | <i>$", "-1.0 ± 2"]])


def test_names_stay_text_in_latex():
    assert as_latex(AWKWARD_TABLE).splitlines()[4] == (
        r"{[}a\_b] \& 5\% \textbackslash{}input\{x\} \textbar{} \textless{}i\textgreater{}\$ & $-$1.0 $\pm$ 2 \\"
    )


def test_names_stay_text_in_markdown():
    row = as_markdown(AWKWARD_TABLE).splitlines()[2]
    assert row == r"| \[a\_b\] \& 5% \\input{x} \| \<i\>\$ | -1.0 ± 2 |"
    unescaped_bars = re.findall(r"(?<!\\)\|", row)
    assert len(unescaped_bars) == 3

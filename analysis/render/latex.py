"""A table in LaTeX, which fits a paper as it is and needs only the package booktabs.

The file is ASCII, so any engine and any font encoding can set it. Whatever a cell holds, it stays text.
"""

import re
import textwrap
import unicodedata
from dataclasses import replace
from itertools import zip_longest

from analysis.figures.labels import wrapped
from analysis.render.layout import Lines, fit, on_one_line
from analysis.tables.table import MISSING, Table

MAX_WIDTH = 397  # In points. It is 5.5 inches, the width of the text at NeurIPS and ICLR.
_COLUMN_GAP = 8
_SOURCE_LINE_LENGTH = 110
_SECTION_LINE_LENGTH = 60
_MAX_UNBROKEN_WORD = 30

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi "
    "omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_MATH_SYMBOLS = {"±": "pm", "×": "times", "·": "cdot", "≤": "leq", "≥": "geq", "≈": "approx", "→": "to", "∞": "infty"}  # noqa: RUF001
_LETTERS = {"ß": "ss", "æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L", "…": "dots"}
_ACCENTS = {
    "GRAVE ACCENT": "`",
    "ACUTE ACCENT": "'",
    "CIRCUMFLEX ACCENT": "^",
    "TILDE": "~",
    "MACRON": "=",
    "BREVE": "u",
    "DOT ABOVE": ".",
    "DIAERESIS": '"',
    "RING ABOVE": "r",
    "DOUBLE ACUTE ACCENT": "H",
    "CARON": "v",
    "CEDILLA": "c",
}


def _greek_letter(command: str) -> str:
    case = "SMALL" if command.islower() else "CAPITAL"
    return unicodedata.lookup(f"GREEK {case} LETTER {command.upper().replace('LAMBDA', 'LAMDA')}")


_ESCAPES = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{_greek_letter(command): f"$\\{command}$" for command in _GREEK.split()},
    **{symbol: f"$\\{command}$" for symbol, command in _MATH_SYMBOLS.items()},
    **{letter: f"\\{command}{{}}" for letter, command in _LETTERS.items()},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "`": "{}`",  # After ! or ? it would turn that upside down.
    "\N{MINUS SIGN}": "$-$",
    "\N{EN DASH}": r"\textendash{}",
    "\N{EM DASH}": r"\textemdash{}",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    # At the start of a row, these two would be read as part of the \\ that ends the row before.
    "[": "{[}",
    "*": "{*}",
}
_MINUS_SIGN = re.compile(r"(?<![^ (])-(?=\d)")  # A hyphen before a digit, at the start or after a space or bracket.
_HYPHEN_BEFORE_HYPHEN = re.compile("-(?=-)")


def as_latex(table: Table) -> str:
    r"""Return a box of the line's width, with the table and the text of its caption. `\input` it in a `table`."""
    layout = fit(_with_settable_names(table), MAX_WIDTH, _estimated_width, _COLUMN_GAP)
    table = layout.table
    alignment = "".join("l" if column.is_text else "r" for column in table.columns)
    tallest_heading = max(map(len, layout.headings))
    headings = [[""] * (tallest_heading - len(lines)) + lines for lines in layout.headings]
    has_tall_rows = any(len(lines) > 1 for row in layout.rows for lines in row)

    body = []
    for index, row in enumerate(layout.rows):
        if index in table.sections:
            body += [r"\midrule"] if index else []
            body += _section_rows(table.sections[index], len(row))
        elif index and has_tall_rows:
            body.append(r"\addlinespace[2pt]")
        body += _rows(row)

    lines = [
        r"% This needs \usepackage{booktabs}.",
        r"\noindent\begin{minipage}{\linewidth}",
        rf"\medskip\centering\small\setlength{{\tabcolsep}}{{{_COLUMN_GAP // 2}pt}}",
        r"\begin{tabular}{@{}" + alignment + "@{}}",
        r"\toprule",
        *_rows(headings),
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        r"\par\medskip\footnotesize\raggedright",
        *_paragraph(table.caption()),
        r"\end{minipage}%",
    ]
    return "\n".join(lines) + "\n"


def _rows(cells: list[Lines]) -> list[str]:
    """Return a row of the tabular for each line of some cells."""
    rows = []
    for line in zip_longest(*cells, fillvalue=""):
        texts = ["--" if text == MISSING.text else _escaped(text) for text in line]
        rows.append(" & ".join(texts) + r" \\")
    return rows


def _section_rows(section: str, num_columns: int) -> list[str]:
    return [
        rf"\multicolumn{{{num_columns}}}{{@{{}}l}}{{\emph{{{_escaped(line)}}}}} \\"
        for line in wrapped(_settable(section), _SECTION_LINE_LENGTH)
    ]


def _paragraph(text: str) -> list[str]:
    """Return text as lines of source. A long name, such as a path, may be broken between any two of its pieces."""
    words = [
        r"\allowbreak{}".join(map(_escaped, wrapped(word, _MAX_UNBROKEN_WORD))) for word in _settable(text).split()
    ]
    return textwrap.wrap(" ".join(words), _SOURCE_LINE_LENGTH, break_long_words=False, break_on_hyphens=False)


def _with_settable_names(table: Table) -> Table:
    """Return the table with only characters that LaTeX can set, so that their width is known."""
    columns = [
        replace(
            column,
            heading=_settable(column.heading),
            cells=[cell._replace(text=_settable(cell.text)) for cell in column.cells],
        )
        for column in table.columns
    ]
    return replace(table, columns=columns)


def _settable(text: str) -> str:
    """Return text in which each character that pdfLaTeX has no glyph for is given by its number, as <U+6A21>."""
    pieces = []
    for character in unicodedata.normalize("NFC", on_one_line(text)):
        plainer = unicodedata.normalize("NFKC", character)  # This turns the micro sign into a mu, for instance.
        settable = (form for form in (character, plainer) if all(map(_command, form)))
        pieces.append(next(settable, f"<U+{ord(character):04X}>"))
    return "".join(pieces)


def _command(character: str) -> str | None:
    """Return the LaTeX that sets one character, or None if there is none."""
    if character in _ESCAPES:
        return _ESCAPES[character]
    if character.isascii():
        return character
    letter, *marks = list(unicodedata.normalize("NFD", character))
    accents = [_ACCENTS.get(unicodedata.name(mark, "").removeprefix("COMBINING ")) for mark in marks]
    if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0]:
        return f"\\{accents[0]}{{{letter}}}"
    return None


def _escaped(text: str) -> str:
    """Return settable text as LaTeX."""
    source = "".join(_command(character) or "?" for character in text)
    return _HYPHEN_BEFORE_HYPHEN.sub("-{}", _MINUS_SIGN.sub("$-$", source))


def _estimated_width(text: str) -> float:
    """Return a width in points that text does not exceed in Computer Modern of 9 points. Times is narrower."""
    width = 0.0
    for character in _MINUS_SIGN.sub("+", text):
        if character in " .,:;!'[]|ijlf-":
            width += 3.1
        elif character in "()rst":
            width += 3.7
        elif character.isascii() and (character.isdigit() or character in "acegz/?_"):
            width += 4.65
        elif character in "bdhknopquvxy":
            width += 5.2
        elif character.isascii() and character not in "MW":
            width += 7.8
        else:
            width += 10.9 if character == "…" else 9.6
    return width

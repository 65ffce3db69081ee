"""The `Table`: the one definition from which the terminal, HTML, Markdown and LaTeX all draw."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from analysis.wording.phrases import listed
from analysis.wording.subjects import Subject


class Cell(NamedTuple):
    """The text of one cell. Its interval is kept apart, so that a narrow table can put it on a line of its own."""

    text: str
    interval: str = ""

    def __str__(self) -> str:
        return f"{self.text} {self.interval}" if self.interval else self.text


MISSING = Cell("-")


@dataclass(frozen=True)
class Column:
    """One column of a table.

    Attributes:
        meaning: A sentence that explains the heading, if it needs one.
        is_text: Whether it holds names or words, which are set left and may wrap. Figures are set right.
        phrase: How the caption says its value, such as "{} seeds", in place of a column whose rows all agree.
    """

    heading: str
    cells: list[Cell]
    meaning: str = ""
    is_text: bool = False
    phrase: str = ""


def text_column(heading: str, texts: Iterable[str], meaning: str = "") -> Column:
    return Column(heading, [Cell(text) for text in texts], meaning, is_text=True)


@dataclass(frozen=True)
class Table:
    """A table with all that is needed to read it.

    Attributes:
        title: What it shows, such as "Win rates".
        columns: The names, then the result, then the rest in order of importance. Where there is too little room, the
            last ones are left out.
        subject: What was played, if the table is about one group of results.
        notes: Sentences that explain its notation.
        sections: For a table of several groups of results, the heading above each one's first row, by that row.
    """

    title: str
    columns: list[Column]
    subject: Subject | None = None
    notes: Sequence[str] = ()
    sections: Mapping[int, str] = field(default_factory=dict)

    @property
    def rows(self) -> list[tuple[Cell, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))

    @property
    def full_title(self) -> str:
        return f"{self.title}: {self.subject.title}" if self.subject else self.title

    @property
    def meanings(self) -> dict[str, str]:
        """The meaning of each heading that needs one, and of an empty cell if there is any."""
        meanings = {column.heading: column.meaning for column in self.columns if column.meaning}
        if any(MISSING in column.cells for column in self.columns if not column.is_text):
            meanings[MISSING.text] = "The data do not support this figure."
        return meanings

    def caption(self) -> str:
        """Return the text with which the table can be read away from its report."""
        setting = [self.subject.setting] if self.subject and self.subject.setting else []
        meanings = [_as_sentence(term, meaning) for term, meaning in self.meanings.items()]
        return " ".join([f"{self.full_title}.", *setting, *self.notes, *meanings])

    def tidied(self) -> "Table":
        """Return the table as it is shown: with no empty column, and with a note in place of each that never varies."""
        columns = []
        phrases = []
        for column in self.columns:
            values = set(column.cells)
            if values == {MISSING} and not column.is_text:
                continue
            if column.phrase and len(values) == 1:
                value = str(column.cells[0])
                phrase = column.phrase.format(value)
                phrases.append(phrase.removesuffix("s") if value == "1" else phrase)
            else:
                columns.append(column)
        notes = [f"Each row has {listed(phrases)}."] if phrases else []
        return replace(self, columns=columns, notes=[*notes, *self.notes])


def _as_sentence(term: str, meaning: str) -> str:
    term = "A dash" if term == MISSING.text else term[0].upper() + term[1:]
    return f"{term}: {meaning[0].lower()}{meaning[1:]}"


def stacked(tables: Sequence[Table]) -> Table:
    """Return tables of one kind as a single one, with a section for each. Those without rows are left out."""
    tables = [table for table in tables if table.rows] or tables[:1]
    if len(tables) == 1:
        return tables[0]

    subjects = [table.subject for table in tables if table.subject]
    uses_of_title = Counter(subject.title for subject in subjects)
    sections = {}
    sections_by_setting: dict[str, list[str]] = {}
    first_row = 0
    for table, subject in zip(tables, subjects, strict=True):
        section = subject.title if uses_of_title[subject.title] == 1 else f"{subject.title} [{subject.mode}]"
        sections[first_row] = section
        sections_by_setting.setdefault(subject.setting, []).append(section)
        first_row += len(table.rows)

    if len(sections_by_setting) == 1:
        settings = list(sections_by_setting)
    else:
        settings = [f"{listed(names)}: {setting}" for setting, names in sections_by_setting.items() if setting]
    notes = dict.fromkeys([*settings, *(note for table in tables for note in table.notes)])
    title = listed(list(dict.fromkeys(table.title for table in tables))).capitalize()
    return Table(title, _joined_columns(tables), notes=[note for note in notes if note], sections=sections)


def _joined_columns(tables: Sequence[Table]) -> list[Column]:
    """Return every column that any table has, with the cells of all the tables. The foremost ones stay in front."""
    by_position = sorted(
        ((position, column) for table in tables for position, column in enumerate(table.columns)),
        key=lambda pair: pair[0],
    )
    first_by_heading: dict[str, Column] = {}
    for _, column in by_position:
        first_by_heading.setdefault(column.heading, column)

    joined = []
    for heading, first in first_by_heading.items():
        cells = []
        for table in tables:
            own_cells = {column.heading: column.cells for column in table.columns}
            cells += own_cells.get(heading, [MISSING] * len(table.rows))
        joined.append(replace(first, cells=cells))
    return joined

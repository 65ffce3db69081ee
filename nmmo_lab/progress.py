"""A progress bar on a terminal, and a line for each tenth anywhere else."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import Progress, TextColumn


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function that advances it."""
    bar = Progress(TextColumn("{task.description}", markup=False), *Progress.get_default_columns()[1:])
    task = bar.add_task(title, total=total)

    def advance_with_lines(count: int) -> None:
        before = bar.tasks[0].percentage
        bar.advance(task, count)
        if bar.tasks[0].percentage // 10 > before // 10:
            print(f"{title}: {bar.tasks[0].percentage:.0f}%", flush=True)

    if not bar.console.is_terminal:
        yield advance_with_lines
        return
    with bar:
        yield lambda count: bar.advance(task, count)

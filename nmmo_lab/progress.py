"""A progress bar on a terminal or in a notebook, and a line for each tenth of the work anywhere else."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, TextColumn

from reinforcement_learning.runs.live_view import LiveView

_PERCENT_PER_LINE = 10


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Show the progress of `total` units of work, and yield a function that advances it by some units."""
    console = Console()
    # A title can be a file's name, whose brackets rich's own first column would read as markup.
    title_column = TextColumn("{task.description}", markup=False)
    _, *other_columns = Progress.get_default_columns()
    bar = Progress(title_column, *other_columns, console=console)
    task_id = bar.add_task(title, total=total)
    [task] = bar.tasks

    def advance(count: int) -> None:
        lines_before = task.percentage // _PERCENT_PER_LINE
        bar.advance(task_id, count)
        view.changed()
        if not view.is_shown and task.percentage // _PERCENT_PER_LINE > lines_before:
            print(f"{title}: {task.percentage:.0f}%", flush=True)

    with LiveView(console, lambda: bar.make_tasks_table(bar.tasks)) as view:
        yield advance

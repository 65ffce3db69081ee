"""The actions of `nmmo-lab tasks`: listing, embedding, exporting and plotting tasks, and a run's results."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from curriculum_generation.curriculum import Curriculum, load_curriculum
from curriculum_generation.own_vectors import OWN_VECTORS
from nmmo_common.errors import UserError
from nmmo_lab.outputs import EMBEDDED_TASKS, FIGURE, TASK_PICKLE, FileKind, check_output
from nmmo_sim.settings import EnvSettings
from reinforcement_learning.runs.run_files import METRICS_FILE, TASK_METRICS_FILE, read_lines, require_single_policy
from reinforcement_learning.settings import Device

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TaskSource:
    """A task set's name or a task file's path, and the modules that such a file may have imported."""

    name: str
    allow_import: Sequence[str] = ()

    @property
    def stem(self) -> str:
        """The start of the default names of the files that are made from these tasks."""
        return Path(self.name).stem

    def load(self) -> Curriculum:
        return load_curriculum(self.name, self.allow_import)


def list_tasks(source: TaskSource, as_tsv: bool) -> None:
    """Print a line for each task, with its sampling weight."""
    tasks = source.load().tasks
    if as_tsv:
        print("name\tsampling_weight")
        for task in tasks:
            print(f"{task.name}\t{task.weight:g}")
        return
    print("index  weight  name")
    for index, task in enumerate(tasks):
        category = f"  [{task.category}]" if task.category else ""
        description = f"  {task.description}" if task.description else ""
        print(f"{index:5}  {task.weight:6.4g}  {task.name}{category}{description}")


def embed_tasks(
    source: TaskSource,
    output: Path | None,
    *,
    model: str | None,
    dtype: str,
    batch_size: int,
    device_name: Device,
    trust_remote_code: bool,
) -> None:
    """Write a task file with vectors from a language model. Vectors that other encoders gave the tasks are kept."""
    curriculum = source.load()
    path = _output_path(output, source, EMBEDDED_TASKS)  # This may be the source, which then gains the vectors.

    from curriculum_generation.embedded_files import write_embedded
    from curriculum_generation.language_encoder import DEFAULT_MODEL, LanguageEncoder
    from nmmo_lab.progress import progress_bar
    from reinforcement_learning.hardware.devices import choose_device

    model = model or DEFAULT_MODEL
    device = choose_device(device_name)
    log.info("Loading %s on %s.", model, device)
    encoder = LanguageEncoder(model, device, dtype, trust_remote_code)
    with progress_bar("embedding", len(curriculum.tasks)) as advance:
        vectors = encoder.encode(curriculum.tasks, batch_size, advance)
    other_vectors = {name: array for name, array in curriculum.stored.items() if name != encoder.name}
    write_embedded(path, curriculum.tasks, {encoder.name: vectors, **other_vectors})
    print(f"Wrote {path}: {len(vectors):,} tasks, {vectors.shape[1]} wide, by {encoder.name}.")
    if OWN_VECTORS in other_vectors:
        print(f"A new run on {path} uses these. The tasks' own vectors are kept, for policies that trained on them.")


def export_tasks(source: TaskSource, output: Path | None, projector: Path | None, task_size: int | None) -> None:
    """Write a pickle for nmmo, or tables for TensorBoard's projector. If neither is asked for, write both."""
    from curriculum_generation.export import write_pickle, write_projector_files

    curriculum = source.load()
    vectors = _vectors(curriculum, task_size)
    writes_both = not output and not projector

    if output or writes_both:
        path = _output_path(output, source, TASK_PICKLE, inputs=[Path(source.name)])
        write_pickle(path, curriculum.tasks, curriculum.encoder, vectors)
        print(f"Wrote {path}. In nmmo, set CURRICULUM_FILE_PATH to it and TASK_EMBED_DIM to {vectors.shape[1]}.")

    if projector or writes_both:
        folder = projector or Path(f"{source.stem}_projector")
        folder.mkdir(parents=True, exist_ok=True)
        write_projector_files(folder / "vectors.tsv", folder / "metadata.tsv", curriculum.tasks, vectors)
        print(f"Wrote vectors.tsv and metadata.tsv in {folder}.")


def plot_tasks(source: TaskSource, output: Path | None) -> None:
    """Draw the tasks' vectors in two dimensions."""
    curriculum = source.load()
    path = _output_path(output, source, FIGURE)

    from analysis.figures.saving import save_figure
    from analysis.figures.task_map import task_map

    # A language encoder is called version/dtype/hash/model, and the title shows only the model.
    encoder_name = curriculum.encoder.split("/", 3)[-1]
    title = f"{Path(source.name).name}, by {encoder_name}"
    labels = [task.label for task in curriculum.tasks]
    save_figure(task_map(_vectors(curriculum), labels, title), path)
    print(f"Wrote {path}.")


def _output_path(output: Path | None, source: TaskSource, kind: FileKind, inputs: Sequence[Path] = ()) -> Path:
    """Return the file to write, having checked that it may be written. The default one is named for the source."""
    path = output or Path(source.stem + kind.suffixes[0])
    check_output(path, kind, inputs=inputs)
    return path


def _vectors(curriculum: Curriculum, width: int | None = None) -> np.ndarray:
    return curriculum.vectors(curriculum.encoder, width or curriculum.width or EnvSettings().task_size)


@dataclass
class _TaskTotals:
    """Sums over all the lives that had one task."""

    lives: float = 0
    progress: float = 0
    reward_ticks: float = 0

    @property
    def mean_progress(self) -> float:
        return self.progress / self.lives


def print_task_statistics(run: Path, last: int | None) -> None:
    """Print how a run has done on each task, the best first. `last` keeps only that many of its latest records."""
    require_single_policy(run)
    if not (run / METRICS_FILE).is_file():
        raise UserError(f"{run} is not a run's folder: it has no {METRICS_FILE}.")
    lines = list(read_lines(run / TASK_METRICS_FILE))
    if last:
        lines = lines[-last:]

    totals_by_task: dict[str, _TaskTotals] = defaultdict(_TaskTotals)
    for line in lines:
        for key, means in line.items():
            if isinstance(means, dict):  # The line's other entries say when it was written.
                task_name = key.partition("/")[2]
                totals = totals_by_task[task_name]
                totals.lives += means["count"]
                totals.progress += means["count"] * means["max_progress"]
                totals.reward_ticks += means["count"] * means["reward_ticks"]
    if not totals_by_task:
        raise UserError(
            f"{run} has no results on tasks yet. They are written with each policy file, for the lives that have ended "
            "by then. Train for longer."
        )

    print("  lives  progress  reward ticks  name")
    for name, totals in sorted(totals_by_task.items(), key=lambda item: -item[1].mean_progress):
        mean_reward_ticks = totals.reward_ticks / totals.lives
        print(f"{totals.lives:7.0f}  {totals.mean_progress:8.3f}  {mean_reward_ticks:12.1f}  {name}")

"""What each action of `nmmo-lab tasks` does."""

import logging
from argparse import Namespace
from collections import defaultdict
from pathlib import Path

import numpy as np

from curriculum_generation.curriculum import Curriculum, load_curriculum
from nmmo_common.errors import UserError
from nmmo_common.files import require_folder_for
from nmmo_sim.settings import EnvSettings
from reinforcement_learning.runs.run_files import TASK_METRICS_FILE, read_lines

log = logging.getLogger(__name__)


def _load(options: Namespace) -> Curriculum:
    return load_curriculum(options.set, options.allow_import)


def _output(options: Namespace, *suffixes: str) -> Path:
    path = options.output or Path(Path(options.set).stem + suffixes[0])
    if path.suffix.lower() not in suffixes:
        raise UserError(f"-o is {path}, and should end in {' or '.join(suffixes)}.")
    require_folder_for(path)
    return path


def _vectors(curriculum: Curriculum, width: int | None = None) -> np.ndarray:
    return curriculum.vectors(curriculum.encoder, width or curriculum.width or EnvSettings().task_size)


def list_tasks(options: Namespace) -> None:
    tasks = _load(options).tasks
    if options.tsv:
        print("name\tsampling_weight", *(f"{task.name}\t{task.weight:g}" for task in tasks), sep="\n")
        return
    print("index  weight  name")
    for index, task in enumerate(tasks):
        print(f"{index:5}  {task.weight:6.4g}  {task.name}" + (f"  [{task.category}]" if task.category else ""))


def check_tasks(options: Namespace) -> None:
    from curriculum_generation import checking

    problems: list[str] = []
    tasks = load_curriculum(options.set, options.allow_import, problems.append).tasks
    if not tasks and len(problems) > 1:  # the last only says that none is left
        problems.pop()
    problems += [f"{name}: {reason}" for name, reason in checking.check_tasks(tasks, options.engine).items()]
    if problems:
        raise UserError("\n  ".join([f"{options.set} has {len(problems)} to put right:", *problems]))
    print(f"All {len(tasks):,} tasks are sound, and each was played for {checking.CHECK_TICKS} ticks.")


def embed_tasks(options: Namespace) -> None:
    curriculum, path = _load(options), _output(options, ".npz")

    from curriculum_generation.embedded_files import write_embedded
    from curriculum_generation.language_encoder import DEFAULT_MODEL, LanguageEncoder
    from nmmo_lab.progress import progress_bar
    from reinforcement_learning.hardware.devices import choose_device

    model, device = options.model or DEFAULT_MODEL, choose_device(options.device)
    log.info("Loading %s on %s.", model, device)
    encoder = LanguageEncoder(model, device, options.dtype, options.trust_remote_code)
    with progress_bar("embedding", len(curriculum.tasks)) as advance:
        vectors = encoder.encode(curriculum.tasks, options.batch_size, advance)
    earlier = {name: array for name, array in curriculum.stored.items() if name != encoder.name}
    write_embedded(path, curriculum.tasks, {encoder.name: vectors, **earlier})
    print(f"Wrote {path}: {len(vectors):,} tasks, {vectors.shape[1]} wide, by {encoder.name}.")


def export_tasks(options: Namespace) -> None:
    from curriculum_generation.export import write_pickle, write_projector_files

    curriculum, both = _load(options), not options.output and not options.projector
    vectors = _vectors(curriculum, options.task_size)
    if options.output or both:
        if (path := _output(options, ".pkl")).exists() and path.samefile(options.set if curriculum.stored else "."):
            raise UserError(f"{path} is the file being exported. Choose another with -o.")
        write_pickle(path, curriculum.tasks, curriculum.encoder, vectors)
        print(f"Wrote {path}. In nmmo, set CURRICULUM_FILE_PATH to it and TASK_EMBED_DIM to {vectors.shape[1]}.")
    if options.projector or both:
        (folder := options.projector or Path(f"{Path(options.set).stem}_projector")).mkdir(parents=True, exist_ok=True)
        write_projector_files(folder / "vectors.tsv", folder / "metadata.tsv", curriculum.tasks, vectors)
        print(f"Wrote vectors.tsv and metadata.tsv in {folder}.")


def plot_tasks(options: Namespace) -> None:
    curriculum, path = _load(options), _output(options, ".png", ".pdf", ".svg")

    from analysis.figures.style import save_figure
    from analysis.figures.task_map import task_map

    title = f"{Path(options.set).name}, by {curriculum.encoder.split('/', 3)[-1]}"
    save_figure(task_map(_vectors(curriculum), [task.label for task in curriculum.tasks], title), path)
    print(f"Wrote {path}.")


def stats_tasks(options: Namespace) -> None:
    lines = list(read_lines(options.run / TASK_METRICS_FILE))[-(options.last or 0) :]
    if not lines:
        raise UserError(f"{options.run} has no {TASK_METRICS_FILE} yet. A run writes to it with each policy file.")
    totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(3))
    for line in lines:
        for key, task in line.items():
            if isinstance(task, dict):
                totals[key.partition("/")[2]] += task["count"] * np.array(
                    [1, task["max_progress"], task["reward_ticks"]]
                )
    print("  lives  progress  reward ticks  name")
    for name, (lives, progress, ticks) in sorted(totals.items(), key=lambda item: -item[1][1] / item[1][0]):
        print(f"{lives:7.0f}  {progress / lives:8.3f}  {ticks / lives:12.1f}  {name}")

"""Show that this checkout computes the same results as another, bit for bit.

    git worktree add ../baseline 863cbca
    python benchmarks/same_results.py ../baseline [--only CASE ...] [--keep FILE.json]

A case is a few short, seeded commands. Each checkout runs them through its own command line, so the two need not have
the same modules. The files that the commands write are reduced to SHA-256 fingerprints, and those are compared.

Floating-point results depend on the processor and on torch's version, so compare fingerprints from one machine only.
"""

import argparse
import contextlib
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np
import polars as pl

THIS_CHECKOUT = Path(__file__).resolve().parents[1]

SMALL_WORLD = "--env.num-agents 16 --env.num-npcs 16 --env.num-maps 2 --env.max-episode-length 40"
# Trained policies need longer episodes to gather, fight and trade.
EVALUATION_WORLD = "--env.num-agents 32 --env.num-npcs 64 --env.num-maps 2 --env.max-episode-length 96"
TEAM_GAME = "--game king_of_the_hill --env.team-size 4"
# About six updates, which is long enough for each world to begin a second episode.
SHORT_RUN = (
    f"train -n run {SMALL_WORLD} --env.task-size 16 --policy.input-size 16 --policy.hidden-size 16"
    " --train.device cpu --train.data-dir . --train.seed 1 --train.total-timesteps 1600 --train.checkpoint-interval 1"
    " --train.num-envs 2 --train.batch-size 256 --train.batch-rows 16 --train.bptt-horizon 4"
)

# The metrics that measure the machine, by the start of their names.
TIMING_METRICS = ("uptime", "SPS", "performance/")


class Case(NamedTuple):
    """Commands to run in a new folder, which holds only `inputs/`, with copies of some of the shipped policies."""

    commands: list[str]
    policies: tuple[str, ...] = ()


class Result(TypedDict):
    """What one checkout made of one case."""

    definition: str  # a fingerprint of the case itself, by which a kept result is known to be out of date
    fingerprints: dict[str, str]  # by the path of each file that the case wrote
    seconds: float


CASES = {
    "ppo-swift": Case([f"{SHORT_RUN} -a swift"]),
    "ppo-adept": Case([f"{SHORT_RUN} -a adept"]),
    "ppo-yaofeng": Case([f"{SHORT_RUN} -a yaofeng"]),
    "ppo-start-kit": Case([f"{SHORT_RUN} -a neurips23_start_kit"]),
    "ppo-takeru-pool": Case(
        [
            f"{SHORT_RUN} -a takeru --sampler learnable"
            " --train.pool-kernel 0,0,1,2 --train.pool-yardsticks forager --train.pool-interval 1"
        ]
    ),
    "mappo": Case([f"{SHORT_RUN} -a adept {TEAM_GAME} --learner mappo --mappo.critic-steps 4"]),
    # Epsilon falls quickly here, so that the later actions depend on what was learned.
    "vdn": Case([f"{SHORT_RUN} -a adept {TEAM_GAME} --learner vdn --vdn.epsilon-steps 800"]),
    "qmix": Case([f"{SHORT_RUN} -a adept {TEAM_GAME} --learner qmix --qmix.epsilon-steps 800"]),
    "cloning": Case(
        [
            f"record inputs/swift.pt -n 2 -o recording.npz {SMALL_WORLD}",
            f"{SHORT_RUN} -a takeru --learner imitate --imitation.recording recording.npz",
        ],
        policies=("swift.pt",),
    ),
    "distillation": Case(
        [f"{SHORT_RUN} -a takeru --learner imitate --imitation.teacher inputs/swift.pt"],
        policies=("swift.pt",),
    ),
    "ppo-with-teacher": Case([f"{SHORT_RUN} -a swift --imitation.teacher forager"]),
    "evaluate-pvp": Case(
        [
            f"evaluate inputs pvp -n 2 -r 2 --yardstick forager --yardstick random {EVALUATION_WORLD}"
            " --train.device cpu",
            "summarize inputs",
        ],
        policies=("adept.pt", "swift.pt", "small_takeru_5M.pt"),
    ),
    "evaluate-teams": Case(
        [
            f"evaluate inputs pve -n 4 {TEAM_GAME} {EVALUATION_WORLD} --train.device cpu",
            "summarize inputs",
        ],
        policies=("games/generalist.pt",),
    ),
}


def fingerprint_of_data(data: Any) -> str:
    """Return the SHA-256 of data that JSON can hold. The order of a dict's keys does not count."""
    text = json.dumps(data, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def fingerprint_of_arrays(arrays: dict[str, np.ndarray]) -> str:
    """Return a fingerprint of the names, types, shapes and contents of some arrays."""
    described: dict[str, Any] = {}
    for name, array in arrays.items():
        if array.dtype.names:
            # Records are taken field by field, because the padding between their fields holds arbitrary bytes.
            described[name] = fingerprint_of_arrays({field: array[field] for field in array.dtype.names})
        else:
            contents = hashlib.sha256(array.tobytes()).hexdigest()
            described[name] = [str(array.dtype), array.shape, contents]
    return fingerprint_of_data(described)


def fingerprint_of_weights(policy_file: Path) -> str:
    """Return a fingerprint of the tensors in a policy file, however the file lays them out."""
    import torch  # It takes seconds to import, and only the process that runs the cases needs it.

    weights = torch.load(policy_file, weights_only=True)["weights"]
    return fingerprint_of_arrays({name: tensor.numpy() for name, tensor in weights.items()})


def fingerprint_of_metrics(file: Path) -> str:
    """Return a fingerprint of a file of JSON lines, without the metrics that measure the machine."""
    lines = []
    for text in file.read_text().splitlines():
        metrics = json.loads(text)
        lines.append({name: value for name, value in metrics.items() if not name.startswith(TIMING_METRICS)})
    return fingerprint_of_data(lines)


def fingerprint_of_lives(file: Path) -> str:
    """Return a fingerprint of a Parquet result file's rows and metadata, without the versions of packages."""
    metadata = {}
    for key, text in pl.read_parquet_metadata(file).items():
        if key.startswith("nmmo-lab"):
            metadata[key] = json.loads(text)
            metadata[key].pop("versions", None)
    rows = pl.read_parquet(file).to_dicts()
    return fingerprint_of_data([metadata, rows])


def fingerprint_of_recording(file: Path) -> str:
    """Return a fingerprint of a recording's arrays and of its header."""
    with np.load(file) as recording:
        arrays = {name: recording[name] for name in recording.files if name != "header.json"}
        header = json.loads(recording["header.json"])
    return fingerprint_of_data([header, fingerprint_of_arrays(arrays)])


def fingerprint_of_text(file: Path) -> str:
    """Return a fingerprint of a file's whole text."""
    return fingerprint_of_data(file.read_text())


def fingerprint_of_training(run: Path) -> str:
    """Return a fingerprint of a run's final weights, after checking that its updates changed them."""
    policy_files = sorted(run.glob("model_*.pt"))
    first = fingerprint_of_weights(policy_files[0])
    final = fingerprint_of_weights(policy_files[-1])
    if first == final:
        raise RuntimeError("The weights did not change after the first update, so they would prove nothing.")
    return final


def fingerprints_of_folder(folder: Path) -> dict[str, str]:
    """Return a fingerprint for each result that a case left in its folder."""
    fingerprinters = {
        "run/*.jsonl": fingerprint_of_metrics,
        "*.npz": fingerprint_of_recording,
        "inputs/*.parquet": fingerprint_of_lives,
        "inputs/*.json": fingerprint_of_text,
        "inputs/*.tsv": fingerprint_of_text,
        "inputs/*.md": fingerprint_of_text,
        "inputs/*.tex": fingerprint_of_text,
    }
    fingerprints = {}
    for pattern, fingerprint_of in fingerprinters.items():
        for file in sorted(folder.glob(pattern)):
            fingerprints[file.relative_to(folder).as_posix()] = fingerprint_of(file)
    if (folder / "run").exists():
        fingerprints["final weights"] = fingerprint_of_training(folder / "run")
    if not fingerprints:
        raise RuntimeError("The commands left no results.")
    return fingerprints


def run_case(case: Case, checkout: Path, folder: Path) -> Result:
    """Run a case's commands in this process, in a new folder, and return the fingerprints of what they wrote."""
    from nmmo_lab.cli import dispatch

    if not Path(dispatch.__file__).resolve().is_relative_to(checkout):
        raise RuntimeError(f"Python imported {dispatch.__file__}, which is not in {checkout}.")

    inputs = folder / "inputs"
    inputs.mkdir(parents=True)
    for policy in case.policies:
        shutil.copy(checkout / "policies" / policy, inputs)

    start = time.perf_counter()
    with contextlib.chdir(folder):
        for command in case.commands:
            if dispatch.main(command.split()) != 0:
                raise RuntimeError(f"This command failed: nmmo-lab {command}")
    seconds = time.perf_counter() - start
    return Result(
        definition=fingerprint_of_data(case),
        fingerprints=fingerprints_of_folder(folder),
        seconds=round(seconds, 1),
    )


def run_cases_here(checkout: Path, names: list[str], folder: Path) -> None:
    """Run the named cases in this process, and write their results to `results.json` in `folder`."""
    results = {name: run_case(CASES[name], checkout, folder / name) for name in names}
    (folder / "results.json").write_text(json.dumps(results))


def run_checkout(checkout: Path, names: list[str]) -> dict[str, Result]:
    """Run the named cases in one new process that imports `checkout`, and return their results."""
    variables = os.environ | {
        "PYTHONPATH": str(checkout),
        "OMP_NUM_THREADS": "1",  # The number of threads changes the order in which floats are added.
        "WANDB_MODE": "disabled",
    }
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, __file__, str(checkout), "--work-in", folder, "--only", *names]
        worker = subprocess.run(command, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        if worker.returncode != 0:
            sys.exit(f"{worker.stderr}\nThe cases could not be run in {checkout}.")
        return json.loads(Path(folder, "results.json").read_text())


def baseline_results(checkout: Path, names: list[str], kept_file: Path | None) -> dict[str, Result]:
    """Return the other checkout's results. A case is run only if `kept_file` lacks it or has an older form of it."""
    results: dict[str, Result] = {}
    if kept_file and kept_file.exists():
        results = json.loads(kept_file.read_text())

    missing = []
    for name in names:
        if name not in results or results[name]["definition"] != fingerprint_of_data(CASES[name]):
            missing.append(name)
    if missing:
        results |= run_checkout(checkout, missing)
        if kept_file:
            kept_file.write_text(json.dumps(results, indent=2) + "\n")
    return results


def differences(ours: Result, theirs: Result) -> list[str]:
    """Return the names of the results that differ, or that only one checkout wrote."""
    names = ours["fingerprints"].keys() | theirs["fingerprints"].keys()
    return [name for name in sorted(names) if ours["fingerprints"].get(name) != theirs["fingerprints"].get(name)]


def read_options() -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path, metavar="OTHER_CHECKOUT", help="the checkout to compare with")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=CASES,
        default=list(CASES),
        metavar="CASE",
        help=f"run only these, of {', '.join(CASES)}",
    )
    parser.add_argument(
        "--keep",
        type=Path,
        metavar="FILE.json",
        help="store the other checkout's fingerprints here, or reuse those that are stored",
    )
    # The script starts itself with this flag to run the cases of one checkout.
    parser.add_argument("--work-in", type=Path, help=argparse.SUPPRESS)
    return parser.parse_args()


def main() -> int:
    """Print a line for each case, and return 1 if any result differs."""
    options = read_options()
    checkout = options.checkout.resolve()
    names = list(dict.fromkeys(options.only))
    if options.work_in:
        run_cases_here(checkout, names, options.work_in)
        return 0

    theirs = baseline_results(checkout, names, options.keep)
    ours = run_checkout(THIS_CHECKOUT, names)
    exit_code = 0
    for name in names:
        different = differences(ours[name], theirs[name])
        if different:
            verdict = f"DIFFERENT: {', '.join(different)}"
            exit_code = 1
        else:
            verdict = "same"
        print(f"{name:<18}{ours[name]['seconds']:6.1f} s  {verdict}")
    return exit_code


if __name__ == "__main__":
    sys.exit(main())

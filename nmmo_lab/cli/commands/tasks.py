"""Work with a task set (training, heldout, ...) or a task file (.yaml, .py, .npz, or upstream's .pkl)."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import get_args

from nmmo_lab.cli.arguments import Parser, add_allow_import, count_argument
from nmmo_lab.cli.setting_flags import add_flag, given_settings
from nmmo_sim.settings import Engine, EnvSettings
from reinforcement_learning.settings import Device

_ACTIONS = {
    "list": "print the tasks",
    "check": "name each task that is malformed, always complete or impossible",
    "embed": "give the tasks vectors from a language model",
    "export": "write a pickle for nmmo, or tables for TensorBoard's embedding projector",
    "plot": "draw the tasks' vectors in two dimensions",
    "stats": "print how a run has done on each task",
}
# The `env` settings that decide what a task's progress can be
_SETTINGS_OF_CHECK = (
    "team_size",
    "rules",
    "num_agents",
    "num_npcs",
    "max_episode_length",
    "map_size",
    "spawn_immunity",
)


def run(parser: Parser, arguments: Sequence[str]) -> None:
    subparsers = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    actions = {name: subparsers.add_parser(name, help=text, description=text) for name, text in _ACTIONS.items()}
    _add_flags(actions)
    if arguments[:1] == ["--tsv"]:  # This flag may come before the action.
        arguments = [*arguments[1:], "--tsv"]
    _run_action(parser.read(arguments))


def _add_flags(actions: Mapping[str, argparse.ArgumentParser]) -> None:
    for name, action in actions.items():
        if name != "stats":
            action.add_argument("set", metavar="SET", help="a task set or a task file")
            add_allow_import(action)

    actions["list"].add_argument("--tsv", action="store_true", help="tab-separated, with a header")
    actions["check"].add_argument(
        "--engine", choices=get_args(Engine), default="native", help="the engine that plays the tasks [native]"
    )
    game = actions["check"].add_argument_group("env", "The game in which the tasks will be played.")
    for key in _SETTINGS_OF_CHECK:
        field = EnvSettings.model_fields[key]
        add_flag(game, "env", key, field, shown_default=field.default)

    embed = actions["embed"]
    embed.add_argument(
        "-o", "--output", type=Path, metavar="FILE.npz", help="the file to write [SET.npz, in the working folder]"
    )
    embed.add_argument(
        "--model", help="a language model's name on the Hugging Face hub, or its folder [deepseek-coder-1.3b-instruct]"
    )
    embed.add_argument(
        "--dtype",
        choices=["float32", "bfloat16", "float16"],
        default="float32",
        help="the precision in which the model runs [float32]",
    )
    embed.add_argument(
        "--batch-size",
        type=count_argument(),
        default=16,
        metavar="N",
        help="prompts to read at once, which does not change the vectors [16]",
    )
    embed.add_argument("--device", choices=get_args(Device), default="auto", help="where the model runs [auto]")
    embed.add_argument("--trust-remote-code", action="store_true", help="run code that comes with the model")

    export = actions["export"]
    export.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE.pkl",
        help="the pickle to write; without this flag or --projector, the pickle and the tables are both written",
    )
    export.add_argument("--projector", type=Path, metavar="DIR", help="write vectors.tsv and metadata.tsv there")
    export.add_argument(
        "--task-size",
        type=count_argument(8, 16384),
        metavar="N",
        help="the width of the vectors, if the tasks have none yet [2048]",
    )

    plot = actions["plot"]
    plot.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="a .png, .pdf or .svg [SET.png, in the working folder]"
    )

    stats = actions["stats"]
    stats.add_argument("run", type=Path, metavar="RUN", help="a run's folder")
    stats.add_argument("--last", type=count_argument(), metavar="N", help="only since its Nth latest policy file [all]")


def _run_action(args: argparse.Namespace) -> None:
    from nmmo_lab.workflows import task_tools

    if args.action == "stats":
        task_tools.print_task_statistics(args.run, args.last)
        return

    source = task_tools.TaskSource(args.set, args.allow_import)
    match args.action:
        case "list":
            task_tools.list_tasks(source, as_tsv=args.tsv)
        case "check":
            from nmmo_lab.workflows.task_check import check_task_source

            check_task_source(args.set, args.allow_import, args.engine, given_settings(args).get("env", {}))
        case "embed":
            task_tools.embed_tasks(
                source,
                args.output,
                model=args.model,
                dtype=args.dtype,
                batch_size=args.batch_size,
                device_name=args.device,
                trust_remote_code=args.trust_remote_code,
            )
        case "export":
            task_tools.export_tasks(source, args.output, projector=args.projector, task_size=args.task_size)
        case "plot":
            task_tools.plot_tasks(source, args.output)

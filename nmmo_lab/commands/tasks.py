"""List the tasks of a set or a task file."""

from collections.abc import Sequence

from nmmo_lab.arguments import Parser


def run(parser: Parser, arguments: Sequence[str]) -> None:
    parser.add_argument("action", choices=["list"])
    parser.add_argument("set", metavar="SET", help="training, heldout, sample_eval, or a task file")
    parser.add_argument("--tsv", action="store_true", help="tab-separated, with a header")
    options = parser.read(arguments)

    from curriculum_generation.curriculum import load_curriculum

    tasks = load_curriculum(options.set).tasks
    if options.tsv:
        print("name\tsampling_weight", *(f"{task.name}\t{task.weight:g}" for task in tasks), sep="\n")
    else:
        print("index  weight  name", *(f"{i:5}  {t.weight:6g}  {t.name}" for i, t in enumerate(tasks)), sep="\n")

"""Play every policy file (*.pt) of a folder on the held-out tasks or in a --game, and write the results."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from evaluation.settings import DEBUG_EPISODES, DEFAULT_EPISODES, OPPONENT, EvaluationMode
from nmmo_lab.cli.arguments import Parser, count_argument
from nmmo_lab.cli.play_flags import add_play_flags
from nmmo_lab.config.flags import given_settings
from nmmo_sim.settings import Vectorization


def run(parser: Parser, arguments: Sequence[str]) -> int:
    add = parser.add_argument
    add("policy_dir", type=Path, metavar="POLICY_DIR", help="a folder of policies or of runs, which gets the results")
    add("more_runs", type=Path, nargs="*", metavar="RUNS", help="more runs, or folders of them")
    add(
        "mode",
        choices=get_args(EvaluationMode),
        help=f"pve: each policy in turn has all the seats, or plays to win against {OPPONENT}; pvp: they share them",
    )
    add("-t", "--task-file", metavar="TASKS", help="a task set or task file [heldout, or team for team_tasks]")
    add(
        "-n",
        "--num-episode",
        type=count_argument(),
        metavar="N",
        help="episodes in a repeat [{pve} for pve, {pvp} for pvp]".format(**DEFAULT_EPISODES),
    )
    add(
        "-r",
        "--repeat",
        type=count_argument(),
        default=1,
        metavar="N",
        help="repeats, each with its own seed and file [1]",
    )
    add("--save-file-prefix", metavar="PREFIX", help="results go to PREFIX_<seed>.json [eval_<mode>]")
    add(
        "--deal-tasks",
        action="store_true",
        help="deal every task to every policy, by its weight in the score, instead of drawing: fewer episodes do",
    )
    add("--wrong-tasks", action="store_true", help="the control: show each agent another task's vector")
    add(
        "--checkpoints",
        type=count_argument(),
        metavar="N",
        help="of each run in a folder of runs, evenly spaced [the last]",
    )
    add("--debug", action="store_true", help=f"play {DEBUG_EPISODES} episodes")
    add("--vectorization", choices=get_args(Vectorization), dest="run.vectorization", help="it does not change results")
    add_play_flags(parser)
    options = parser.read(arguments)

    from evaluation.many_runs import folder_requests
    from nmmo_lab.workflows.evaluation import evaluation_request, run_evaluations

    request = evaluation_request(
        options.policy_dir,
        options.mode,
        options.config,
        given_settings(options),
        episodes=options.num_episode or (DEBUG_EPISODES if options.debug else DEFAULT_EPISODES[options.mode]),
        seed=options.seed,
        repeats=options.repeat,
        tasks=options.task_file,
        deal_tasks=options.deal_tasks,
        yardsticks=options.yardstick,
        prefix=options.save_file_prefix,
        agent_sources=options.agent,
        allow_import=options.allow_import,
        wrong_tasks=options.wrong_tasks,
    )
    return run_evaluations(folder_requests(request, [options.policy_dir, *options.more_runs], options.checkpoints))

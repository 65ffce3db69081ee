"""Play a folder's policy files (*.pt), or named ones, on the held-out tasks or in a --game, and write the results."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from agent_zoo.core.players.naming import is_own_player
from agent_zoo.core.policies.builtin import is_single_policy
from evaluation.playing.garbage import make_full_collections_rare
from evaluation.settings import DEBUG_EPISODES, DEFAULT_EPISODES, OPPONENT, EvaluationMode
from nmmo_common.errors import UserError
from nmmo_lab.cli.arguments import Parser, count_argument
from nmmo_lab.cli.play_flags import add_play_flags
from nmmo_lab.cli.setting_flags import given_settings
from nmmo_sim.settings import Vectorization
from reinforcement_learning.runs.run_files import population_folders

log = logging.getLogger(__name__)


def _add_flags(parser: Parser) -> None:
    parser.add_argument(
        "policy_dir",
        type=Path,
        metavar="POLICY_DIR",
        help="a folder of policies or of runs, which gets the results; or a policy, such as builtin:adept",
    )
    parser.add_argument(
        "more_runs", type=Path, nargs="*", metavar="RUNS", help="more runs, folders of runs, or policies"
    )
    parser.add_argument(
        "mode",
        choices=get_args(EvaluationMode),
        help=f"in pve each policy in turn has all the seats, or plays against {OPPONENT}; in pvp they share them",
    )
    parser.add_argument(
        "-t", "--task-file", metavar="TASKS", help="a task set or task file [heldout, or team for team_tasks]"
    )
    parser.add_argument(
        "-n",
        "--num-episode",
        type=count_argument(),
        metavar="N",
        help="episodes in a repeat [{pve} for pve, {pvp} for pvp]".format(**DEFAULT_EPISODES),
    )
    parser.add_argument(
        "-r",
        "--repeat",
        type=count_argument(),
        default=1,
        metavar="N",
        help="repeats, each with its own seed and file [1]",
    )
    parser.add_argument("--save-file-prefix", metavar="PREFIX", help="results go to PREFIX_<seed>.json [eval_<mode>]")
    parser.add_argument(
        "--deal-tasks",
        action="store_true",
        help="deal every task to every policy, by its weight in the score, so that fewer episodes are needed",
    )
    parser.add_argument("--wrong-tasks", action="store_true", help="the control: show each agent another task's vector")
    parser.add_argument(
        "--seats",
        metavar="NAME=N,...",
        help="in pvp, the players that take part and the seats of each, as in adept=1,tactician=127 [equal shares]",
    )
    parser.add_argument(
        "--checkpoints",
        type=count_argument(),
        metavar="N",
        help="how many evenly spaced policy files of each run to play [only the last]",
    )
    parser.add_argument(
        "--jobs",
        type=count_argument(),
        metavar="N",
        help="processes that play, whose number does not change the results [one for each core]",
    )
    parser.add_argument("--debug", action="store_true", help=f"play {DEBUG_EPISODES} episodes")
    parser.add_argument(
        "--vectorization",
        choices=get_args(Vectorization),
        dest="run.vectorization",
        help="where the worlds run, which does not change the results",
    )
    add_play_flags(parser)


def run(parser: Parser, arguments: Sequence[str]) -> int:
    _add_flags(parser)
    args = parser.read(arguments)
    default_episodes = DEBUG_EPISODES if args.debug else DEFAULT_EPISODES[args.mode]
    sources = [args.policy_dir, *args.more_runs]
    for source in sources:
        if is_own_player(str(source)) and not source.exists():
            raise UserError(f"{source} is a player. Give it with --yardstick, and name a folder for the results.")
    # The populations of one run can meet each other and yardsticks, with their last policy files.
    populations_meet = bool(population_folders(args.policy_dir)) and (args.mode == "pvp" or bool(args.yardstick))
    names_policies = populations_meet or any(is_single_policy(source) for source in sources)

    make_full_collections_rare()  # This comes before torch is loaded.
    from evaluation.many_runs import folder_requests
    from evaluation.protocol.seats import parse_seats
    from nmmo_lab.api.policies import requests_for
    from nmmo_lab.workflows.evaluation import evaluation_request, run_evaluations

    request = evaluation_request(
        None if names_policies else args.policy_dir,
        args.mode,
        args.config,
        given_settings(args),
        episodes=args.num_episode or default_episodes,
        seed=args.seed,
        repeats=args.repeat,
        tasks=args.task_file,
        deal_tasks=args.deal_tasks,
        yardsticks=args.yardstick,
        prefix=args.save_file_prefix,
        agent_sources=args.agent,
        allow_import=args.allow_import,
        wrong_tasks=args.wrong_tasks,
        jobs=args.jobs,
        seats=None if args.seats is None else parse_seats(args.seats),
    )
    if not names_policies:
        return run_evaluations(folder_requests(request, sources, args.checkpoints))

    if args.checkpoints:
        raise UserError("--checkpoints is for runs and folders of runs. Leave it out.")
    [request] = requests_for(sources, request, output=None, checkpoints=None)
    exit_code = run_evaluations([request])
    if not exit_code:
        log.info("`nmmo-lab summarize %s` prints the scores.", request.folder)
    return exit_code

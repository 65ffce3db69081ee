"""From the flags of `evaluate` to an evaluation."""

import argparse

from evaluation.request import EvaluationRequest
from evaluation.runs import evaluate_folders
from nmmo_lab.config.games import read_game
from nmmo_lab.config.settings import Settings
from nmmo_lab.progress import progress_bar


def run_evaluation(options: argparse.Namespace, settings: Settings) -> int:
    request = EvaluationRequest(
        folder=options.policy_dir,
        mode=options.mode,
        episodes=options.num_episode,
        seed=options.seed,
        repeats=options.repeat,
        tasks=options.task_file,
        deal_tasks=options.deal_tasks,
        env=read_game(options, options.mode),
        yardsticks=options.yardstick,
        prefix=options.save_file_prefix,
        agent_sources=options.agent,
        allow_import=options.allow_import,
        engine=settings.run.engine,
        vectorization=settings.run.vectorization,
        device=settings.train.device,
        worker_timeout=settings.run.worker_timeout,
        wrong_tasks=options.wrong_tasks,
    )
    return evaluate_folders(request, [options.policy_dir, *options.more_runs], options.checkpoints, progress_bar)

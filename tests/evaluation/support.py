"""Helpers that the tests of evaluation share."""

import itertools
import json
import signal
from pathlib import Path

from evaluation.match import Match


def env_flags(settings):
    """Return the command line's flags for a dict of `env` settings."""
    return [f"--env.{key}={value}" for key, value in settings.items()]


def read_json(path):
    return json.loads(Path(path).read_text())


def folder_contents(folder="."):
    """Return the bytes of each file in a folder, by name."""
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def play_to_the_end(match):
    """Play a match and return its lives."""
    for _ in match.ticks():
        pass
    return match.lives


def play_ticks(match, num_ticks):
    ticks = match.ticks()
    for _ in range(num_ticks):
        next(ticks)


def send_sigterm_every(num_ticks, monkeypatch):
    """Make the process get a SIGTERM whenever its matches have played another `num_ticks` ticks."""
    record = Match._record
    tick_numbers = itertools.count(1)

    def record_and_signal(match, tick):
        record(match, tick)
        if next(tick_numbers) % num_ticks == 0:
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(Match, "_record", record_and_signal)


def rerun_until_finished(cli, *arguments, max_attempts):
    """Run a command again and again until it succeeds, and return the exit codes of the attempts before that."""
    exit_codes = []
    for _ in range(max_attempts):
        exit_code, _ = cli(*arguments)
        if exit_code == 0:
            return exit_codes
        exit_codes.append(exit_code)
    raise AssertionError(f"It had not finished after {max_attempts} attempts, whose exit codes were {exit_codes}.")

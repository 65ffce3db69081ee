"""Short ways to make a training request from flags and a config file's content."""

from pathlib import Path

import yaml

from nmmo_lab.cli.training_flags import request_from_flags
from nmmo_lab.config.files import resolved_config
from tests.helpers import ROOT

LISTING = yaml.safe_load((ROOT / "config.yaml").read_text())


def request_of(*flags, file=None):
    """Return the request of these flags. `file` is written to a config file, which is passed with --config."""
    if file is None:
        return request_from_flags(flags)
    Path("mine.yaml").write_text(yaml.dump(file, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper)))
    return request_from_flags([*flags, "--config", "mine.yaml"])


def settings_of(*flags, file=None):
    return request_of(*flags, file=file).settings


def swift_settings(*flags, file=None):
    return settings_of("-a", "swift", *flags, file=file)


def with_values(file, section, **values):
    """Return a copy of a config file's content, with some values of one section changed or added."""
    return file | {section: file.get(section, {}) | values}


def run_file(settings):
    """Return the content of the config file that a run with these settings writes."""
    return yaml.safe_load(resolved_config(settings))

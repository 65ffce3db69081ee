"""Every value in a config file counts, unless the file says `listing: true`. Older files keep their meaning."""

import pytest
import yaml

from agent_zoo.registry import BUILTIN_AGENTS, PUBLISHED_AGENTS
from tests.helpers import ROOT, SAMPLES, reference
from tests.nmmo_lab.config.support import LISTING, request_of, run_file, settings_of, swift_settings, with_values

DEFAULT_GAMMA = 0.99
SWIFT_GAMMA = 0.997
UPSTREAM_WIDTHS = {"input_size": 256, "hidden_size": 256}
UPSTREAM_ONLY_KEYS = ("env_pool", "envs_per_batch", "maps_path")


def without_keys(mapping, *keys):
    return {key: value for key, value in mapping.items() if key not in keys}


# swift has a section in a listing, which would win whatever the rule. Without it, only the rule keeps swift's gamma.
GENERAL_PART = without_keys(LISTING, "swift")
VERSION_1_PART = without_keys(GENERAL_PART, "listing") | {"version": 1}


@pytest.fixture
def upstream_file():
    return yaml.safe_load(reference("upstream_config.yaml").read_text())


def test_what_a_plain_file_says_wins_even_where_it_is_the_default():
    request = request_of("-a", "swift", file={"train": {"gamma": 0.99, "gae_lambda": 0.95, "optimizer": "adam"}})
    train = request.settings.train
    assert (train.gamma, train.gae_lambda, train.optimizer) == (0.99, 0.95, "adam")
    assert request.notes == []

    shape = swift_settings(file={"policy": UPSTREAM_WIDTHS, "recurrent": UPSTREAM_WIDTHS}).shape
    assert (shape.width, shape.row_width, shape.lstm_width) == (256, 256, 256)


@pytest.mark.parametrize(
    ("file", "gamma"),
    [
        pytest.param(GENERAL_PART, SWIFT_GAMMA, id="listing"),
        pytest.param({"listing": True, "train": {"gamma": 0.99}}, SWIFT_GAMMA, id="listing of one line"),
        pytest.param(without_keys(GENERAL_PART, "listing"), DEFAULT_GAMMA, id="key removed"),
        pytest.param(GENERAL_PART | {"listing": False}, DEFAULT_GAMMA, id="key false"),
        pytest.param({"train": LISTING["train"], "debug": LISTING["debug"]}, DEFAULT_GAMMA, id="long plain file"),
        pytest.param(GENERAL_PART | {"agent": "swift"}, DEFAULT_GAMMA, id="listing that names the agent"),
    ],
)
def test_the_key_and_not_the_length_decides_whether_a_repeated_default_counts(file, gamma):
    assert swift_settings(file=file).train.gamma == gamma


@pytest.mark.parametrize(
    ("file", "gamma"),
    [
        pytest.param(VERSION_1_PART, SWIFT_GAMMA, id="whole"),
        pytest.param(with_values(VERSION_1_PART, "train", gamma=0.9), 0.9, id="value edited"),
        pytest.param(without_keys(VERSION_1_PART, "version"), SWIFT_GAMMA, id="version removed"),
        pytest.param({"version": 1, "train": LISTING["train"]}, SWIFT_GAMMA, id="other sections removed"),
        pytest.param({"version": 1, "train": {"gamma": 0.99}}, DEFAULT_GAMMA, id="cut down"),
        pytest.param(VERSION_1_PART | {"listing": False}, DEFAULT_GAMMA, id="key added"),
    ],
)
def test_a_copy_of_a_version_1_listing_means_what_it_did(file, gamma):
    assert swift_settings(file=file).train.gamma == gamma


def test_an_edited_copy_of_upstreams_file_means_what_it_did(upstream_file):
    without_agents = without_keys(upstream_file, *PUBLISHED_AGENTS, "debug", "sweep")
    without_ignored_keys = upstream_file | {
        section: without_keys(upstream_file[section], *UPSTREAM_ONLY_KEYS) for section in ("train", "env")
    }
    for file in (upstream_file, without_agents, without_ignored_keys):
        train = swift_settings("--train.device", "cpu", file=with_values(file, "train", ent_coef=0.5)).train
        assert (train.gamma, train.ent_coef) == (SWIFT_GAMMA, 0.5)

    cut_down = upstream_file | {"train": {"gamma": 0.99, "env_pool": True}}
    assert swift_settings(file=cut_down).train.gamma == DEFAULT_GAMMA


def test_a_runs_file_counts_in_full_for_its_agent_and_is_a_listing_for_another():
    assert swift_settings(file=run_file(swift_settings("--train.gamma", 0.99))).train.gamma == DEFAULT_GAMMA
    of_takeru = without_keys(run_file(settings_of("-a", "takeru")), "reward_wrapper")  # swift has other rewards.
    assert swift_settings(file=of_takeru).train.gamma == SWIFT_GAMMA


@pytest.mark.parametrize("agent", BUILTIN_AGENTS)
@pytest.mark.parametrize("flags", [(), ("--debug",), ("--preset", "gpu", "--syllabus")])
def test_an_untouched_listing_changes_nothing_and_says_nothing(agent, flags):
    request = request_of("-a", agent, *flags, "--config", ROOT / "config.yaml")
    assert request.settings == settings_of("-a", agent, *flags)
    assert request.notes == []


def test_only_an_edited_value_that_gives_way_to_the_agents_section_is_named():
    request = request_of("-a", "swift", "--train.device", "cpu", file=with_values(LISTING, "train", gamma=0.9))
    assert request.settings == swift_settings("--train.device", "cpu")
    assert request.notes == ["These values of mine.yaml give way to swift's: train.gamma 0.9."]


def test_a_listing_of_upstreams_widths_gives_swift_its_own():
    file = {"listing": True, "policy": UPSTREAM_WIDTHS, "recurrent": UPSTREAM_WIDTHS}
    request = request_of("-a", "swift", file=file)
    assert request.settings.shape == swift_settings().shape
    assert request.notes == []


def test_upstreams_file_gives_swift_its_own_shape_and_on_a_gpu_its_preset(with_gpu):
    theirs = swift_settings("--config", reference("upstream_config.yaml"))
    ours = swift_settings("--train.device", "cuda")
    assert theirs.shape == ours.shape
    assert theirs.as_layer()["train"] == ours.as_layer()["train"]


@pytest.mark.parametrize("agent", PUBLISHED_AGENTS)
@pytest.mark.parametrize("debug", [(), ("--debug",)])
def test_our_defaults_are_upstreams_and_its_file_loads_unchanged(agent, debug):
    flags = ("-a", agent, "--train.device", "cpu", *debug)
    ours = settings_of(*flags)
    theirs = settings_of(*flags, "--config", reference("upstream_config.yaml"))
    assert ours.shape == theirs.shape
    for section in ("train", "env", "reward_wrapper"):
        assert ours.as_layer()[section] == theirs.as_layer()[section]


def test_training_with_upstreams_file_says_once_what_has_no_effect(succeeds):
    output = succeeds("train", "--config", reference("upstream_config.yaml"), "--debug", "--train.total-timesteps", 1)
    assert [output.count(key) for key in UPSTREAM_ONLY_KEYS] == [1, 1, 1]
    assert "give way" not in output


def test_config_yaml_is_what_the_settings_declare(succeeds):
    assert (ROOT / "config.yaml").read_text() == succeeds("config"), "Run `make docs`."


def test_a_version_2_listing_keeps_its_meaning():
    sample = str(SAMPLES / "config_v2.yaml")
    train = settings_of("-a", "swift", "--config", sample).train
    assert (train.gamma, train.ent_coef) == (SWIFT_GAMMA, 0.5)
    assert settings_of("-a", "takeru", "--config", sample).train.update_epochs == 1

"""From flags and a config file to the settings of each population."""

from pathlib import Path

import pytest

from nmmo_common.errors import UserError
from nmmo_lab.cli.training_flags import request_from_flags
from nmmo_lab.config.files import default_config
from nmmo_lab.workflows.training_facts import training_facts
from tests.helpers import code_blocks


def request_of(flags, config=None):
    if config:
        Path("config.yaml").write_text(config)
    return request_from_flags([*flags.split(), "--train.device", "cpu"])


def settings_of(flags, config=None):
    return {name: member.settings for name, member in request_of(flags, config).populations.items()}


@pytest.mark.parametrize("config", [None, default_config()], ids=["no file", "a listing"])
def test_each_has_its_agents_values_but_for_the_shared_ones(config):
    settings = settings_of("--populations adept,adept,swift,takeru", config)
    assert list(settings) == ["adept_1", "adept_2", "swift", "takeru"]
    assert [own.train.gae_lambda for own in settings.values()] == [0.75, 0.75, 0.5, 0.95]
    for own in settings.values():
        assert (own.run.curriculum, own.train.num_envs, own.env) == ("training_broad", 12, settings["adept_1"].env)


def test_a_flag_beats_a_populations_section_and_that_beats_the_rest_of_the_file():
    config = """
    train: {gamma: 0.1, clip_coef: 0.1, ent_coef: 0.1}
    swift: {train: {clip_coef: 0.3, ent_coef: 0.3}}
    populations:
      swift_2: {run: {learner: mappo}, train: {ent_coef: 0.5, vf_coef: 0.5}}
    """
    first, second = settings_of("--populations swift,swift --train.vf-coef 0.7", config).values()
    assert (first.run.learner, first.train.ent_coef) == ("ppo", 0.3)
    assert (second.run.learner, second.train.gamma, second.train.clip_coef) == ("mappo", 0.1, 0.3)
    assert (second.train.ent_coef, second.train.vf_coef) == (0.5, 0.7)


def test_the_guides_file_names_its_own_populations():
    [config] = code_blocks("guide/populations.md", "yaml")
    settings = settings_of("", config)
    assert {name: own.run.learner for name, own in settings.items()} == {"hunters": "ppo", "foragers": "mappo"}
    assert list(settings_of("--populations foragers,foragers,swift")) == ["foragers_1", "foragers_2", "swift"]


def test_one_population_is_a_single_policy():
    request = request_of("--populations swift")
    assert not request.populations
    assert request.settings.as_config() == request_of("-a swift").settings.as_config()
    assert request_of("", "populations: {only: {agent: swift, train: {gamma: 0.5}}}").settings.train.gamma == 0.5


def test_a_teacher_fades_by_the_middle_of_the_run():
    settings = settings_of("--populations swift,swift --imitation.teacher forager --train.total-timesteps 4e5")
    assert settings["swift_1"].imitation.fade_steps == 1e5


def test_rewards_for_the_others_losses_are_facts_without_a_pool():
    request = request_of(
        "--populations swift,swift", "populations: {swift_2: {reward_wrapper: {opponent_kill_weight: 1}}}"
    )
    facts = training_facts(request, request.load_tasks("heldout"))
    assert facts["swift_2/reward_wrapper.opponent_kill_weight"] == 1
    assert "swift_1/reward_wrapper.opponent_kill_weight" not in facts


@pytest.mark.parametrize(
    ("flags", "config", "message"),
    [
        ("", "populations: {a: {agent: swift, env: {game: survive}}}", "populations.a has env.game, which all"),
        ("", "populations: {a: {agent: swift, train: {num_envs: 3}}}", "train.num_envs, which all"),
        ("", "populations: {a: {agent: swift, rules: {NPC_LEVEL_MAX: 2}}}", "env.rules, which all"),
        ("", "populations: {a: {agent: swift}, b: {agent: swift, train: {gama: 1}}}", "Population b.*gamma"),
        ("", "populations: {a: {agent: swift}, b: {}}", "b names no agent"),
        ("", "populations: {a: {agent: swift}, A: {agent: swift}}", "two populations would be called"),
        ("", "populations: {../a: {agent: swift}}", "cannot be called"),
        ("", "populations: [swift, some.module]", "cannot be called"),
        ("", "populations: [swift, antigravity]", "is not under agent_zoo/"),
        ("", "populations: 3", "populations should hold"),
        ("", "{agent: swift, populations: [swift, swift]}", "both `agent` and `populations`"),
        ("", "populations: {a: {agent: swift}, b: {agent: swift, run: {learner: x.py:Y}}}", "--allow-import x.py"),
        ("--populations adept,swift", "swift: {train: {num_envs: 3}}", "section swift has train.num_envs 3"),
        ("--populations swift,swift", "populations: {swift_1: {agent: adept}}", "has the agent adept"),
        ("--populations adept,swift --policy.blocks 2", None, "Population swift: policy.blocks"),
        ("--populations swift,,swift", None, "empty name"),
        ("--populations swift,swfit", None, "no agent 'swfit'"),
        ("--populations swift,swift -a swift", None, "Leave out -a"),
        ("--populations " + ",".join(["swift"] * 33), None, "the limit is 32"),
        ("--populations swift,swift,swift --game team_battle --env.team-size 64", None, "team_battle has 2"),
    ],
)
def test_what_cannot_be_is_refused(flags, config, message):
    with pytest.raises(UserError, match=message):
        request_of(flags, config)

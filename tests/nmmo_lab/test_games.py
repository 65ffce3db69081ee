"""Choosing games and rules, and training on them."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

from agent_zoo.core.policies.policy_file import load_policy
from curriculum_generation.curriculum import load_curriculum
from nmmo_lab.cli.training_flags import request_from_flags
from nmmo_lab.workflows.training import make_trainer
from nmmo_sim.actions import TOKEN, Head
from nmmo_sim.game import EntityColumn
from nmmo_sim.games import GAMES
from nmmo_sim.games.rule_book import RULES
from nmmo_sim.settings import EnvSettings
from tests.helpers import TINY, read_metrics

SMALL = [*TINY, "--no-track", "--env.num-npcs", "0", "--train.total-timesteps", "1500"]


def tiny_trainer(flags):
    return make_trainer(request_from_flags([*TINY, *flags.split()]).settings)


def test_rules_merge_by_name_through_the_layers():
    Path("my rules.yaml").write_text(
        "\ufeffenv: {game: [king_of_the_hill]}\r\n"
        "rules:\r\n  death_fog_speed: 1/8\r\n  PLAYER_N: 32\r\n  RESOURCE_BASE: 5e1\r\n"
    )
    flags = shlex.split("--config 'my rules.yaml' --rule RESOURCE_BASE=70 --env.num-agents 48 --rule MAP_CENTER=64")
    env = request_from_flags(flags).settings.env
    assert env.rules == {"DEATH_FOG_SPEED": 0.125, "MAP_CENTER": 64, "RESOURCE_BASE": 70}
    assert (env.game, env.num_agents, env.map_size) == ("king_of_the_hill", 48, 64)


def test_what_the_user_chose_wins_over_the_game_and_skips_its_draw():
    [usual] = EnvSettings(game="meta:kh_only").setups
    assert usual.rules["MAP_CENTER"] == 60
    assert usual.rules["RESOURCE_RESILIENT_POPULATION"] == 1
    assert len(usual.draws) == 2

    [chosen] = EnvSettings(game="meta:kh_only", death_fog_tick=7, map_size=48).setups
    assert chosen.rules["MAP_CENTER"] == 48
    assert chosen.rules["DEATH_FOG_ONSET"] == 7
    assert list(chosen.draws) == ["DEATH_FOG_SPEED"]

    [fixed] = EnvSettings(game="meta:kh_only", difficulty="fixed").setups
    assert (fixed.rules["DEATH_FOG_ONSET"], fixed.rules["DEATH_FOG_SPEED"], fixed.level) == (32, 1 / 16, 200)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--game king_of_the_hil", "no game 'king_of_the_hil'. Did you mean 'king_of_the_hill'"),
        ("--game survive=0,tasks", "weight of the game survive is '0'"),
        ("--game meta:mini_gen,meta:kh_only", "meta:kh_only is named twice"),
        ("--rule RESOURCE_DEPLETON_RATE=3", "Did you mean 'RESOURCE_DEPLETION_RATE'"),
        ("--rule RESOURCE_DEPLETION_RATE", "should be NAME=VALUE"),
        ("--rule RESOURCE_DEPLETION_RATE=2.5", "should be a whole number from 0 to 1000"),
        ("--rule DEATH_FOG_SPEED=1/0", "should be a number from 0 to 7"),
        ("--rule DEATH_FOG_SPEED=0.5", "no effect in tasks .* needs fog"),
        ("--rule TERRAIN_VOID=0.1", "no effect in nmmo 2.1.2"),
        ("--rule COMBAT_MAGE_REACH=4", "set COMBAT_ALLOW_FLEXIBLE_STYLE to false"),
        ("--rule PLAYER_N=24", "env.num_agents is 16 and the rule PLAYER_N is 24"),
        ("--rule PROGRESSION_LEVEL_MAX=20", "native engine takes 1 to 15. Pass --engine nmmo"),
        ("--env.num-agents 129", "native engine takes 1 to 128. Pass --engine nmmo"),
        ("--rule PLAYER_VISION_RADIUS=8 --engine nmmo", r"frames hold 1 to 7. nmmo_lab.nmmo_env\("),
        ("--rule ITEM_SYSTEM_ENABLED=no --rule EXCHANGE_SYSTEM_ENABLED=yes", "then needs ITEM_SYSTEM_ENABLED"),
        ("--game sandwich --rule RESOURCE_BASE=50", "no effect in sandwich .* the RESOURCE system"),
        ("--game sandwich --rule NPC_SYSTEM_ENABLED=false", "sandwich needs NPC_SYSTEM_ENABLED"),
        ("--game tasks,radio_raid --env.num-agents 40 --rule NPC_SPAWN_PASSIVE=0.1", "not spawn its first wave"),
        ("--game sandwich --env.team-size 4", "always has eight teams"),
        ("--env.team-size 4", "tasks has no teams"),
        ("--game team_battle --env.team-size 5", "16 agents in teams of 5"),
        ("--game team_battle --env.difficulty 20", "has 0 games with levels"),
        ("--game team_battle --train.pool-kernel 0,0,1", "splits a team of team_battle"),
        ("--game survive --sampler learnable", "needs games that draw tasks"),
        ("--game comm_together -a swift", "swift cannot play comm_together: .* Use adept"),
    ],
)
def test_what_cannot_be_obeyed_is_refused_with_the_fix(refuses, flags, message):
    output = refuses("train", *SMALL, *flags.split())
    assert re.search(message, output), output


def test_the_commands_list_every_game_and_rule(succeeds):
    games = succeeds("games")
    assert all(f"{name} " in games for name in GAMES)

    rules = succeeds("rules", "--game", "sandwich")
    assert re.findall(r"^(\w+) = ", rules, re.MULTILINE) == list(RULES)
    assert "DEATH_FOG_SPEED = 0.1\n" in rules
    assert "RESOURCE_BASE = 100 (no effect in sandwich)" in rules


def test_a_task_file_serves_agents_and_teams_with_their_own_tasks():
    entries = [{"predicate": "TickGE", "args": {"num_tick": 9}, "reward_to": whom} for whom in ("team", "agent")]
    Path("both.yaml").write_text(yaml.safe_dump({"tasks": entries}))
    both = load_curriculum("both.yaml")
    kinds_by_game = {"tasks": ["agent"], "team_tasks": ["team"], "team_battle,tasks": ["agent", "team"]}
    for game, kinds in kinds_by_game.items():
        tasks = both.for_games(EnvSettings(game=game)).tasks
        assert [task.name.rpartition(":")[2] for task in tasks] == kinds
    vectors = both.for_games(EnvSettings(game="team_battle")).vectors("task-file", 32)
    assert vectors[0, [0, 15, 16]].tolist() == np.float16([1.446, -1.849, 0]).tolist()


def test_a_decided_game_is_terminal_and_pays_its_outcome():
    flags = "-a takeru --reward-wrapper.explore-bonus-weight 0 "
    flags += "--game survive --env.max-episode-length 5 --reward-wrapper.outcome-weight 7 --env.num-npcs 0"
    with tiny_trainer(flags) as trainer:
        steps = trainer.collector.collect()
    is_last = steps.agents("tick") == 4
    assert torch.equal(steps.terminated, is_last)
    assert not steps.next_value[is_last].any()
    # Each of the five ticks pays a fifth of the task, and the last one also pays the outcome's weight.
    torch.testing.assert_close(steps.reward, torch.where(is_last, 7.2, 0.2).double())


def test_a_pool_is_seated_by_the_teams_of_each_game_and_nobody_strikes_a_teammate():
    flags = "-a swift --game team_battle,race_to_center --env.team-size 4 --train.pool-kernel 0,1 "
    flags += "--env.spawn-immunity 0 --train.num-envs 6 --env.num-npcs 0"
    with tiny_trainer(flags) as trainer:
        trainer.seats.draw_opponents(["tactician"], 0)
        steps = trainer.collector.collect()
    ids = steps.agents("id")
    is_in_team = steps.agents("team_size") == 4
    is_alone = steps.agents("team_size") == 1
    assert set(ids[is_alone].tolist()) == set(range(1, 17, 2))
    assert set(ids[is_in_team].tolist()) == {1, 2, 3, 4, 9, 10, 11, 12}
    # A team starts on one tile, where nmmo's masks force an attack.
    assert not steps.agents("state")[is_in_team][:, EntityColumn.DAMAGE].any()


def test_adept_sends_tokens_that_its_team_hears():
    with tiny_trainer("-a adept --game comm_together") as trainer:
        steps = trainer.collector.collect()
    assert steps.slots.shape[1] == len(Head) + 1
    assert steps.slots[:, TOKEN].unique().tolist() == list(range(8))
    heard = trainer.actor.store.agents["state"][steps.next_observation, EntityColumn.MESSAGE]
    assert torch.equal(heard, steps.slots[:, TOKEN] + 1)


@pytest.mark.slow
def test_a_run_on_a_mix_continues_exactly_and_its_policy_records_the_game(succeeds):
    flags = [*TINY, "--no-track", "-a", "adept", "--game", "meta:mini_gen,team_tasks", "--rule", "HORIZON=40"]
    flags += ["--rule", "PLAYER_BASE_HEALTH=40", "--train.no-anneal-lr"]
    for name, steps in (("whole", 5000), ("halves", 2000), ("halves", 5000)):
        succeeds("train", *flags, "--train.total-timesteps", steps, "-n", name)

    whole = load_policy(max(Path("runs/whole").glob("model_*.pt")))
    halves = load_policy(max(Path("runs/halves").glob("model_*.pt")))
    torch.testing.assert_close(whole.network.state_dict(), halves.network.state_dict(), atol=0, rtol=0)
    assert whole.game["game"] == "meta:mini_gen,team_tasks"
    assert whole.game["rules"]["PLAYER_BASE_HEALTH"] == 40

    logged = {name for line in read_metrics("runs/whole") for name in line}
    lengths_by_game = {name for name in logged if name.startswith("games/") and name.endswith("/length")}
    assert len(lengths_by_game) > 2

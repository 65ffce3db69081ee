"""Shaping, filters and statistics on native frames, against values worked out from real nmmo's own objects."""

import functools
from collections import defaultdict

import numpy as np
import pytest

from nmmo_sim.actions import Head, to_nmmo_action
from nmmo_sim.game import EntityColumn
from nmmo_sim.reference.env import Env
from nmmo_sim.scripted.drivers import adventurer
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart
from reinforcement_learning.collection.episode_statistics import EpisodeStatistics
from tests.helpers import busy_frames, make_actor, make_policy, make_world_config

GROUPS = {
    "armor": (2, 3, 4),
    "weapon": (5, 6, 7),
    "tool": (8, 9, 10, 11, 12),
    "ammo": (13, 14, 15),
    "consumable": (16, 17),
}
FLAGS = {
    "eat_food": 1,
    "drink_water": 2,
    "score_hit": 11,
    "player_kill": 12,
    "consume_item": 21,
    "harvest_item": 24,
    "list_item": 32,
    "buy_item": 34,
}
SKILLS = ("melee", "range", "mage", "fishing", "herbalism", "prospecting", "carving", "alchemy")
YAOFENG = {"attack_bonus_weight": 0.005}  # published as 0, which would check nothing


class Diary:
    """One agent's episode, kept in plain Python."""

    def __init__(self):
        self.events, self.kinds, self.unique, self.total = [], set(), 0, 0
        self.before = (100, 0, 0, 0)

    def rewards(self, player, events, reward, died, ended):
        new = 0
        for row in events:
            new += row[3] in (12, 33) or tuple(row[3:6]) not in self.kinds
            self.kinds.add(tuple(row[3:6]))
        self.events += events
        self.unique += new
        self.total += reward
        explore = 0.01 * min(new, 3)
        top_exp = max(getattr(player, f"{skill}_exp").val for skill in SKILLS)
        now = (player.health.val, top_exp, player.history.damage_inflicted, player.gold.val)
        health, exp, damage, gold = np.subtract(now, self.before)
        self.before, gear = now, player.equipment
        defense = (gear.melee_defense + gear.range_defense + gear.mage_defense) / 45
        strength = 0.1 * (0.03 * health + 0.002 * exp + 0.04 * defense + 0.005 * damage + 0.001 * gold)
        return {
            "neurips23_start_kit": reward + explore + 0.03 * (not died and player.resources.health_restore > 0),
            "takeru": reward + (0 if ended else explore),
            "yaofeng": reward + (0 if ended else strength),
            "plain": 0 if died else reward,
        }

    def statistics(self, player, tick, died, killed, before):
        def rows(*codes):
            return [
                dict(zip(("type", "level", "number", "gold", "target"), r[4:], strict=True))
                for r in self.events
                if r[3] in codes
            ]

        task, levels = player.my_task, [getattr(player, f"{skill}_level").val for skill in SKILLS]
        stats = {
            "cod/attacked": killed,
            "cod/starved": died and not killed and before[EntityColumn.FOOD] == 0,
            "cod/dehydrated": died and not killed and before[EntityColumn.WATER] == 0,
            "cod/fog": False,
            "cod/king_died": False,
            "task/completed": task.completed,
            "task/max_progress": task._max_progress,
            "task/pcnt_2_reward_signal": task.reward_signal_count >= 2,
            "task/pcnt_0p2_max_progress": task._max_progress >= 0.2,
            "achieved/max_combat_level": max(levels[:3]),
            "achieved/max_harvest_skill_consum": max(levels[3:5]),
            "achieved/max_harvest_skill_ammo": max(levels[5:]),
            "achieved/max_progress_to_center": max((r["number"] for r in rows(3)), default=0),
            "achieved/earned_gold": sum(r["gold"] for r in rows(33)),
            "achieved/max_damage": max((r["number"] for r in rows(11)), default=0),
            "achieved/agent_kill_count": sum(r["target"] > 0 for r in rows(12)),
            "achieved/npc_kill_count": sum(r["target"] < 0 for r in rows(12)),
            "achieved/unique_events": self.unique,
            "event/harvest_weapon": any(r["type"] in GROUPS["weapon"] for r in rows(24)),
            **{f"event/{name}": bool(rows(code)) for name, code in FLAGS.items()},
        }
        for group, types in GROUPS.items():
            stats[f"achieved/max_{group}_level"] = max(
                (r["level"] for r in rows(24, 26, 34) if r["type"] in types), default=np.nan
            )
            if group != "consumable":
                stats[f"event/equip_{group}"] = any(r["type"] in types for r in rows(25))
        return {"length": tick, "return": self.total} | {f"stats/{name}": value for name, value in stats.items()}


def test_rewards_and_statistics_equal_those_from_nmmos_state_over_two_episodes():
    game = make_world_config(num_agents=64, max_episode_length=130, map_size=96, spawn_immunity=5)
    worlds, env, rng, statistics = make_worlds(game, 1), Env(game), np.random.default_rng(0), EpisodeStatistics(1)
    wrappers = {name: make_policy(name).wrapper for name in ("neurips23_start_kit", "takeru")}
    wrappers |= {
        "yaofeng": make_policy("yaofeng", **YAOFENG).wrapper,
        "plain": make_policy(use_custom_reward=False).wrapper,
    }
    seen = defaultdict(set)
    for start in (EpisodeStart(5), EpisodeStart()):
        frame, diaries = worlds.step(NO_ACTIONS, {0: start}), defaultdict(Diary)
        env.begin(start)
        statistics.observe(frame)
        while not frame.worlds["over"][0]:
            before = frame.select(~frame.ended)
            actions, ids = adventurer(before, rng), before.agents["id"].tolist()
            actions[before.agents["id"] % 8 == 1] = -1  # some do nothing, so that every statistic varies
            frame = worlds.step(actions, {})
            _, base, died, cut_off, _ = env.step(dict(zip(ids, map(to_nmmo_action, actions), strict=True)))
            statistics.add_rewards(frame.seats, frame.reward)
            statistics.observe(frame)
            ours = {name: wrapper.reward(before, frame) for name, wrapper in wrappers.items()}
            events, players = env.realm.event_log.get_data(tick=env.realm.tick), env.realm.players.corporeal
            for row, agent in enumerate(ids):
                ended, own_events = died[agent] or cut_off[agent], events[events[:, 1] == agent].tolist()
                expected = diaries[agent].rewards(players[agent], own_events, base[agent], died[agent], ended)
                assert {name: rewards[row] for name, rewards in ours.items()} == pytest.approx(expected)
                if ended:
                    report = {name: float(v[0]) for name, v in statistics.report(frame.select(np.array([row]))).items()}
                    death = died[agent], agent in events[events[:, 3] == 12, 8], before.agents["state"][row]
                    expected = diaries[agent].statistics(players[agent], env.realm.tick, *death)
                    assert report == pytest.approx({name: float(v) for name, v in expected.items()}, nan_ok=True)
                    for name, value in report.items():
                        seen[name].add(str(value))
    assert [name for name, values in seen.items() if len(values) < 2] == ["stats/cod/fog", "stats/cod/king_died"]


@functools.cache
def _frame():
    return busy_frames()[0].select(~busy_frames()[0].agents["died"])


@pytest.mark.parametrize("name", ["takeru", "yaofeng", "hybrid"])
def test_no_giving(name):
    assert _frame().legal()[Head.GIVE_TARGET][:, :-1].any()
    legal = make_actor(make_policy(name)).act(_frame()).frame.numpy().legal()
    for head, only in ((Head.GIVE_ITEM, 12), (Head.GIVE_TARGET, 100), (Head.GOLD_TARGET, 100), (Head.GOLD_AMOUNT, 0)):
        assert set(np.nonzero(legal[head])[1]) == {only}
    unfiltered = make_actor(make_policy(name, disable_give=False)).act(_frame()).frame.numpy().legal()
    np.testing.assert_array_equal(unfiltered[Head.GIVE_TARGET], _frame().legal()[Head.GIVE_TARGET])


def test_yaofeng_spares_dangerous_npcs_and_may_then_do_nothing():
    before, after = (
        _frame().legal()[Head.ATTACK_TARGET],
        make_actor(make_policy("yaofeng")).act(_frame()).frame.numpy().legal()[Head.ATTACK_TARGET],
    )
    agent, option, entities = _frame().in_view()
    dangerous = entities[:, EntityColumn.NPC_TYPE] > 1
    assert before[agent, option][dangerous].any()
    np.testing.assert_array_equal(after[agent, option], before[agent, option] & ~dangerous)
    np.testing.assert_array_equal(after[:, -1], ~after[:, :-1].any(axis=1))


def test_the_start_kit_never_repeats_a_price_and_forgets_it_at_birth():
    actor, frame = make_actor(make_policy("neurips23_start_kit")), _frame()
    first = actor.act(frame).actions[:, Head.SELL_PRICE]
    np.testing.assert_array_equal(np.nonzero(~actor.act(frame).frame.numpy().legal()[Head.SELL_PRICE])[1], first)
    reborn = frame.select(np.arange(len(frame)))
    reborn.agents["born"] = True
    assert set(np.nonzero(~actor.act(reborn).frame.numpy().legal()[Head.SELL_PRICE])[1]) == {0}


@pytest.mark.parametrize("price", [-1, 99, 2**15])
def test_the_start_kit_closes_no_price_after_one_that_is_none(price):
    mask = _frame().legal()
    make_policy("neurips23_start_kit").wrapper.restrict(_frame(), mask, np.full((len(_frame()), 12), price))
    np.testing.assert_array_equal(mask.flags, _frame().legal().flags)

"""The published agents' shaping and filters, and the statistics of a life, against values from real nmmo's objects."""

from collections import defaultdict, namedtuple

import numpy as np
import pytest

from nmmo_sim.actions import Head, to_nmmo_action
from nmmo_sim.game import EntityColumn
from nmmo_sim.reference.env import Env
from nmmo_sim.scripted.drivers import adventurer
from nmmo_sim.vector.engines import make_worlds
from nmmo_sim.worlds import NO_ACTIONS, EpisodeStart
from reinforcement_learning.collection.episode_statistics import EpisodeStatistics
from tests.agent_zoo.frames import living, options_left
from tests.helpers import make_actor, make_policy, make_world_config

# nmmo's own codes are written out here, so that the expected values share nothing with the product.
GROUPS = {
    "armor": (2, 3, 4),
    "weapon": (5, 6, 7),
    "tool": (8, 9, 10, 11, 12),
    "ammo": (13, 14, 15),
    "consumable": (16, 17),
}
EVENT_CODES = {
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
# A row of nmmo's event log.
LoggedEvent = namedtuple("LoggedEvent", "recorded entity tick code type level number gold target")


class Diary:
    """One agent's episode, kept in plain Python."""

    def __init__(self):
        self.events = []
        self.kinds_of_event = set()
        self.unique_events = 0
        self.total_reward = 0
        self.standing = (100, 0, 0, 0)  # Health, top experience, damage inflicted and gold.

    def add_events(self, events):
        """Return how many of them count as new. Kills and earnings always do."""
        num_new = 0
        for event in events:
            kind = (event.code, event.type, event.level)
            if event.code in (12, 33) or kind not in self.kinds_of_event:
                num_new += 1
            self.kinds_of_event.add(kind)
        self.events += events
        self.unique_events += num_new
        return num_new

    def rewards(self, player, events, reward, died, ended):
        """Add a tick, and return what each wrapper should pay for it."""
        self.total_reward += reward
        explore = 0.01 * min(self.add_events(events), 3)
        healing = 0.03 if not died and player.resources.health_restore > 0 else 0

        top_exp = max(getattr(player, f"{skill}_exp").val for skill in SKILLS)
        standing = (player.health.val, top_exp, player.history.damage_inflicted, player.gold.val)
        health, exp, damage, gold = np.subtract(standing, self.standing)
        self.standing = standing
        gear = player.equipment
        defense = (gear.melee_defense + gear.range_defense + gear.mage_defense) / 45
        strength = 0.1 * (0.03 * health + 0.002 * exp + 0.04 * defense + 0.005 * damage + 0.001 * gold)
        return {
            "neurips23_start_kit": reward + explore + healing,
            "takeru": reward + (0 if ended else explore),
            "yaofeng": reward + (0 if ended else strength),
            "plain": 0 if died else reward,
        }

    def statistics(self, player, tick, died, killed, before):
        """Return what should be reported of the life. `before` is the agent's row on the tick before it ended."""

        def logged(*codes):
            return [event for event in self.events if event.code in codes]

        task = player.my_task
        levels = [getattr(player, f"{skill}_level").val for skill in SKILLS]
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
            "achieved/max_progress_to_center": max((event.number for event in logged(3)), default=0),
            "achieved/earned_gold": sum(event.gold for event in logged(33)),
            "achieved/max_damage": max((event.number for event in logged(11)), default=0),
            "achieved/agent_kill_count": sum(event.target > 0 for event in logged(12)),
            "achieved/npc_kill_count": sum(event.target < 0 for event in logged(12)),
            "achieved/unique_events": self.unique_events,
            "event/harvest_weapon": any(event.type in GROUPS["weapon"] for event in logged(24)),
            **{f"event/{name}": bool(logged(code)) for name, code in EVENT_CODES.items()},
        }
        for group, types in GROUPS.items():
            stats[f"achieved/max_{group}_level"] = max(
                (event.level for event in logged(24, 26, 34) if event.type in types), default=np.nan
            )
            if group != "consumable":
                stats[f"event/equip_{group}"] = any(event.type in types for event in logged(25))
        return {"length": tick, "return": self.total_reward} | {f"stats/{name}": value for name, value in stats.items()}


def play_on_both_engines(worlds, frame, env, rng):
    """Play from `frame` to the end. Yield each tick's native frames before and after, and nmmo's own result."""
    while not frame.worlds["over"][0]:
        before = frame.select(~frame.ended)
        actions = adventurer(before, rng)
        actions[before.agents["id"] % 8 == 1] = -1  # Some do nothing, so that every statistic varies.
        frame = worlds.step(actions, {})
        nmmo_actions = dict(zip(before.agents["id"].tolist(), map(to_nmmo_action, actions), strict=True))
        yield before, frame, env.step(nmmo_actions)


def test_rewards_and_statistics_equal_those_from_nmmos_state_over_two_episodes():
    game = make_world_config(num_agents=64, max_episode_length=130, map_size=96, spawn_immunity=5)
    worlds = make_worlds(game, 1)
    env = Env(game)
    rng = np.random.default_rng(0)
    statistics = EpisodeStatistics(1)
    wrappers = {
        "neurips23_start_kit": make_policy("neurips23_start_kit").wrapper,
        "takeru": make_policy("takeru").wrapper,
        # This weight was published as 0, which would check nothing.
        "yaofeng": make_policy("yaofeng", attack_bonus_weight=0.005).wrapper,
        "plain": make_policy(use_custom_reward=False).wrapper,
    }
    values_reported = defaultdict(set)

    for start in (EpisodeStart(5), EpisodeStart()):
        diaries = defaultdict(Diary)
        first_frame = worlds.step(NO_ACTIONS, {0: start})
        env.begin(start)
        statistics.observe(first_frame)
        for before, frame, (_, nmmo_rewards, died, cut_off, _) in play_on_both_engines(worlds, first_frame, env, rng):
            statistics.add_rewards(frame.seats, frame.reward)
            statistics.observe(frame)
            rewards = {name: wrapper.reward(before, frame) for name, wrapper in wrappers.items()}
            events = [LoggedEvent(*row) for row in env.realm.event_log.get_data(tick=env.realm.tick).tolist()]
            killed = {event.target for event in events if event.code == EVENT_CODES["player_kill"]}

            for row, agent in enumerate(before.agents["id"].tolist()):
                diary = diaries[agent]
                player = env.realm.players.corporeal[agent]
                ended = died[agent] or cut_off[agent]
                own_events = [event for event in events if event.entity == agent]
                expected = diary.rewards(player, own_events, nmmo_rewards[agent], died[agent], ended)
                assert {name: reward[row] for name, reward in rewards.items()} == pytest.approx(expected)
                if not ended:
                    continue

                report = statistics.report(frame.select(np.array([row])))
                report = {name: float(values[0]) for name, values in report.items()}
                last_row = before.agents["state"][row]
                expected = diary.statistics(player, env.realm.tick, died[agent], agent in killed, last_row)
                assert report == pytest.approx({name: float(value) for name, value in expected.items()}, nan_ok=True)
                for name, value in report.items():
                    values_reported[name].add(str(value))

    never_varied = [name for name, values in values_reported.items() if len(values) < 2]
    assert never_varied == ["stats/cod/fog", "stats/cod/king_died"]


def open_options(legal, head):
    """Return the open options of one head, agent after agent."""
    return np.nonzero(legal[head])[1]


@pytest.mark.parametrize("name", ["takeru", "yaofeng", "hybrid"])
def test_giving_is_closed_unless_the_setting_allows_it(name):
    could_give_to = living().legal()[Head.GIVE_TARGET]
    assert could_give_to[:, :-1].any()

    left = options_left(make_actor(make_policy(name)), living())
    for head, only in ((Head.GIVE_ITEM, 12), (Head.GIVE_TARGET, 100), (Head.GOLD_TARGET, 100), (Head.GOLD_AMOUNT, 0)):
        assert set(open_options(left, head)) == {only}

    left = options_left(make_actor(make_policy(name, disable_give=False)), living())
    np.testing.assert_array_equal(left[Head.GIVE_TARGET], could_give_to)


def test_yaofeng_spares_dangerous_npcs_and_may_then_do_nothing():
    frame = living()
    before = frame.legal()[Head.ATTACK_TARGET]
    after = options_left(make_actor(make_policy("yaofeng")), frame)[Head.ATTACK_TARGET]
    agent, option, entities = frame.in_view()
    is_dangerous = entities[:, EntityColumn.NPC_TYPE] > 1

    assert before[agent, option][is_dangerous].any()
    np.testing.assert_array_equal(after[agent, option], before[agent, option] & ~is_dangerous)
    np.testing.assert_array_equal(after[:, -1], ~after[:, :-1].any(axis=1))


def test_the_start_kit_never_repeats_a_price_and_forgets_it_at_birth():
    actor = make_actor(make_policy("neurips23_start_kit"))
    frame = living()

    def closed_prices():
        return np.nonzero(~options_left(actor, frame)[Head.SELL_PRICE])[1]

    first_prices = actor.act(frame).actions[:, Head.SELL_PRICE]
    np.testing.assert_array_equal(closed_prices(), first_prices)
    frame.agents["born"] = True
    assert set(closed_prices()) == {0}


@pytest.mark.parametrize("price", [-1, 99, 2**15])
def test_the_start_kit_closes_no_price_after_one_that_is_out_of_range(price):
    frame = living()
    legal = frame.legal()
    make_policy("neurips23_start_kit").wrapper.restrict(frame, legal, np.full((len(frame), 12), price))
    np.testing.assert_array_equal(legal.flags, frame.legal().flags)

"""The built-in agents' rewards and filters in plain NumPy, to check the compiled ones against."""

import numpy as np

from agent_zoo.rewards import RewardWrapper, explore_bonus, forbid_giving
from nmmo_sim.actions import Head
from nmmo_sim.frame import ALWAYS_NEW_EVENTS, seat_of
from nmmo_sim.game import EXP_COLUMN, FULL, EntityColumn, Event, ItemColumn, NpcType

_DEFENSE_UNIT = 45
_NEEDS = [EntityColumn.HEALTH, EntityColumn.FOOD, EntityColumn.WATER]
_COMFORT = 1 - (1 - np.arange(FULL + 1) / FULL) ** 2  # The last mouthful matters more than the first.
_TOP_EXPERIENCE = 1737  # level 10
_MASTERY = (np.arange(_TOP_EXPERIENCE + 1) / _TOP_EXPERIENCE) ** 0.75  # about the fraction of the levels gained


class StartKit(RewardWrapper):
    def bonus(self, before, after):
        healed = (after.agents["health_restore"] > 0) & ~after.agents["died"]
        return explore_bonus(after, self.settings) + self.settings.heal_bonus_weight * healed

    def restrict(self, frame, legal, previous_actions):
        legal[Head.SELL_PRICE][np.arange(len(frame)), previous_actions[:, Head.SELL_PRICE]] = False


class Takeru(RewardWrapper):
    def bonus(self, before, after):
        return explore_bonus(after, self.settings) * ~after.ended

    def restrict(self, frame, legal, previous_actions):
        if self.settings.disable_give:
            forbid_giving(legal)


class Yaofeng(RewardWrapper):
    def _worth(self, frame):
        agents = frame.agents
        settings = self.settings
        state = agents["state"].astype(float)
        gold = state[:, EntityColumn.GOLD] * ~agents["born"]  # The first coin counts as gained.
        return (
            settings.hp_bonus_weight * state[:, EntityColumn.HEALTH]
            + settings.exp_bonus_weight * state[:, list(EXP_COLUMN.values())].max(axis=1)
            + settings.attack_bonus_weight * agents["damage_inflicted"]
            + settings.gold_bonus_weight * gold
        )

    def bonus(self, before, after):
        defense = self.settings.defense_bonus_weight * after.agents["defense"] / _DEFENSE_UNIT
        return self.settings.custom_bonus_scale * (self._worth(after) - self._worth(before) + defense) * ~after.ended

    def restrict(self, frame, legal, previous_actions):
        if self.settings.disable_give:
            forbid_giving(legal)
        if self.settings.donot_attack_dangerous_npc:
            agent, option, entities = frame.in_view()
            legal[Head.ATTACK_TARGET][agent, option] &= entities[:, EntityColumn.NPC_TYPE] <= NpcType.PASSIVE


class Swift(RewardWrapper):
    def _standing(self, frame):
        weights = self.settings
        agents = frame.agents
        state = agents["state"]
        experience = np.minimum(state[:, list(EXP_COLUMN.values())], _TOP_EXPERIENCE)
        return (
            weights.needs_weight * _COMFORT[state[:, _NEEDS]].sum(axis=1)
            + weights.skill_weight * _MASTERY[experience].sum(axis=1)
            + weights.gold_weight * np.sqrt(state[:, EntityColumn.GOLD] + 4.0)
            + weights.gear_weight * agents["defense"] / 3
            + weights.depth_weight * agents["exploration"]
        )

    def _for_events(self, frame):
        weights = self.settings
        events = frame.events.compress(frame.events["entity"] > 0)
        kind = events["event"]
        on_agent = events["target"] > 0
        worth = (
            weights.kill_weight * ((kind == Event.PLAYER_KILL) & ~on_agent) * np.sqrt(events["level"], dtype=float)
            + weights.trade_weight * ((kind == Event.EARN_GOLD) | (kind == Event.BUY_ITEM))
            - weights.aggression_cost * ((kind == Event.SCORE_HIT) & on_agent)
            - weights.novelty_weight * np.isin(kind, ALWAYS_NEW_EVENTS)  # They could be repeated for ever.
        )
        seats = frame.seats
        by_seat = np.bincount(seat_of(events["world"], events["entity"]), worth, seats.max(initial=0) + 1)
        return by_seat[seats] + weights.novelty_weight * frame.agents["new_events"]

    def bonus(self, before, after):
        progress = self._standing(after) - self._standing(before) + self._for_events(after)
        task = (self.settings.task_weight - 1) * after.agents["task_reward"]
        return np.where(after.agents["died"], 0.0, progress + task + self.settings.alive_weight)

    def restrict(self, frame, legal, previous_actions):
        def keep_first(head, limit):
            """Close all but the first `limit` options that point at something. Return whether any is left open."""
            pointers = legal[head][:, :-1]
            pointers &= pointers.cumsum(axis=1) <= limit
            return pointers.any(axis=1)

        # It may always hold fire and stand still.
        legal[Head.ATTACK_TARGET][:, -1] = True
        legal[Head.MOVE][:, -1] = True

        # A head that would have no effect is left with a single option.
        legal[Head.ATTACK_STYLE][~keep_first(Head.ATTACK_TARGET, 15), 1:] = False
        has_gift = legal[Head.GIVE_ITEM][:, :-1].any(axis=1, keepdims=True)
        legal[Head.GIVE_ITEM][~keep_first(Head.GIVE_TARGET, np.where(has_gift, 2, 0)), :-1] = False
        legal[Head.GOLD_AMOUNT][~keep_first(Head.GOLD_TARGET, 2), 1:] = False
        legal[Head.SELL_PRICE][~keep_first(Head.SELL_ITEM, 12), 1:] = False

        for agent, may_buy in zip(frame.agents, legal[Head.BUY_ITEM], strict=True):
            market = frame.items[agent["market_start"] :][: agent["market_count"]]
            may_buy[:-1] = np.isin(np.arange(len(may_buy) - 1), _cheapest_offers(agent, market, may_buy))


def _cheapest_offers(agent, market, may_buy):
    """Return the cheapest offer of each of the first 11 kinds of item, looking from a place that keeps changing."""
    options = np.roll(np.arange(len(market)), -(37 * agent["id"] + 101 * agent["tick"]))
    prices = market[:, ItemColumn.LISTED_PRICE]
    cheapest = {}
    for option in options[may_buy[options]]:
        kind = tuple(market[option, [ItemColumn.TYPE_ID, ItemColumn.LEVEL]])
        if kind in cheapest or len(cheapest) < 11:
            cheapest[kind] = min(cheapest.get(kind, option), option, key=prices.item)
    return list(cheapest.values())


PLAIN_WRAPPERS = {
    "neurips23_start_kit": StartKit,
    "takeru": Takeru,
    "yaofeng": Yaofeng,
    "hybrid": Yaofeng,
    "swift": Swift,
    "adept": Swift,  # In the default game, and with task vectors too narrow to read, it is the same as swift's.
}

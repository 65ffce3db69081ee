"""Whom adept takes for an aggressor with `policy.remembers_aggressors`, and what it is then shown."""

from dataclasses import replace

import numpy as np
import pytest

from agent_zoo.adept import fields
from agent_zoo.adept.aggressors import REPUTATIONS
from agent_zoo.swift.fields import NEAREST_AGENT_START, EntityRow
from nmmo_sim.actions import Head
from nmmo_sim.game import AGENT_CAPACITY, Direction, EntityColumn
from tests.agent_zoo.adept_views import actor_with, agents_on_grass, shown

ME = 1
NPC = -7
# How many rows south of the watcher each entity stands. Agents 2 and 3 are in its reach.
ROWS_SOUTH = {ME: 0, 2: -1, 3: 3, 4: 6, NPC: 2}


def scene(tick, *blows):
    """Return what agent 1 sees after these blows, each an attacker and its victim."""
    frame = agents_on_grass(1, tick)
    ids = list(ROWS_SOUTH)
    entities = np.repeat(frame.agents["state"], len(ids), axis=0)
    entities[:, EntityColumn.ID] = ids
    entities[:, EntityColumn.ROW] += list(ROWS_SOUTH.values())
    entities[:, EntityColumn.HEALTH] = 100
    for attacker, victim in blows:
        entities[ids.index(victim), [EntityColumn.ATTACKER_ID, EntityColumn.DAMAGE]] = attacker, 10
        entities[[ids.index(attacker), ids.index(victim)], EntityColumn.LATEST_COMBAT_TICK] = tick

    frame = replace(frame, entities=entities, seen=np.arange(len(ids), dtype=np.int32))
    frame.agents["state"] = entities[0]
    frame.agents["seen_count"] = len(ids)
    legal = frame.legal()
    legal[Head.ATTACK_TARGET][:, :-1] = False
    legal[Head.ATTACK_TARGET][0, : len(ids)] = [0 < abs(rows) <= 3 for rows in ROWS_SOUTH.values()]
    frame.agents["masks"] = legal.pack()
    return frame


def watcher_of(*ticks):
    """Return an actor that has watched these ticks from tick 30 on. Each is a list of blows."""
    actor = actor_with({"remembers_aggressors": True})
    for tick, blows in enumerate(ticks, start=30):
        shown(actor, scene(tick, *blows))
    return actor


def blame_by(actor):
    return actor.observer.state_dict()["reputations"].numpy().view(REPUTATIONS)[0, 0]["blame"]


def aggressors_of(actor):
    return set(np.flatnonzero(blame_by(actor) > 0))


@pytest.mark.parametrize(
    ("ticks", "aggressors"),
    [
        pytest.param([[(4, 3)]], {4}, id="a blow on a bystander"),
        pytest.param([[(2, ME)]], {2}, id="a blow on the watcher"),
        pytest.param([[(4, 3)], [(3, 4)]], {4}, id="hitting back"),
        pytest.param([[(4, 3)], [], [], [], [(2, 4)]], {4}, id="a third agent punishes it later"),
        pytest.param([[(4, 3), (3, 4)]], set(), id="a fight whose beginning it missed"),
        pytest.param([[(ME, 2)], [(2, ME)]], set(), id="the watcher began it"),
        pytest.param([[(3, NPC), (NPC, 2)]], set(), id="fights with an NPC"),
        pytest.param([[]] * 40 + [[(2, 3)]], {2}, id="trust does not excuse a blow"),
        pytest.param([[(3, 4)]] + [[]] * 7, {3}, id="not yet forgiven"),
        pytest.param([[(3, 4)]] + [[]] * 8, set(), id="forgiven for keeping the peace within reach"),
        pytest.param([[(4, 3)]] + [[]] * 40, {4}, id="peace out of reach proves nothing"),
    ],
)
def test_an_aggressor_is_one_that_hit_a_peaceful_agent(ticks, aggressors):
    assert aggressors_of(watcher_of(*ticks)) == aggressors


def test_blame_and_trust_are_bounded():
    assert blame_by(watcher_of(*[[(4, 3)]] * 40))[[2, 4]].tolist() == [-32, 32]


def test_it_remembers_the_last_agent_of_the_largest_world():
    actor = watcher_of()
    frame = scene(30, (4, 3))
    frame.entities[frame.entities[:, EntityColumn.ATTACKER_ID] == 4, EntityColumn.ATTACKER_ID] = AGENT_CAPACITY
    shown(actor, frame)
    assert aggressors_of(actor) == {AGENT_CAPACITY}


def test_a_teammate_is_never_an_aggressor():
    actor = watcher_of()
    frame = scene(30, (2, 3), (4, ME))
    frame.agents["team_size"] = 2
    shown(actor, frame)
    assert aggressors_of(actor) == {4}


def test_it_is_shown_the_aggressor_in_place_of_the_nearest_agent_and_the_way_there():
    step = shown(watcher_of([(4, 3)]), scene(31))[0]
    assert step["own"][[fields.AGGRESSORS, fields.AGGRESSOR_IN_REACH, fields.HELPERS]].tolist() == [1, 0, 1]
    assert step["own"][NEAREST_AGENT_START + EntityRow.NEARNESS] == pytest.approx(1 - 6 / 7)
    assert np.flatnonzero(step["moves"][:, fields.TO_AGGRESSOR]).tolist() == [Direction.SOUTH]


def test_only_the_aggressors_row_says_so():
    actor = watcher_of([(3, 4)])
    rows = actor.store.features.rows.rows.numpy()[:3]  # Agents 2 and 3 and the NPC, which it can attack.
    assert rows[:, [fields.IS_AGGRESSOR, fields.FIGHTS_AGENTS]].tolist() == [[0, 0], [2, 2], [0, 0]]
    assert rows[:, fields.TRUST].tolist() == [0.25, 0, 0]


def test_without_an_aggressor_in_view_the_agents_own_features_are_as_without_the_setting():
    frame = scene(30, (3, NPC))
    assert shown(watcher_of(), frame).tobytes() == shown(actor_with({}), frame).tobytes()


def test_seeing_a_frame_twice_changes_nothing():
    actor = watcher_of([(4, 3)])
    once = blame_by(actor).tolist()
    actor.values(scene(30, (4, 3)))
    assert blame_by(actor).tolist() == once


def test_the_memory_is_saved_and_a_newborn_has_none():
    restored = watcher_of()
    restored.observer.load_state_dict(watcher_of([(4, 3)]).observer.state_dict())
    assert shown(restored, scene(31))["own"][0, fields.AGGRESSORS] == 1

    newborn = scene(0)
    newborn.agents["born"] = True
    assert shown(restored, newborn)["own"][0, fields.AGGRESSORS] == 0

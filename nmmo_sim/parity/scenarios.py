"""What the engines are made to play: tasks that use every predicate, and varied settings."""

from dataclasses import dataclass, replace
from typing import Any

from nmmo_sim.game import Event
from nmmo_sim.games.setups import drawn_task_kinds
from nmmo_sim.settings import EnvSettings
from nmmo_sim.tasks.definition import Clip, Goal, Predicate, Product, Sum, Task, Threshold
from nmmo_sim.worlds import EpisodeStart, WorldConfig


def _is(name: str, **args: Any) -> Predicate:
    return Predicate(name, args)


_PREDICATES = [
    _is("Success"),
    _is("TickGE"),
    _is("TickGE", num_tick=70),
    _is("CanSeeTile", tile_type="Weeds"),
    _is("StayAlive"),
    _is("StayAlive", target="left_team"),
    _is("AllDead", target="all_foes"),
    _is("AllDead", target="right_team"),
    _is("CheckAgentStatus", target="all_foe_leaders", status="dead"),
    _is("CheckAgentStatus", target="my_team_leader", status="dead"),
    _is("CheckAgentStatus", target="all_foes", status="alive"),
    *[_is("OccupyTile", row=row, col=col) for row, col in ((80, 80), (17, 70), (75, 143), (18, 60), (142, 41))],
    _is("CanSeeAgent", target="left_team_leader"),
    _is("CanSeeGroup", target="right_team"),
    _is("CanSeeGroup", target="all_foes"),
    _is("DistanceTraveled", dist=45),
    _is("AttainSkill", skill="Carving", level=7, num_agent=1),
    _is("AttainSkill", skill="Mage", level=1, num_agent=1),
    _is("GainExperience", skill="Range", experience=333, num_agent=1),
    *[_is("CountEvent", event=event.name, N=7) for event in Event],
    _is("ScoreHit", combat_style="Mage", N=49),
    _is("DefeatEntity", agent_type="npc", level=2, num_agent=3),
    _is("DefeatEntity", agent_type="player", level=1, num_agent=3),
    *[_is(name, amount=23) for name in ("HoardGold", "EarnGold", "SpendGold", "MakeProfit")],
    _is("InventorySpaceGE", space=12),
    _is("OwnItem", item="Arrow", level=1, quantity=17),
    _is("OwnItem", item="Top", level=2, quantity=2),
    _is("EquipItem", item="Hat", level=1, num_agent=2),
    *[_is("FullyArmed", combat_style=style, level=1, num_agent=2) for style in ("Melee", "Range", "Mage")],
    _is("ConsumeItem", item="Ration", level=1, quantity=6),
    _is("HarvestItem", item="Runes", level=2, quantity=9),
    *[_is(name, item="Whetstone", level=1, quantity=31) for name in ("HarvestItem", "FireAmmo", "ListItem", "BuyItem")],
    _is("ProgressTowardCenter"),
    _is("AllMembersWithinRange", dist=3),
    _is("SeizeTile", row=30, col=100, num_ticks=10),
    _is("SeizeCenter", num_ticks=10),
    _is("SeizeQuadCenter", num_ticks=10, quadrant="second", progress_bonus=0.7),
    _is("ProtectLeader", target_protect="left_team_leader", target_destroy="all_foes"),
]
_COMPOSITES: dict[str, Goal] = {
    # These read the agent's last view on the tick of its death, and never complete.
    "Roomy": Product((_is("InventorySpaceGE", space=9), _is("TickGE", num_tick=2000))),
    "Lookout": Sum(
        (
            Product((0.2, _is("CanSeeTile", tile_type="Ore"))),
            Product((0.3, _is("CanSeeGroup", target="all_foes"))),
            Product((0.1, _is("StayAlive"))),
            Product((0.15, _is("AllDead", target="left_team"))),
        )
    ),
    "Meals": Clip(
        Sum((-0.1, _is("CountEvent", event="EAT_FOOD", N=17), Threshold(_is("HoardGold", amount=8), 0.25))), 0.05, 0.9
    ),
}
TASKS = [Task(goal.name, goal.args, goal, 1 + i % 3) for i, goal in enumerate(_PREDICATES)]
TASKS += [Task(label, {}, goal, 5) for label, goal in _COMPOSITES.items()]
_FOR_TEAMS: list[Goal] = [
    _is("StayAlive", target="my_team_leader"),
    _is("AllDead", target="all_foe_leaders"),
    _is("CanSeeAgent", target="my_team_leader"),
    _is("CanSeeGroup", target="all_foe_leaders"),
    Product((_is("AllMembersWithinRange", dist=2), _is("TickGE", num_tick=5000))),
]
TEAM_TASKS = [replace(task, reward_to="team") for task in TASKS]
TEAM_TASKS += [Task(f"Team{i}", {}, goal, 3, reward_to="team") for i, goal in enumerate(_FOR_TEAMS)]


@dataclass(frozen=True)
class Scenario:
    rules: WorldConfig
    driver: str
    starts: tuple[EpisodeStart, ...]  # an episode each, in one world
    cast: bool = False  # give the first episode's tasks to agents that will make progress on them
    least_steps: int = 0  # more episodes follow until there are so many agent steps

    def __str__(self) -> str:
        changed = self.rules.env.model_dump(exclude_defaults=True)
        return " ".join([f"seed {self.starts[0].seed}", self.driver, *(f"{k}={v}" for k, v in changed.items())])


def scenario(
    seed: int,
    driver: str,
    episodes: int = 1,
    evaluation_maps: bool = False,
    early_stop: int = 0,
    cast: bool = False,
    least_steps: int = 0,
    **env: Any,
) -> Scenario:
    settings = EnvSettings(**env)
    tasks = [task for task in TASKS + TEAM_TASKS if task.reward_to in drawn_task_kinds(settings.setups)]
    rules = WorldConfig(tasks, settings, evaluation_maps, early_stop)
    return Scenario(rules, driver, (EpisodeStart(seed),) + (EpisodeStart(),) * (episodes - 1), cast, least_steps)


_ROTATION: list[dict[str, Any]] = [
    {"driver": "random", "episodes": 3},
    {"driver": "outlaw", "episodes": 2, "max_episode_length": 150, "spawn_immunity": 0},
    {"driver": "adventurer", "episodes": 2, "death_fog_tick": 60, "max_episode_length": 220},
    {"driver": "adventurer", "evaluation_maps": True, "cast": True, "resilient_population": 0},
    {"driver": "outlaw", "num_agents": 37, "num_npcs": 512, "map_size": 144, "early_stop": 3, "num_maps": 1280},
    {"driver": "adventurer", "num_agents": 100, "num_npcs": 70, "map_size": 96, "max_episode_length": 400},
]


def scenario_for_seed(seed: int) -> Scenario:
    """Any six seeds in a row cover all drivers and settings, and two of them may run to tick 1024."""
    return scenario(seed, **_ROTATION[(seed - 1) % len(_ROTATION)])


_ENDLESS = ("survive", "team_tasks", "team_battle", "protect_the_king")  # without fog, good play reaches the horizon


def game_scenarios(seed: int, steps: int, **env: Any) -> list[Scenario]:
    """Consecutive episodes in one world, so that difficulty rises. Most steps are played to win, and some at random."""
    is_endless = env.get("game") in _ENDLESS and not env.get("rules")
    foggy: dict[str, Any] = {"death_fog_tick": 100} if is_endless else {}
    return [
        scenario(seed, "rowdy", least_steps=steps - 2 * (steps // 5), **env),
        scenario(seed, "outlaw", least_steps=steps // 5, evaluation_maps=True, **foggy, **env),
        scenario(seed, "random", least_steps=steps // 5, **env),
    ]

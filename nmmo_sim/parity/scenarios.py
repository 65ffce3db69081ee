"""The scenarios that the engines are compared on: tasks that use every predicate, under varied settings."""

from dataclasses import dataclass, replace
from typing import Any

from nmmo_sim.game import Event
from nmmo_sim.games.setups import drawn_task_kinds
from nmmo_sim.settings import EnvSettings
from nmmo_sim.tasks.definition import Clip, Goal, Predicate, Product, Sum, Task, Threshold
from nmmo_sim.worlds import EpisodeStart, WorldConfig


def _goal(name: str, **args: Any) -> Predicate:
    return Predicate(name, args)


_PREDICATES = [
    _goal("Success"),
    _goal("TickGE"),
    _goal("TickGE", num_tick=70),
    _goal("CanSeeTile", tile_type="Weeds"),
    _goal("StayAlive"),
    _goal("StayAlive", target="left_team"),
    _goal("AllDead", target="all_foes"),
    _goal("AllDead", target="right_team"),
    _goal("CheckAgentStatus", target="all_foe_leaders", status="dead"),
    _goal("CheckAgentStatus", target="my_team_leader", status="dead"),
    _goal("CheckAgentStatus", target="all_foes", status="alive"),
    *[_goal("OccupyTile", row=row, col=col) for row, col in ((80, 80), (17, 70), (75, 143), (18, 60), (142, 41))],
    _goal("CanSeeAgent", target="left_team_leader"),
    _goal("CanSeeGroup", target="right_team"),
    _goal("CanSeeGroup", target="all_foes"),
    _goal("DistanceTraveled", dist=45),
    _goal("AttainSkill", skill="Carving", level=7, num_agent=1),
    _goal("AttainSkill", skill="Mage", level=1, num_agent=1),
    _goal("GainExperience", skill="Range", experience=333, num_agent=1),
    *[_goal("CountEvent", event=event.name, N=7) for event in Event],
    _goal("ScoreHit", combat_style="Mage", N=49),
    _goal("DefeatEntity", agent_type="npc", level=2, num_agent=3),
    _goal("DefeatEntity", agent_type="player", level=1, num_agent=3),
    *[_goal(name, amount=23) for name in ("HoardGold", "EarnGold", "SpendGold", "MakeProfit")],
    _goal("InventorySpaceGE", space=12),
    _goal("OwnItem", item="Arrow", level=1, quantity=17),
    _goal("OwnItem", item="Top", level=2, quantity=2),
    _goal("EquipItem", item="Hat", level=1, num_agent=2),
    *[_goal("FullyArmed", combat_style=style, level=1, num_agent=2) for style in ("Melee", "Range", "Mage")],
    _goal("ConsumeItem", item="Ration", level=1, quantity=6),
    _goal("HarvestItem", item="Runes", level=2, quantity=9),
    *[
        _goal(name, item="Whetstone", level=1, quantity=31)
        for name in ("HarvestItem", "FireAmmo", "ListItem", "BuyItem")
    ],
    _goal("ProgressTowardCenter"),
    _goal("AllMembersWithinRange", dist=3),
    _goal("SeizeTile", row=30, col=100, num_ticks=10),
    _goal("SeizeCenter", num_ticks=10),
    _goal("SeizeQuadCenter", num_ticks=10, quadrant="second", progress_bonus=0.7),
    _goal("ProtectLeader", target_protect="left_team_leader", target_destroy="all_foes"),
]
_COMPOSITES: dict[str, Goal] = {
    # These read the agent's last view on the tick of its death, and never complete.
    "Roomy": Product((_goal("InventorySpaceGE", space=9), _goal("TickGE", num_tick=2000))),
    "Lookout": Sum(
        (
            Product((0.2, _goal("CanSeeTile", tile_type="Ore"))),
            Product((0.3, _goal("CanSeeGroup", target="all_foes"))),
            Product((0.1, _goal("StayAlive"))),
            Product((0.15, _goal("AllDead", target="left_team"))),
        )
    ),
    "Meals": Clip(
        Sum((-0.1, _goal("CountEvent", event="EAT_FOOD", N=17), Threshold(_goal("HoardGold", amount=8), 0.25))),
        low=0.05,
        high=0.9,
    ),
}
# The weights differ so that drawing by weight is compared too.
TASKS = [Task(goal.name, goal.args, goal, weight=1 + index % 3) for index, goal in enumerate(_PREDICATES)]
TASKS += [Task(label, {}, goal, weight=5) for label, goal in _COMPOSITES.items()]
_GOALS_FOR_TEAMS: list[Goal] = [
    _goal("StayAlive", target="my_team_leader"),
    _goal("AllDead", target="all_foe_leaders"),
    _goal("CanSeeAgent", target="my_team_leader"),
    _goal("CanSeeGroup", target="all_foe_leaders"),
    Product((_goal("AllMembersWithinRange", dist=2), _goal("TickGE", num_tick=5000))),
]
TEAM_TASKS = [replace(task, reward_to="team") for task in TASKS]
TEAM_TASKS += [Task(f"Team{i}", {}, goal, weight=3, reward_to="team") for i, goal in enumerate(_GOALS_FOR_TEAMS)]


@dataclass(frozen=True)
class Scenario:
    """Some episodes of one world, for two engines to play side by side.

    Attributes:
        world_config: The tasks and the settings.
        driver: The name, in `DRIVERS`, of the player that chooses all actions.
        starts: How each episode begins.
        cast: Whether to give the first episode's tasks to agents that will make progress on them.
        min_steps: More episodes follow until there have been this many agent steps.
    """

    world_config: WorldConfig
    driver: str
    starts: tuple[EpisodeStart, ...]
    cast: bool = False
    min_steps: int = 0

    def __str__(self) -> str:
        changed = self.world_config.env.model_dump(exclude_defaults=True)
        settings = [f"{name}={value}" for name, value in changed.items()]
        return " ".join([f"seed {self.starts[0].seed}", self.driver, *settings])


def scenario(
    seed: int,
    driver: str,
    episodes: int = 1,
    evaluation_maps: bool = False,
    early_stop: int = 0,
    cast: bool = False,
    min_steps: int = 0,
    **env: Any,
) -> Scenario:
    """Return a scenario with these `env` settings and this module's tasks. Only its first episode is seeded."""
    settings = EnvSettings(**env)
    drawn_kinds = drawn_task_kinds(settings.setups)
    tasks = [task for task in TASKS + TEAM_TASKS if task.reward_to in drawn_kinds]
    later_starts = [EpisodeStart()] * (episodes - 1)
    return Scenario(
        world_config=WorldConfig(tasks, settings, evaluation_maps, early_stop),
        driver=driver,
        starts=(EpisodeStart(seed), *later_starts),
        cast=cast,
        min_steps=min_steps,
    )


_ROTATION: list[dict[str, Any]] = [
    {"driver": "random", "episodes": 3},
    {"driver": "outlaw", "episodes": 2, "max_episode_length": 150, "spawn_immunity": 0},
    {"driver": "adventurer", "episodes": 2, "death_fog_tick": 60, "max_episode_length": 220},
    {"driver": "adventurer", "evaluation_maps": True, "cast": True, "resilient_population": 0},
    {"driver": "outlaw", "num_agents": 37, "num_npcs": 512, "map_size": 144, "early_stop": 3, "num_maps": 1280},
    {"driver": "adventurer", "num_agents": 100, "num_npcs": 70, "map_size": 96, "max_episode_length": 400},
]


def scenario_for_seed(seed: int) -> Scenario:
    """Return a scenario of the default game.

    Any six seeds in a row cover all the drivers and settings of the rotation, and two of them may run to tick 1024.
    """
    return scenario(seed, **_ROTATION[(seed - 1) % len(_ROTATION)])


# Without fog, good play reaches the horizon in these games.
_ENDLESS_GAMES = ("survive", "team_tasks", "team_battle", "protect_the_king")


def game_scenarios(seed: int, steps: int, **env: Any) -> list[Scenario]:
    """Return scenarios of one game or mix, with at least `steps` agent steps in all.

    Each has consecutive episodes, so that the level rises. Three fifths of the steps are played to win, a fifth with
    illegal actions, and a fifth at random.
    """
    fifth = steps // 5
    is_endless = env.get("game") in _ENDLESS_GAMES and not env.get("rules")
    fog: dict[str, Any] = {"death_fog_tick": 100} if is_endless else {}
    return [
        scenario(seed, "rowdy", min_steps=steps - 2 * fifth, **env),
        scenario(seed, "outlaw", min_steps=fifth, evaluation_maps=True, **fog, **env),
        scenario(seed, "random", min_steps=fifth, **env),
    ]

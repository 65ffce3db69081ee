"""A player that asks a language model for a plan every so many ticks, and follows it with a script in between."""

import re
from collections.abc import Callable

from nmmo_lab import describe
from nmmo_lab.bots import attack, me, others, step_towards, use

PLANS = ["hunt", "explore", "fish", "herb", "ore", "tree", "crystal"]
QUESTION = f"Which plan is best for your task? Answer with one word: {', '.join(PLANS)}."


class Planner:
    model: Callable[[str], str]  # A subclass sets this to a function from text to text.
    every = 256  # ticks between plans

    def __init__(self, tasks: dict) -> None:
        self.tasks = tasks
        self.plans: dict[int, str] = {}

    def act(self, observations: dict) -> dict:
        for agent, observation in observations.items():
            if observation["CurrentTick"] % self.every == 0:
                prompt = f"{describe(observation)}\nYour task: {self.tasks[agent].description}\n{QUESTION}"
                words = re.findall(r"\w+", self.model(prompt).lower())
                self.plans[agent] = next((word for word in words if word in PLANS), "explore")
        return {agent: follow(self.plans.get(agent, "explore"), seen) for agent, seen in observations.items()}


def follow(plan: str, observation: dict) -> dict:
    own = me(observation)
    need = "water" if own.water < own.food else "foliage"
    action = step_towards(observation, need) if min(own.water, own.food) < 60 else {}
    prey = [other for other in others(observation) if other.id < 0] if plan == "hunt" else []
    if prey:
        action = (action or step_towards(observation, (prey[0].row, prey[0].col))) | attack(observation, prey[0].id)
    elif plan not in ("hunt", "explore"):
        action = action or step_towards(observation, plan)
    return (action or step_towards(observation, (80, 80))) | use(observation, "ration")

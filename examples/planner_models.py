"""The planner with a small real model, and controls whose models ignore the prompt. The first needs `transformers`.

nmmo-lab evaluate FOLDER pve --yardstick examples/planner_models.py:SmolLM
"""

import functools
import random
from typing import Any

from planner import PLANS, Planner


@functools.cache
def load_pipeline() -> Any:
    from transformers import pipeline

    return pipeline("text-generation", "HuggingFaceTB/SmolLM2-135M-Instruct", device="cpu", dtype="float32")


def ask_smollm(prompt: str) -> str:
    # The answer is begun for the model, so that its first few tokens name the plan.
    chat = [{"role": "user", "content": prompt}, {"role": "assistant", "content": "The best plan is:"}]
    [reply] = load_pipeline()(chat, max_new_tokens=5, do_sample=False)
    return reply["generated_text"][-1]["content"]


class SmolLM(Planner):
    model = staticmethod(ask_smollm)


class RandomPlan(Planner):
    model = staticmethod(lambda prompt: random.choice(PLANS))


class AlwaysExplore(Planner):
    model = staticmethod(lambda prompt: "explore")


class AlwaysHunt(Planner):
    model = staticmethod(lambda prompt: "hunt")

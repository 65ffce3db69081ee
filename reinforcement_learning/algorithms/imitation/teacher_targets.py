"""A teacher's choices as a student's targets. Each numbers slots by its own filter, so they meet in nmmo's options."""

from typing import NamedTuple

import torch
from torch import Tensor

from agent_zoo.core.actions.cpu_heads import ILLEGAL
from agent_zoo.core.actions.heads import ActionDistribution
from agent_zoo.core.actions.slots import POINTERS, POINTING_HEADS, SLOT_ORDER, Slots
from nmmo_common.compute.tensors import CPU, RecordTensor
from nmmo_sim.actions import OPTION_COUNTS, OPTION_STARTS, TOKEN, TOKENS, Head
from nmmo_sim.game import System

_POINTING = len(POINTING_HEADS)
_HEAD_AT = [*SLOT_ORDER.tolist(), TOKEN]  # a head's place is its number among a network's heads
_MOST_OPTIONS = int(OPTION_COUNTS.max())
_NEGLIGIBLE = 1e-5
# The first of each pair has an effect only if the second does something.
DEPENDS_ON = {
    Head.ATTACK_STYLE: Head.ATTACK_TARGET,
    Head.GIVE_TARGET: Head.GIVE_ITEM,
    Head.GOLD_AMOUNT: Head.GOLD_TARGET,
    Head.SELL_PRICE: Head.SELL_ITEM,
}
# By place. Tokens have no mask, so their first bit is any.
_LAST_OPTION = torch.tensor([*(OPTION_COUNTS[SLOT_ORDER] - 1), TOKENS - 1])
_FIRST_BIT = torch.tensor([*OPTION_STARTS[SLOT_ORDER], 0])


class TeacherTargets(NamedTuple):
    """A row for each option to which a teacher gives a chance, ordered by agent."""

    agent: Tensor
    head_index: Tensor
    option: Tensor  # nmmo's number, or the student's slot once it is a target
    prob: Tensor

    def where(self, kept: Tensor) -> "TeacherTargets":
        return TeacherTargets(*(column[kept] for column in self))


def _pointers(slots: Slots) -> tuple[Tensor, Tensor, Tensor]:
    """Each one's query, option and flat slot, in rising order. One more, above them all, ends every search."""
    layout, count = slots.layout, slots.totals[POINTERS]
    query, option, slot = (
        torch.nn.functional.pad(column[:count].long(), (0, 1), value=2**40)
        for column in (layout.pointer_query, layout.pointer_option, layout.pointer_slot)
    )
    return query, option, slot


def targets_from_policy(choices: ActionDistribution, slots: Slots, count: int) -> TeacherTargets:
    """For the first `count` agents, since the rest are padding."""
    _, pointer_option, pointer_slot = _pointers(slots)
    parts, first, device = [], 0, pointer_slot.device
    for logits in choices:
        probs = logits[:count].softmax(-1).to(device)
        agent, head, slot = (probs > _NEGLIGIBLE).nonzero().unbind(1)
        parts.append((agent, first + head, slot, probs[agent, head, slot]))
        first += logits.shape[1]
    agent, head_index, slot, prob = map(torch.cat, zip(*parts, strict=True))
    _, heads, width = slots.layout.short_legal.shape
    pointed = pointer_option[torch.searchsorted(pointer_slot, (agent * heads + head_index) * width + slot)]
    option = slot.where(head_index >= _POINTING, pointed.where(slot > 0, _LAST_OPTION.to(device)[head_index]))
    return TeacherTargets(agent, head_index, option, prob).where(agent.argsort(stable=True))


def targets_from_actions(actions: Tensor) -> TeacherTargets:
    """Certainty about each option of `actions` [agents, heads], and nothing about a head that is left out."""
    by_head_index = actions[:, _HEAD_AT[: actions.shape[1]]].long()
    agent, head_index = (by_head_index >= 0).nonzero().unbind(1)
    return TeacherTargets(
        agent, head_index, by_head_index[agent, head_index], torch.ones_like(agent, dtype=torch.float32)
    )


def _by_effect(advice: TeacherTargets, agents: RecordTensor) -> TeacherTargets:
    """Each chance, times the chance that its head has an effect. A style without a target says nothing of styles."""
    agent, head_index, option, prob = advice
    acts = prob.new_zeros(len(agents), len(_HEAD_AT))
    acts.index_put_((agent, head_index), prob * (option != _LAST_OPTION.to(agent.device)[head_index]), accumulate=True)
    effect = torch.ones_like(acts)
    for head, other in DEPENDS_ON.items():
        effect[:, _HEAD_AT.index(head)] = acts[:, _HEAD_AT.index(other)]
    effect[:, TOKEN] = agents["systems"] >> int(System.COMMUNICATION) & 1
    prob = prob * effect[agent, head_index]
    return advice._replace(prob=prob).where(prob > _NEGLIGIBLE)


def to_student_slots(advice: TeacherTargets, agents: RecordTensor, sends_tokens: bool) -> tuple[TeacherTargets, Tensor]:
    """By the slots of a student whose filter left `agents` their masks.

    What the student cannot choose is dropped, and never moved to another option. Also gives each agent's sum of it.
    """
    agent, head_index, option, prob = advice = _by_effect(advice, agents)
    slots, device = Slots(agents, CPU), agent.device
    pointer_query, pointer_option, pointer_slot = _pointers(slots)
    keys, wanted = (
        pointer_query * _MOST_OPTIONS + pointer_option,
        (agent * _POINTING + head_index) * _MOST_OPTIONS + option,
    )
    found = torch.searchsorted(keys, wanted)
    pointing, nothing = head_index < _POINTING, option == _LAST_OPTION.to(device)[head_index]
    slot = option.where(~pointing, (pointer_slot[found] % slots.layout.short_legal.shape[2]).masked_fill(nothing, 0))

    bit = _FIRST_BIT.to(device)[head_index] + option
    is_open = (agents["masks"][agent, bit >> 3] >> (bit & 7) & 1).bool()
    is_open = torch.where(pointing & ~nothing, keys[found] == wanted, is_open).masked_fill(
        head_index == TOKEN, sends_tokens
    )
    dropped = prob.new_zeros(len(agents)).index_put_((agent,), prob * ~is_open, accumulate=True)
    return advice._replace(option=slot).where(is_open), dropped


def kl_from_teacher(targets: Tensor, choices: ActionDistribution) -> tuple[Tensor, Tensor]:
    """KL(teacher || student) for each step, summed over the heads. `targets` are chances [steps, heads, slots].

    A head whose chances sum to less than 1 is compared on those that remain, and counts by their sum. A network can
    close slots of its own accord, such as tokens, so this also gives each step's sum of the chances that fell on those.
    """
    divergences, closed = [], []
    for given, logits in zip(targets.split([block.shape[1] for block in choices], 1), choices, strict=True):
        width = logits.shape[2]
        own = given[..., :width] * (logits > ILLEGAL / 2)
        mass = own.sum(2)
        divergences.append(((own.xlogy(own) - own * logits.log_softmax(-1)).sum(2) - mass.xlogy(mass)).sum(1))
        closed.append((given[..., :width] - own).sum((1, 2)) + given[..., width:].sum((1, 2)))
    return torch.stack(divergences).sum(0), torch.stack(closed).sum(0)

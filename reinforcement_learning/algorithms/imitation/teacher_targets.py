"""Turning a teacher's choices into a student's targets, and the divergence between the two.

A network gives a slot only to the options that its own action filter leaves open, so teacher and student number their
slots differently. They meet in nmmo's options:

    the teacher's slots -> `targets_from_policy` -> nmmo's options -> `to_student_slots` -> the student's slots

A `head_index` is a head's number in the network's order, `SLOT_ORDER`, in which the pointing heads come first and the
token comes last.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from agent_zoo.core.actions.cpu_heads import ILLEGAL
from agent_zoo.core.actions.heads import ActionDistribution
from agent_zoo.core.actions.slots import POINTERS, POINTING_HEADS, SLOT_ORDER, Slots
from nmmo_common.compute.tensors import CPU, RecordTensor
from nmmo_sim.actions import OPTION_COUNTS, OPTION_STARTS, TOKEN, TOKENS, Head
from nmmo_sim.game import System

# The first head of each pair has an effect only if the second does something.
DEPENDS_ON = {
    Head.ATTACK_STYLE: Head.ATTACK_TARGET,
    Head.GIVE_TARGET: Head.GIVE_ITEM,
    Head.GOLD_AMOUNT: Head.GOLD_TARGET,
    Head.SELL_PRICE: Head.SELL_ITEM,
}

_NUM_POINTING_HEADS = len(POINTING_HEADS)
_MAX_OPTIONS = int(OPTION_COUNTS.max())
_MIN_PROB = 1e-5  # Less probable options are left out of the targets.
_ABOVE_ANY_POINTER = 2**40

# These three are indexed by `head_index`.
_HEAD_OF_INDEX = [*SLOT_ORDER.tolist(), TOKEN]
_LAST_OPTION = torch.tensor([*(OPTION_COUNTS[SLOT_ORDER] - 1), TOKENS - 1])  # For a pointing head, it is "do nothing".
_FIRST_MASK_BIT = torch.tensor([*OPTION_STARTS[SLOT_ORDER], 0])  # Tokens have no mask, so any bit will do for them.


class TeacherTargets(NamedTuple):
    """A teacher's action probabilities, with a row for each option that has any, ordered by agent."""

    agent: Tensor  # the agent's row in the frame
    head_index: Tensor
    option: Tensor  # nmmo's number for it, or the student's slot after `to_student_slots`
    prob: Tensor

    def select(self, rows: Tensor) -> "TeacherTargets":
        """Return the rows that a mask or some indices pick."""
        return TeacherTargets(*(column[rows] for column in self))

    def to(self, device: torch.device) -> "TeacherTargets":
        return TeacherTargets(*(column.to(device) for column in self))


class _Pointers(NamedTuple):
    """The legal options of the pointing heads, in rising order. A last row, above them all, ends every search."""

    query: Tensor  # agent * pointing heads + head_index
    option: Tensor
    flat_slot: Tensor  # its place in the flattened `short_legal`

    @classmethod
    def of(cls, slots: Slots) -> "_Pointers":
        layout = slots.layout
        count = slots.totals[POINTERS]
        columns = (layout.pointer_query, layout.pointer_option, layout.pointer_slot)
        return cls(*(functional.pad(column[:count].long(), (0, 1), value=_ABOVE_ANY_POINTER) for column in columns))


def targets_from_policy(choices: ActionDistribution, slots: Slots, count: int) -> TeacherTargets:
    """Return a policy's probabilities by nmmo's options, for its first `count` agents, since the rest are padding."""
    pointers = _Pointers.of(slots)
    device = pointers.flat_slot.device

    # The distribution comes in blocks of heads, each [agents, heads, slots].
    blocks = []
    first_head = 0
    for logits in choices:
        probs = logits[:count].softmax(-1).to(device)
        agent, head_in_block, slot = (probs > _MIN_PROB).nonzero().unbind(1)
        blocks.append((agent, first_head + head_in_block, slot, probs[agent, head_in_block, slot]))
        first_head += logits.shape[1]
    agent, head_index, slot, prob = map(torch.cat, zip(*blocks, strict=True))

    # A pointing head's slot 0 does nothing, and its other slots are pointers. For any other head, a slot is an option.
    _, num_heads, num_slots = slots.layout.short_legal.shape
    flat_slot = (agent * num_heads + head_index) * num_slots + slot
    pointed_at = pointers.option[torch.searchsorted(pointers.flat_slot, flat_slot)]
    option_if_pointing = torch.where(slot > 0, pointed_at, _LAST_OPTION.to(device)[head_index])
    option = torch.where(head_index < _NUM_POINTING_HEADS, option_if_pointing, slot)
    return TeacherTargets(agent, head_index, option, prob).select(agent.argsort(stable=True))


def targets_from_actions(actions: Tensor) -> TeacherTargets:
    """Return a probability of 1 for each of `actions` [agents, heads], and no row for a head that is left out."""
    options = actions[:, _HEAD_OF_INDEX[: actions.shape[1]]].long()
    agent, head_index = (options >= 0).nonzero().unbind(1)
    return TeacherTargets(agent, head_index, options[agent, head_index], torch.ones_like(agent, dtype=torch.float32))


def to_student_slots(
    targets: TeacherTargets, agents: RecordTensor, sends_tokens: bool
) -> tuple[TeacherTargets, Tensor]:
    """Renumber a teacher's targets from nmmo's options to a student's slots.

    What the student cannot choose is dropped, and is never moved to another option.

    Args:
        targets: The teacher's, by nmmo's options.
        agents: The agents' records, with the masks that the student's filter left them.
        sends_tokens: Whether the student has a head for tokens.

    Returns:
        The targets by slot, and [agents] the sum of each agent's probabilities that were dropped.
    """
    targets = _weighted_by_effect(targets, agents)
    agent, head_index, option, prob = targets
    device = agent.device
    is_pointing_head = head_index < _NUM_POINTING_HEADS
    is_last_option = option == _LAST_OPTION.to(device)[head_index]

    # Look each option up among the student's pointers.
    slots = Slots(agents, CPU)
    pointers = _Pointers.of(slots)
    pointer_keys = pointers.query * _MAX_OPTIONS + pointers.option
    wanted_keys = (agent * _NUM_POINTING_HEADS + head_index) * _MAX_OPTIONS + option
    pointer = torch.searchsorted(pointer_keys, wanted_keys)
    num_slots = slots.layout.short_legal.shape[2]
    slot_if_pointing = (pointers.flat_slot[pointer] % num_slots).masked_fill(is_last_option, 0)
    slot = torch.where(is_pointing_head, slot_if_pointing, option)

    # An option that points at something is open if the student has that pointer. Any other goes by its mask.
    bit = _FIRST_MASK_BIT.to(device)[head_index] + option
    is_in_mask = ((agents["masks"][agent, bit >> 3] >> (bit & 7)) & 1).bool()
    has_pointer = pointer_keys[pointer] == wanted_keys
    is_open = torch.where(is_pointing_head & ~is_last_option, has_pointer, is_in_mask)
    is_open = is_open.masked_fill(head_index == TOKEN, sends_tokens)

    dropped = prob.new_zeros(len(agents)).index_put_((agent,), prob.masked_fill(is_open, 0), accumulate=True)
    return targets._replace(option=slot).select(is_open), dropped


def _weighted_by_effect(targets: TeacherTargets, agents: RecordTensor) -> TeacherTargets:
    """Multiply each probability by the probability that its head has an effect.

    A teacher that holds its fire still names an attack style, but that says nothing about styles.
    """
    agent, head_index, option, prob = targets
    does_nothing = option == _LAST_OPTION.to(agent.device)[head_index]
    prob_of_acting = prob.new_zeros(len(agents), len(_HEAD_OF_INDEX))
    prob_of_acting.index_put_((agent, head_index), prob.masked_fill(does_nothing, 0), accumulate=True)

    prob_of_effect = torch.ones_like(prob_of_acting)
    for head, needed_head in DEPENDS_ON.items():
        prob_of_effect[:, _HEAD_OF_INDEX.index(head)] = prob_of_acting[:, _HEAD_OF_INDEX.index(needed_head)]
    # A token is heard only in a game with communication.
    prob_of_effect[:, TOKEN] = (agents["systems"] >> int(System.COMMUNICATION)) & 1

    prob = prob * prob_of_effect[agent, head_index]
    return targets._replace(prob=prob).select(prob > _MIN_PROB)


def kl_from_teacher(targets: Tensor, choices: ActionDistribution) -> tuple[Tensor, Tensor]:
    """Return KL(teacher || student) for each step, summed over the heads.

    Where the teacher's probabilities p of a head sum to a mass m < 1, the head is compared on the options that remain,
    and counts by m:

        m * KL(p / m || q) = sum(p log p - p log q) - m log m

    Args:
        targets: [steps, heads, slots] The teacher's probabilities of the student's slots.
        choices: The student's distribution.

    Returns:
        [steps] The divergence, and [steps] the sum of the teacher's probabilities that it leaves out, because they fall
        on slots that the network closed of its own accord, such as some tokens.
    """
    divergences = []
    unavailable = []
    blocks = targets.split([logits.shape[1] for logits in choices], dim=1)
    for block, logits in zip(blocks, choices, strict=True):
        num_slots = logits.shape[2]
        is_open = logits > ILLEGAL / 2
        probs = block[..., :num_slots] * is_open
        mass = probs.sum(2)
        by_head = (probs.xlogy(probs) - probs * logits.log_softmax(-1)).sum(2) - mass.xlogy(mass)
        divergences.append(by_head.sum(1))

        on_closed_slots = (block[..., :num_slots] - probs).sum((1, 2))
        past_last_slot = block[..., num_slots:].sum((1, 2))
        unavailable.append(on_closed_slots + past_last_slot)
    return torch.stack(divergences).sum(0), torch.stack(unavailable).sum(0)

"""The comparison of facts, which runs and results share."""

import random

from nmmo_common.likeness import ABSENT, UNKNOWN, Difference, compare


def test_a_fact_that_one_side_lacks_is_a_difference() -> None:
    likeness = compare({"gamma": 0.99}, {"gamma": 0.99, "rules.FOG": 50, "preset": None})
    assert likeness.differences == (Difference("rules.FOG", ABSENT, 50), Difference("preset", ABSENT, None))
    assert not likeness.alike
    assert str(likeness.differences[0]) == "rules.FOG not set and 50"


def test_an_unknown_fact_is_reported_and_covers_only_the_unlisted_names_below_it() -> None:
    old = {"code": UNKNOWN, "code.agent": "a"}
    likeness = compare(old, {"code.agent": "b", "code.learner.file": "c", "codec": "d"})
    assert [difference.name for difference in likeness.differences] == ["code.agent", "codec"]
    assert likeness.unknown == ("code",)
    assert compare(old, {"code.agent": "a", "code.learner": "c"}).alike


def test_the_comparison_is_symmetric_and_is_equality_where_all_is_known() -> None:
    rng = random.Random(0)

    def random_facts(values: list[object]) -> dict[str, object]:
        return {name: rng.choice(values) for name in ("a", "a.b", "a.b.c", "d") if rng.random() < 0.6}

    for _ in range(500):
        ours = random_facts([1, None])
        theirs = random_facts([1, None])
        assert compare(ours, theirs).alike == (ours == theirs)

        vague = random_facts([1, None, UNKNOWN])
        swapped = {Difference(each.name, each.theirs, each.ours) for each in compare(vague, ours).differences}
        assert swapped == set(compare(ours, vague).differences)
        assert compare(vague, vague).alike

"""The colours of players and variants."""

from nmmo_sim.colours import COLOURS, colours_of


def test_colours_follow_the_names_and_not_the_order_in_which_they_are_given():
    names = ["lr 3e-05", "lr 0.001", "lr 0.01", "run 9", "run 10"]
    assert colours_of(names) == colours_of(reversed(names)) == dict(zip(names, COLOURS, strict=False))


def test_no_shade_is_used_twice():
    on_map, on_paper = zip(*COLOURS, strict=True)
    assert len(set(on_map)) == len(set(on_paper)) == len(COLOURS)

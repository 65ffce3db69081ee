"""Players' short names."""

from hypothesis import given
from hypothesis import strategies as st

from analysis.viewer.names import short_names

NAMES = st.lists(st.sampled_from(["swift", "lr0.1", "lr0.01", "seed", "1"]), min_size=1).map("_".join)


def test_long_names_keep_the_words_that_tell_them_apart():
    names = ["swift_with_lr0.01_entropy", "swift_with_lr0.001_entropy", "forager"]
    assert short_names(names) == ["…lr0.01", "…lr0.001", "forager"]


@given(st.lists(NAMES, unique=True, max_size=6))
def test_no_two_players_have_one_short_name(names):
    assert len(set(short_names(names))) == len(names)

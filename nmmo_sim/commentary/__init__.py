"""Games in words, for the viewer, the report and the terminal.

    words.py       what is played and how it is won, which is known before an episode begins
    episode.py     what has happened in an episode so far, as far as its frames tell
    standings.py   where each team stands on a tick
    reasons.py     why an episode ended as it did

The words follow from the fields of a `Game`, above all `winners` and `goal`, unless it has words of its own. Nothing
here changes play, and no engine imports it.
"""

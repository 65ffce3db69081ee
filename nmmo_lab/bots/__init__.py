"""What a scripted player or a language model needs in order to read nmmo's observation and to act on it.

`reading.py` finds an agent and its neighbours in an observation, and `describing.py` puts it all into words. Each
function of `acting.py` returns a part of nmmo's action, or `{}` if that cannot be done. So `or` gives a fallback, and
`|` does two things on one tick.

Example:
    ```python
    from nmmo_lab.bots import step_towards, use

    action = (step_towards(observation, "water") or step_towards(observation, (80, 80))) | use(observation, "ration")
    ```
"""

from nmmo_lab.bots.acting import attack, step_towards, use
from nmmo_lab.bots.reading import me, others

__all__ = ["attack", "me", "others", "step_towards", "use"]

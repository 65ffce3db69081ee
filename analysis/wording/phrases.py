"""Numbers and lists as parts of a sentence."""

import math
from collections.abc import Sequence

MIN_CONFIDENCE_SHOWN = 0.9


def confidence_in_words(confidence: float) -> str:
    """Return a confidence in percent. It is rounded down, so that 98.96% does not read as 99%, and is never 100%."""
    if confidence < MIN_CONFIDENCE_SHOWN:
        return "too close to call"
    per_mille = min(math.floor(1000 * confidence), 999)
    return f"{per_mille / 10:.1f}%"


def rounded_count(count: int) -> str:
    """Return a count to three significant digits, such as "24.6k" or "10M"."""
    rounded = float(f"{count:.3g}")
    for unit, suffix in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if rounded >= unit:
            return f"{rounded / unit:g}{suffix}"
    return str(count)


def listed(items: Sequence[str]) -> str:
    """Return "a, b and c". Items that hold commas themselves are parted by semicolons."""
    if len(items) <= 1:
        return "".join(items)
    if any("," in item for item in items):
        return f"{'; '.join(items[:-1])}; and {items[-1]}"
    return f"{', '.join(items[:-1])} and {items[-1]}"

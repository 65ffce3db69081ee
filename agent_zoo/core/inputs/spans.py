"""Finding the rows of a table that some spans name, on any device. A span is a first row and a number of rows."""

import torch
from torch import Tensor
from torch.nn import functional


def rows_of_spans(starts: Tensor, counts: Tensor) -> Tensor:
    """Return the rows of each span in turn. The starts [10, 3] and the counts [2, 1] give [10, 11, 3]."""
    rows_before = counts.cumsum(0) - counts
    shifts = (starts - rows_before).repeat_interleave(counts)
    return shifts + torch.arange(len(shifts), device=starts.device)


def rows_in_any_span(starts: Tensor, counts: Tensor) -> Tensor:
    """Return each row that is in some span once, in ascending order. The spans may overlap."""
    starts, order = starts.long().sort()
    ends = starts + counts[order]
    # Each span is cut down to the part that no earlier one covers.
    covered_before = functional.pad(ends.cummax(0).values, (1, 0))[:-1]
    starts = starts.maximum(covered_before)
    return rows_of_spans(starts, (ends - starts).clamp(min=0))

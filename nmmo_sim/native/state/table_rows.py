"""Table rows are handed out first in, first out. Their order is the order of every observation."""

from nmmo_common.compute.device_functions import Record, device_function
from nmmo_sim.native.state.layout import FIRST_ROWS, ITEM_ROWS


@device_function
def release_row(queue: Record, row: int) -> None:
    queue.rows[(queue.head + queue.count) % ITEM_ROWS] = row
    queue.count += 1


@device_function
def _grow(queue: Record, table_size: int) -> None:
    for row in range(queue.table_size, table_size):
        release_row(queue, row)
    queue.table_size = table_size


@device_function
def reset_rows(queue: Record) -> None:
    queue.head = queue.count = 0
    queue.table_size = 1  # row 0 is never used
    _grow(queue, FIRST_ROWS)


@device_function
def take_row(queue: Record) -> int:
    if queue.count == 0:
        _grow(queue, 2 * queue.table_size)
    row = queue.rows[queue.head]
    queue.head = (queue.head + 1) % ITEM_ROWS
    queue.count -= 1
    return row

"""The queue of free rows in nmmo's table of entities, or of items.

nmmo hands rows out first in, first out. Rows decide items' ids, the order of every observation, and which of two
equally near targets an NPC picks. So the engine must take and release them in exactly nmmo's order.
"""

from nmmo_common.compute.device_functions import Record, device_function
from nmmo_sim.native.state.layout import INITIAL_TABLE_SIZE, ITEM_ROW_CAPACITY

_RING_SIZE = ITEM_ROW_CAPACITY  # Both queues have room for the larger table.


@device_function
def release_row(queue: Record, row: int) -> None:
    """Put a row at the back of the queue."""
    queue.rows[(queue.head + queue.count) % _RING_SIZE] = row
    queue.count += 1


@device_function
def _grow_table(queue: Record, table_size: int) -> None:
    for row in range(queue.table_size, table_size):
        release_row(queue, row)
    queue.table_size = table_size


@device_function
def reset_rows(queue: Record) -> None:
    """Go back to a table of the initial size, with every row free."""
    queue.head = 0
    queue.count = 0
    queue.table_size = 1  # Row 0 is never used.
    _grow_table(queue, INITIAL_TABLE_SIZE)


@device_function
def take_row(queue: Record) -> int:
    """Remove and return the row at the front of the queue. If there is none, the table first doubles."""
    if queue.count == 0:
        _grow_table(queue, 2 * queue.table_size)
    row = queue.rows[queue.head]
    queue.head = (queue.head + 1) % _RING_SIZE
    queue.count -= 1
    return row

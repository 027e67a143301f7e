"""Cutting users into blocks that fit the memory budget. A cell is one score or one result."""

import numpy as np

from nearkin.core.arrays import Array, offsets_of
from nearkin.core.memory import budget_for, check_budget
from nearkin.ranking import lists
from nearkin.scale.runners import Runner

TABLE_ROW_BYTES = 48
ENTRIES_PER_CELL = 3
"""So many entries of a history take the room of a cell."""
_CELL_BYTES = 96
_BLOCKS_PER_SLOT = 4


def user_blocks(cells: Array, held: int, cap: int | None, runner: Runner) -> list[Array]:
    """Runs of the users who need so many `cells` each, beside `held` bytes of results."""
    before, most = offsets_of(np.maximum(cells, 1)), lists.CELLS_AT_ONCE
    largest = int(cells.max(initial=0)) * _CELL_BYTES
    budget = budget_for(held + largest + min(int(before[-1]), most) * _CELL_BYTES, cap)
    advice = "Raise memory= (--memory), ask for shorter lists, or stream them with recommend_blocks."
    check_budget(held + largest, budget, "These recommendations", advice)
    most = min(most, (cap or runner.task_memory or budget) // _CELL_BYTES, (budget - held) // _CELL_BYTES)
    if not runner.is_local:
        most = min(most, int(before[-1]) // (runner.slots * _BLOCKS_PER_SLOT))
    cuts = [0]
    while cuts[-1] < len(cells):
        cuts.append(max(cuts[-1] + 1, int(before.searchsorted(before[cuts[-1]] + most, "right")) - 1))
    return np.split(np.arange(len(cells)), cuts[1:-1])

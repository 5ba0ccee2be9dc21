"""Flat arrays give what a loop over the rows gives."""

import re

from hypothesis import given
from hypothesis import strategies as st

from wall_e_core.tokens.ragged import Ragged


@given(st.lists(st.text("01", max_size=6), max_size=5))
def test_runs_end_with_their_rows(rows):
    flags = Ragged.from_lists([list(map(int, row)) for row in rows])
    starts, ends = flags.runs(flags.values == 1)
    found = [list(zip(starts.row(row), ends.row(row), strict=True)) for row in range(len(rows))]
    assert found == [[run.span() for run in re.finditer("1+", row)] for row in rows]

"""Flat arrays give what a loop over the rows gives."""

import re

from hypothesis import given
from hypothesis import strategies as st

from wall_e_core.tokens.ragged import Ragged, common_prefix, common_suffix

BITS = st.text("01", max_size=6)


def shared(a, b):
    return max(count for count in range(len(a) + 1) if b.startswith(a[:count]))


def ragged(rows):
    return Ragged.from_lists([list(map(int, row)) for row in rows])


@given(st.lists(BITS, max_size=5))
def test_runs_end_with_their_rows(rows):
    flags = ragged(rows)
    starts, ends = flags.runs(flags.values == 1)
    found = [list(zip(starts.row(row), ends.row(row), strict=True)) for row in range(len(rows))]
    assert found == [[run.span() for run in re.finditer("1+", row)] for row in rows]


@given(st.lists(st.tuples(BITS, BITS), max_size=5))
def test_what_two_rows_share_at_either_end(pairs):
    first, second = ragged(a for a, _ in pairs), ragged(b for _, b in pairs)
    assert common_prefix(first, second).tolist() == [shared(a, b) for a, b in pairs]
    assert common_suffix(first, second).tolist() == [shared(a[::-1], b[::-1]) for a, b in pairs]

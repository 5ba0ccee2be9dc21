"""The Python step gives what `Dataset.map` gives."""

import tempfile
from pathlib import Path

import datasets
from helpers import recipe_for, write_jsonl
from hypothesis import given, settings
from hypothesis import strategies as st

from wall_e_core.pipeline import Run
from wall_e_core.storage.values import to_rows

ROW_CHANGES = [
    "row['n'] *= 10",
    "row['text'] = row['text'].upper()",
    "row['tags'].append('new')",
    "row['meta']['k'] += index",
    "row['added'] = index",
    "row.pop('spare', None)",
    "if index % 2: row['n'] = -1",
]
ROW_RESULTS = ["row", "{}", "None", "{'new': index}", "{'n': 99} if index == 0 else {}", "{**row, 'text': 'x'}"]
BATCH_CHANGES = [
    "row['n'] = [n * 10 for n in row['n']]",
    "row['text'][0] = 'first'",
    "row['tags'][0].append('new')",
    "row['added'] = index",
    "row.pop('spare', None)",
]
BATCH_RESULTS = ["row", "{}", "None", "{'new': index}", "{'n': index} if 0 in index else {}"]
rows = st.lists(
    st.fixed_dictionaries(
        {
            "n": st.integers(-5, 5),
            "text": st.text("ab猫", max_size=3),
            "tags": st.lists(st.sampled_from("xy"), min_size=1, max_size=2),
            "meta": st.fixed_dictionaries({"k": st.integers(0, 3)}),
            "spare": st.booleans(),
            "gone": st.just("g"),
        }
    ),
    min_size=1,
    max_size=6,
)


@settings(max_examples=100)
@given(rows=rows, batched=st.booleans(), removes=st.booleans(), data=st.data())
def test_any_mix_of_changes_and_results(rows, batched, removes, data):
    changes = data.draw(st.lists(st.sampled_from(BATCH_CHANGES if batched else ROW_CHANGES), max_size=3))
    returned = data.draw(st.sampled_from(BATCH_RESULTS if batched else ROW_RESULTS))
    code = "\n    ".join(["def change(row, index):", *changes, f"return {returned}"])
    # After a function that returns None, `datasets` ignores remove_columns. The step removes them as asked.
    removes = removes and returned != "None"
    options = {"batched": batched, "batch_size": 2, "with_indices": True, "remove_columns": ["gone"] if removes else []}
    scope = {}
    exec(code, scope)
    expected = datasets.Dataset.from_list(rows).map(scope["change"], **options).to_list()
    with tempfile.TemporaryDirectory() as folder:
        recipe = recipe_for(write_jsonl(Path(folder, "a.jsonl"), rows)).with_step("python", code=code, **options)
        assert to_rows(Run(recipe, allow_code=True).rows.table) == expected, code

"""Other tools' layouts, from the file to the trained tokens."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from helpers import CHAT, MBERT, ROBERTA, T5, drops_of, hf_tokenizer, recipe_for, run_rows, tokens_of
from hypothesis import given
from hypothesis import strategies as st

from wall_e_core import export_dataset
from wall_e_core.errors import WallEError
from wall_e_core.layouts import LAYOUTS, literals
from wall_e_core.pipeline import Run
from wall_e_core.storage import values
from wall_e_core.storage.rows import rows_to_table

TEXT = "Ivo Brandt rowed to Skye."
SPANS = [(0, 10, "PER"), (20, 24, "LOC")]
ENTITY_LAYOUTS = {
    "doccano": {"text": TEXT, "label": SPANS},
    "spacy": {"text": TEXT, "annotations": {"entities": SPANS}},
    "spacy pair": {"value": [TEXT, {"entities": SPANS}]},
    "as text": {"text": TEXT, "entities": str(SPANS)},
    "prodigy": {
        "text": TEXT,
        "spans": [{"start": a, "end": b, "token_start": 0, "label": label} for a, b, label in SPANS],
        "answer": "accept",
    },
    "inclusive": {
        "text": TEXT,
        "entities": [{"start_idx": a, "end_idx": b - 1, "type": label, "entity": TEXT[a:b]} for a, b, label in SPANS],
    },
    "cluener": {"text": TEXT, "label": {label: {TEXT[a:b]: [[a, b - 1]]} for a, b, label in SPANS}},
    "label studio": {
        "data": {"text": TEXT},
        "annotations": [
            {"was_cancelled": True, "result": []},
            {"result": [{"value": {"start": a, "end": b, "labels": [label]}} for a, b, label in SPANS]},
        ],
    },
}


def entities_of(run, row=0):
    """The label and the decoded tokens of each entity."""
    example, entities = tokens_of(run)[row], []
    for id_, label in zip(example["input_ids"], example["labels"], strict=True):
        tag = run.preset.label_names[label] if label >= 0 else "O"
        if tag.startswith("B-"):
            entities.append((tag[2:], []))
        if tag != "O":
            entities[-1][1].append(id_)
    return [(label, run.preset.tokenizer.hf.decode(ids).strip()) for label, ids in entities]


@pytest.mark.parametrize("tokenizer", [MBERT, ROBERTA, T5])
@pytest.mark.parametrize("layout", ENTITY_LAYOUTS)
def test_spans_tag_exactly_their_characters(tmp_path, layout, tokenizer):
    run = run_rows(tmp_path, [ENTITY_LAYOUTS[layout]], "auto", tokenizer)
    assert entities_of(run) == [("PER", "Ivo Brandt"), ("LOC", "Skye")]
    assert run.tokens.ledger.num_rows == 0


@pytest.mark.parametrize("tokenizer", [MBERT, ROBERTA])
def test_chinese_spans_need_no_words(tmp_path, tokenizer):
    rows = [{"text": "林小溪去了舟山。", "label": {"name": {"林小溪": [[0, 2]]}, "place": {"舟山": [[5, 6]]}}}]
    found = entities_of(run_rows(tmp_path, rows, "auto", tokenizer))
    assert [(label, text.replace(" ", "")) for label, text in found] == [("name", "林小溪"), ("place", "舟山")]


def test_spans_keep_the_tag_ids_of_an_earlier_export(tmp_path):
    earlier = ["O", "B-PER", "I-PER"]
    run = run_rows(tmp_path, [ENTITY_LAYOUTS["cluener"]], "auto", MBERT, label_names=earlier)
    assert run.preset.label_names == [*earlier, "B-LOC", "I-LOC"]
    assert entities_of(run) == [("PER", "Ivo Brandt"), ("LOC", "Skye")]


def test_rejected_and_shifted_annotations_are_dropped(tmp_path):
    good = ENTITY_LAYOUTS["prodigy"]
    shifted = good | {"spans": [{"start": 4, "end": 10, "label": "PER", "text": "Ivo Br"}]}
    rows = [good, good | {"answer": "reject"}, shifted, good | {"spans": []}, good, good | {"spans": None}]
    run = run_rows(tmp_path, rows, "token-classification", MBERT)
    assert drops_of(run) == {1: "missing-label", 2: "span-misaligned", 5: "missing-label"}
    assert entities_of(run, 1) == []


CALL = {"name": "board", "arguments": {"page": 2}}
SCHEMA = {"type": "object", "properties": {"page": {"type": "integer"}}}
OPENAI = {
    "system": "Be brief.",
    "tools": [{"name": "board", "parameters": SCHEMA}],
    "messages": [
        {"role": "user", "content": "When?"},
        {"role": "assistant", "content": "", "reasoning_content": "Look.", "tool_calls": [{"function": CALL}]},
        {"role": "tool", "content": '{"time": 9}'},
        {"role": "assistant", "content": "At nine."},
    ],
}
CHAT_LAYOUTS = {
    "anthropic": {
        "system": [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}],
        "tools": [{"name": "board", "input_schema": SCHEMA}],
        "messages": [
            {"role": "user", "content": "When?"},
            {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": "Look.", "signature": "abc"},
                    {"type": "tool_use", "name": "board", "input": {"page": 2}},
                ],
            },
            {
                "role": "user",
                "content": [{"type": "tool_result", "content": [{"type": "text", "text": '{"time": 9}'}]}],
            },
            {"role": "assistant", "content": [{"type": "text", "text": "At nine."}]},
        ],
    },
    "gemini": {
        "systemInstruction": {"parts": [{"text": "Be brief."}]},
        "tools": [{"functionDeclarations": [{"name": "board", "parameters": SCHEMA}]}],
        "contents": [
            {"role": "user", "parts": [{"text": "When?"}]},
            {
                "role": "model",
                "parts": [{"text": "Look.", "thought": True}, {"functionCall": {"name": "board", "args": {"page": 2}}}],
            },
            {"role": "user", "parts": [{"functionResponse": {"name": "board", "response": {"time": 9}}}]},
            {"role": "model", "parts": [{"text": "At "}, {"text": "nine."}]},
        ],
    },
    "value parts": {
        "tools": json.dumps(OPENAI["tools"]),
        "messages": [
            {"role": "system", "content": [{"type": "text", "value": "Be brief."}]},
            {"role": "user", "content": [{"type": "text", "value": "When?"}]},
            {
                "role": "assistant",
                "content": [{"type": "reasoning", "value": "Look."}, {"type": "tool_call", "value": json.dumps(CALL)}],
            },
            {"role": "tool", "content": [{"type": "text", "value": '{"time": 9}'}]},
            {"role": "assistant", "content": [{"type": "text", "value": "At nine."}]},
        ],
    },
}


def trained(run):
    return [(example["input_ids"], example["labels"]) for example in tokens_of(run)]


@pytest.mark.parametrize("layout", CHAT_LAYOUTS)
def test_a_conversation_gives_the_same_tokens_in_any_layout(tmp_path, layout):
    expected = trained(run_rows(tmp_path, [OPENAI], "sft", CHAT))
    assert "Look." in hf_tokenizer(CHAT).decode([label for label in expected[0][1] if label >= 0])
    assert trained(run_rows(tmp_path, [CHAT_LAYOUTS[layout]], "auto", CHAT)) == expected


def test_a_layout_is_found_in_parquet_and_in_a_column_that_the_user_names(tmp_path):
    expected = trained(run_rows(tmp_path, [OPENAI], "sft", CHAT))
    pyarrow.parquet.write_table(pa.Table.from_pylist([CHAT_LAYOUTS["gemini"]]), tmp_path / "rows.parquet")
    assert (
        trained(Run(recipe_for(tmp_path / "rows.parquet", "sft", CHAT, columns={"messages": "contents"}))) == expected
    )


def test_a_reply_tree_follows_the_best_ranks_to_its_last_answer(tmp_path):
    def node(role, text, *replies, **more):
        return {"role": role, "text": text, "replies": replies, **more}

    follow_ups = (
        node("prompter", "Unanswered"),
        node("prompter", "And then?", node("assistant", "Ten.", node("prompter", "Oh"))),
    )
    answers = [
        node("assistant", "Cheese.", rank=1),
        node("assistant", "Removed.", rank=0, deleted=True),
        node("assistant", "Nine.", *follow_ups, rank=0),
    ]
    run = run_rows(tmp_path, [{"prompt": node("prompter", "When?", *answers)}], "auto", CHAT)
    turns = values.to_values(values.column(run.rows.table, run.preset.columns["messages"]))[0]
    assert [turn["content"] for turn in turns] == ["When?", "Nine.", "And then?", "Ten."]


@pytest.mark.parametrize("kind", [list, np.array])
def test_lists_that_pandas_wrote_into_a_csv_are_read_back(tmp_path, kind):
    words = ["It's", 'a "long"', "way,", *["to"] * 30, "Skye"]
    tags = [0] * 33 + [1]
    pd.DataFrame({"tokens": [kind(words)] * 2, "ner_tags": [kind(tags)] * 2}).to_csv(tmp_path / "rows.csv")
    run = Run(recipe_for(tmp_path / "rows.csv", "auto", MBERT))
    read = [values.to_values(values.column(run.rows.table, name))[0] for name in run.preset.columns.values()]
    assert read == [words, tags]
    assert not drops_of(run)


def test_text_that_looks_like_a_list_is_never_run(tmp_path):
    assert literals.parsed(f"[open({str(tmp_path / 'made')!r}, 'w')]") is None
    assert not (tmp_path / "made").exists()


def test_an_answer_that_is_json_text_stays_text(tmp_path):
    run = run_rows(
        tmp_path, [{"instruction": f"List {i} things.", "output": f"['a{i}',  'b']"} for i in range(4)], "auto", CHAT
    )
    assert "['a0',  'b']" in hf_tokenizer(CHAT).decode(tokens_of(run)[0]["input_ids"])


def test_an_export_keeps_the_sources_columns_and_its_recipe_names_the_layout(tmp_path):
    import datasets

    path = tmp_path / "lines.txt"
    path.write_text("__label__soup __label__salt too salty\n__label__bread will not rise\n")
    out = export_dataset(recipe_for(path, "auto", MBERT), tmp_path / "out")
    first = datasets.load_from_disk(out / "dataset")[0]
    assert (first["text"], first["label"]) == ("__label__soup __label__salt too salty", [0, 1, 1])
    assert "text.@fasttext-labels" in (out / "recipe.yaml").read_text()


def test_a_named_preset_takes_the_plain_reading_of_a_column_that_never_varies(tmp_path):
    rows = [{"id": f"n{i}", "target": "The same.", "source": f"Sentence number {i}."} for i in range(30)]
    assert run_rows(tmp_path, rows, "seq2seq", T5).preset.columns == {"source": "source", "target": "target"}


def test_a_field_that_no_row_has_is_refused(tmp_path):
    run = run_rows(
        tmp_path, [{"a": "x y z", "b": [{"c": "d"}]}], "seq2seq", T5, columns={"source": "a", "target": "b.3.c"}
    )
    with pytest.raises(WallEError, match=r"no column 'b\.3\.c'"):
        _ = run.preset


KEYS = st.sampled_from(
    "role content parts text type value replies rank result labels choices start end entities tool_use".split()  # noqa: SIM905
)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-3, 9) | KEYS | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
)


@given(st.lists(ANY_JSON, min_size=1, max_size=4))
def test_every_layout_takes_any_cell(cells):
    table = rows_to_table([{"x": cell} for cell in cells])
    for name, layout in LAYOUTS.items():
        assert values.to_values(values.column(table, f"x.@{name}")) == [
            layout.read(cell) for cell in values.to_values(table["x"])
        ]


@given(st.lists(st.none() | st.lists(st.fixed_dictionaries({"a": st.integers(0, 9)}), max_size=3)), st.integers(0, 2))
def test_a_path_into_lists_picks_what_python_would(cells, index):
    table = pa.table({"x": pa.array([[], *cells], pa.list_(pa.struct({"a": pa.int64()})))}).slice(1)
    for path in ("a", f"{index}", f"{index}.a"):
        assert values.column(table, f"x.{path}").to_pylist() == [values.pick(cell, path) for cell in cells]

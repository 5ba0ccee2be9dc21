"""With the limits made small: a large row gives the same examples as ever, or is refused by its number."""

import json
import random

import pyarrow as pa
import pytest
from helpers import BERT, CHAT, GPT2, T5, run_rows, tokens_of

from wall_e_core.batching import loader
from wall_e_core.checks import page
from wall_e_core.checks.recipes import run_checks
from wall_e_core.errors import NoRoom, WallEError
from wall_e_core.explore import tokens as token_view
from wall_e_core.export.save import export_run
from wall_e_core.layouts import literals
from wall_e_core.pipeline import Run, tokenizing
from wall_e_core.presets import packing, row_sizes, trl_answers
from wall_e_core.profiling import profile
from wall_e_core.storage.tables import numbered
from wall_e_core.tokens import spans
from wall_e_core.tokens.chat import masker, planning
from wall_e_core.tokens.engines import long_texts

TEXT = "Ada " + " ".join(random.Random(0).choices(["the", "harbour", "猫", "rain,", "é", "2026", "\n"], k=1500))
QUESTION = {"question": "Who?", "context": TEXT, "answers": {"text": ["2026"], "answer_start": [TEXT.rindex("2026")]}}
# It leaves out earlier reasoning, so each answer needs an example of its own.
FORGETFUL = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n"
    "{% if loop.last and m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}"
    "{{ m.content }}<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def chat(answer, times=1, **more):
    return {
        "messages": [{"role": "user", "content": "Go on"}, {"role": "assistant", "content": answer, **more}] * times
    }


def use_small_windows(monkeypatch):
    for name, size in {"LONG_BYTES": 1000, "WINDOW": 601, "MARGIN": 60, "MAX_WINDOW_BYTES": 3000}.items():
        monkeypatch.setattr(long_texts, name, size)
    monkeypatch.setattr(spans, "STEP", 70)


@pytest.mark.parametrize(
    ("row", "preset", "tokenizer", "settings"),
    [
        (QUESTION, "question-answering", BERT, {}),
        ({"text": TEXT, "spans": [{"start": 0, "end": 3, "label": "PER"}]}, "token-classification", GPT2, {}),
        (chat(TEXT, times=2), "sft", CHAT, {"truncation_side": "left"}),
        ({"prompt": TEXT, "completion": TEXT}, "sft", T5, {"max_length": 5000}),
        ({"text": TEXT}, "causal-lm", T5, {"truncation_side": "left"}),
    ],
    ids=["windows", "spans", "chat", "completion", "keeping the end"],
)
def test_examples_do_not_depend_on_the_windows(tmp_path, monkeypatch, row, preset, tokenizer, settings):
    run = run_rows(tmp_path, [row], preset, tokenizer, **settings)
    whole = run.preset.encode(run.rows.table)
    use_small_windows(monkeypatch)
    in_windows = run.preset.encode(run.rows.table)
    assert len(whole.data)
    assert (in_windows.data, in_windows.lengths, in_windows.account) == (whole.data, whole.lengths, whole.account)


def test_blocks_do_not_depend_on_the_steps(tmp_path, monkeypatch):
    run = run_rows(tmp_path, [{"text": text} for text in ("A", TEXT, "B")], "causal-lm", GPT2, pack=True, max_length=64)
    whole = pa.concat_tables(packing.packed([run.tokens.unpacked["all"]], run.preset))
    monkeypatch.setattr(packing, "STEP_TOKENS", 50)
    assert pa.concat_tables(packing.packed([run.tokens.unpacked["all"]], run.preset)) == whole


@pytest.mark.parametrize("place", [0, 1])
def test_a_text_without_a_break_is_refused_by_its_row(tmp_path, monkeypatch, place):
    use_small_windows(monkeypatch)
    rows = [{"text": TEXT}]
    rows.insert(place, {"text": "x" * 9000})
    run = run_rows(tmp_path, rows, "masked-lm", BERT)
    with pytest.raises(WallEError, match=f"Row {place} is too large.* finds no break.* rows: \\[{place}\\]"):
        _ = run.tokens
    assert len(tokens_of(Run(run.recipe.replace(steps=[{"kind": "rows", "rows": [place]}])))) == 1


@pytest.mark.parametrize(
    ("row", "short", "preset"),
    [
        (
            QUESTION,
            {"question": "Who?", "context": "Ada", "answers": {"text": ["Ada"], "answer_start": [0]}},
            "question-answering",
        ),
        (
            {"text": TEXT, "spans": [{"start": 0, "end": 3, "label": "PER"}]},
            {"text": "Ada sails", "spans": []},
            "token-classification",
        ),
    ],
    ids=["answer", "span"],
)
def test_a_text_with_too_many_tokens_to_locate_is_refused_by_its_row(tmp_path, monkeypatch, row, short, preset):
    use_small_windows(monkeypatch)
    monkeypatch.setattr(long_texts, "MAX_LOCATED_TOKENS", 200)
    with pytest.raises(WallEError, match=r"Row 1 is too large.* over 200 tokens.* rows: \[1\]"):
        _ = run_rows(tmp_path, [short, row], preset, BERT).tokens


def test_a_batch_with_a_huge_row_is_refused_and_the_other_checks_run(tmp_path, monkeypatch):
    monkeypatch.setattr(loader, "MAX_BATCH_TOKENS", 150)
    monkeypatch.setattr(loader, "HUGE_ROW_TOKENS", 50)
    run = run_rows(tmp_path, [{"input_ids": [7] * size} for size in (5, 100, 5)], "pretokenized", GPT2)
    with pytest.raises(WallEError, match=r"Row 1 is too large.* 100 tokens.* limit of 150"):
        loader.Loader(run).batch()
    report = run_checks(run)
    assert "Row 1 is too large" in report.skipped["ragged-batch"]
    assert "duplicate-rows" in [finding.code for finding in report.findings]


@pytest.mark.parametrize("tokenizer", [CHAT, GPT2])
def test_a_pair_with_a_huge_prompt_is_refused_by_its_row(tmp_path, monkeypatch, tokenizer):
    monkeypatch.setattr(trl_answers, "MAX_SIDE_TOKENS", 1000)
    rows = [{"prompt": prompt, "chosen": " Yes", "rejected": " No"} for prompt in ("Well?", TEXT)]
    with pytest.raises(WallEError, match=r"Row 1 is too large.* limit of 1,000"):
        _ = run_rows(tmp_path, rows, "preference", tokenizer).tokens


def test_the_categories_of_a_column_do_not_count_against_each_row():
    table = numbered(pa.table({"text": pa.array(["a", "b" * 500, "c"]).dictionary_encode()}))
    assert row_sizes.rows_over(table, ["text"], limit=100) == [1]


def test_too_many_turns_or_repeats_drop_the_row(tmp_path, monkeypatch):
    monkeypatch.setattr(masker, "MAX_TURNS", 50)
    monkeypatch.setattr(planning, "MAX_REPEATED_BYTES", 3000)
    thinking = {"reasoning_content": "Hm"}
    rows = [chat("Yes", 26), chat("Yes", 20, **thinking), chat(TEXT, 2, **thinking), chat("Yes", 3, **thinking)]
    run = run_rows(tmp_path, rows, "sft", CHAT, chat_template=FORGETFUL)
    reasons = {entry["__row__"]: entry["reason"] for entry in run.tokens.dropped.to_pylist()}
    assert "over 50 turns" in reasons[0]
    assert "an example for each answer" in reasons[1]
    assert reasons[2] == reasons[1]
    assert run.tokens.table["__row__"].to_pylist() == [3, 3, 3]


def test_a_huge_conversation_is_dropped_only_if_an_emoji_widens_it(tmp_path, monkeypatch):
    monkeypatch.setattr(masker, "MAX_WIDE_CHARACTERS", 1000)
    run = run_rows(tmp_path, [chat(TEXT), chat(f"{TEXT} 😀"), chat("Yes 😀")], "sft", CHAT)
    [dropped] = run.tokens.dropped.to_pylist()
    assert dropped["__row__"] == 1
    assert "over 1,000 characters" in dropped["reason"]


@pytest.mark.parametrize("kind", ["BaseMapDataset", "BaseIterableDataset"])
def test_windows_may_not_repeat_a_large_passage(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(tokenizing, "MAX_COPIED_BYTES", 20_000)
    recipe = run_rows(tmp_path, [QUESTION], "question-answering", BERT).recipe
    recipe = recipe.edit("dataset", type=kind).edit("export", format="parquet")
    with pytest.raises(WallEError, match=r"Row 0 is too large.*export.source_columns"):
        export_run(Run(recipe), tmp_path / "out")
    assert export_run(Run(recipe.edit("export", source_columns=False)), tmp_path / "out").is_dir()


def test_nor_may_the_windows_of_a_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(loader, "MAX_FETCHED_BYTES", 20_000)
    run = run_rows(tmp_path, [QUESTION], "question-answering", BERT)
    with pytest.raises(NoRoom, match=r"Row 0 is too large.*export.source_columns"):
        loader.Loader(run).batch()
    assert loader.Loader(Run(run.recipe.edit("export", source_columns=False))).batch().tensors


@pytest.mark.parametrize("limit", ["MAX_TOKENS", "MAX_BYTES"])
def test_the_view_refuses_what_it_cannot_hold(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(token_view, limit, 1000)
    run = run_rows(tmp_path, [{"text": TEXT}, {"text": "Short"}], "causal-lm", GPT2)
    with pytest.raises(WallEError, match=r"Row 0 holds over .* to show"):
        token_view.view_row(run.preset, run.rows.table[:1])
    assert token_view.view_row(run.preset, run.rows.table[1:]).sequences


@pytest.mark.parametrize("cell", ["[" + "'a' " * 11 + "]", "[" + "1 " * 12 + "]", str([1] * 22)])
def test_a_cell_may_not_spell_an_endless_list(monkeypatch, cell):
    assert literals.parsed(cell)
    monkeypatch.setattr(literals, "MAX_PYTHON_ITEMS", 10)
    monkeypatch.setattr(literals, "MAX_JSON_ITEMS", 20)
    with pytest.raises(WallEError, match="spells a list of over"):
        literals.parsed(cell)


def test_a_huge_list_is_profiled_by_its_start_and_tokenized_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(profile, "MAX_ITEMS", 4)
    words, tags = ["Ada", "sails", "to", "the", "old", "Bergen"], ["B-PER", "O", "O", "O", "O", "B-LOC"]
    rows = [{"tokens": words[start:], "ner_tags": tags[start:]} for start in range(3)]
    run = run_rows(tmp_path, rows, "token-classification", BERT)
    assert run.profile.columns["tokens"].values[0] == words[:4]
    assert len(run.tokens.table["labels"][0]) == len(words) + 2
    assert "B-LOC" in run.preset.label_names


@pytest.mark.parametrize("count", [0, 133, 134, 400, 401, 5000])
def test_a_report_shows_the_start_of_a_long_list_as_that_of_the_whole(count):
    items = [number % 10 for number in range(count)]
    whole = json.dumps(items)
    expected = whole if len(whole) <= 400 else whole[:400] + "…"
    assert page.examples(numbered(pa.table({"ids": [[1], items]})), [1]) == {1: {"ids": expected}}

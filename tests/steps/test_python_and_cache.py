import subprocess
import sys

import pytest
from helpers import BERT, example, hf_tokenizer, recipe_for, write_jsonl

from wall_e_core.config.load_config import to_yaml
from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Run
from wall_e_core.steps.python import Python
from wall_e_core.steps.python_examples import EXAMPLES
from wall_e_core.storage.values import to_rows

INTENTS = recipe_for("sample:intents")


def with_example(name, **options):
    return INTENTS.with_step("python", function=f"example:{name}", **EXAMPLES[name].options, **options)


def typed(code, recipe=INTENTS, **options):
    return Run(recipe.with_step("python", code=code, **options), allow_code=True)


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_example_runs_without_allow_code(name):
    run = Run(with_example(name))
    assert run.rows.size == 32
    assert len(to_rows(run.rows.table)[0]) > 2


def test_the_examples_cover_all_eight_signatures():
    assert len({Python(**example.options).signature() for example in EXAMPLES.values()}) == 8


def test_the_call_on_show_is_the_real_first_one():
    table = Run(INTENTS).rows.table
    call = Python(function="example:batched-indices-rank", **EXAMPLES["batched-indices-rank"].options).first_call(table)
    assert call.arguments == (table.slice(0, 4).select(["text", "intent"]).to_pydict(), [0, 1, 2, 3], None)
    assert Python(function="example:tensor").first_call(table).returned["as_pt"].shape == (1, 2)
    assert to_rows(Run(with_example("tensor")).rows.table)[0]["as_pt"] == [[101, 102]]


@pytest.mark.parametrize(("num_proc", "size", "rank"), [(None, 32, None), (1, 32, 0), (3, 11, 0)])
def test_it_returns_what_is_stored(num_proc, size, rank):
    code = "def f(batch, rank):\n    n = len(batch['text'])\n    return {'size': [n] * n, 'rank': [rank] * n}"
    run = typed(code, batched=True, with_rank=True, num_proc=num_proc)
    call = run.step(0)[0].first_call(run.after(0).table)
    assert call.returned == {"size": [size] * size, "rank": [rank] * size}
    assert call.returned == run.rows.table.slice(0, call.rows).select(["size", "rank"]).to_pydict()


def test_typed_code_takes_the_place_of_an_example_and_needs_consent():
    run = typed("def f(row):\n    return {'mine': 1}", function="example:plain")
    assert run.rows.table.column_names == ["text", "intent", "mine", "__row__"]
    with pytest.raises(WallEError, match="--allow-code"):
        _ = Run(run.recipe).rows


def test_ranks_and_options_reach_the_function():
    assert {row["rank"] for row in to_rows(Run(with_example("rank", num_proc=2)).rows.table)} == {0, 1}
    code = "def f(text, by):\n    return {'short': text[:by]}"
    run = typed(code, input_columns=["text"], remove_columns=["text"], fn_kwargs={"by": 3})
    assert to_rows(run.rows.table)[0] == {"intent": "report_damage", "short": "The"}


def test_mixed_values_pass_through_a_function_unchanged(tmp_path):
    rows = [{"v": {"a": 29.97002997002997}}, {"v": "5"}, {"v": [1]}]
    run = typed(
        "def f(row):\n    return {'v': row['v'], 'seen': repr(row['v'])}",
        recipe_for(write_jsonl(tmp_path / "a.jsonl", rows)),
    )
    assert to_rows(run.rows.table) == [row | {"seen": repr(row["v"])} for row in rows]


@pytest.mark.parametrize("batched", [False, True])
def test_a_function_may_change_its_input_or_a_columns_type(tmp_path, batched):
    recipe = recipe_for(write_jsonl(tmp_path / "a.jsonl", [{"n": 1, "kept": "k", "gone": "g"}]))
    code = f"def f(row):\n    row['n'] = {[1.5] if batched else 1.5}\n    return row"
    assert to_rows(typed(code, recipe, batched=batched, remove_columns=["gone"]).rows.table) == [
        {"n": 1.5, "kept": "k"}
    ]
    assert typed("def f(row):\n    pass", recipe, batched=batched).rows.size == 1


@pytest.mark.parametrize("options", [{"code": "open({0!r}, 'w')"}, {"function": "canary_module:f"}])
def test_own_code_does_not_even_load_without_allow_code(tmp_path, monkeypatch, options):
    canary = tmp_path / "ran"
    (tmp_path / "canary_module.py").write_text(f"open({str(canary)!r}, 'w')")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(WallEError, match="--allow-code"):
        _ = Run(INTENTS.with_step("python", **{k: v.format(str(canary)) for k, v in options.items()})).rows
    assert not canary.exists()


@pytest.mark.parametrize(
    ("code", "options", "message"),
    [
        ("def f(row):\n    return 1 / 0", {}, "ZeroDivisionError"),
        ("def f(row:", {}, "SyntaxError"),
        ("x = 1", {}, "No function"),
        ("def f(row):\n    return {}", {"with_indices": True}, r"example: dict, index: int"),
        (
            "def f(b):\n    return {'x': [1]}",
            {"batched": True, "remove_columns": ["text", "intent"]},
            "one row for each",
        ),
    ],
)
def test_mistakes_in_own_code_are_explained(code, options, message):
    with pytest.raises(WallEError, match=message):
        _ = typed(code, **options).rows


def test_the_function_reports_its_progress(tmp_path):
    shares = []
    source = recipe_for(write_jsonl(tmp_path / "a.jsonl", [{"n": n} for n in range(4000)]))
    recipe = source.with_step("python", code="def f(row): return row")
    heard = Run(recipe, allow_code=True, progress=lambda label, share: shares.append((label, share)))
    assert heard.rows.size == 4000
    own = [share for label, share in shares if label == "Run the typed function" and share]
    assert own == sorted(own) and (own[0], own[-1]) == (1 / 4000, 1)


def test_a_slow_function_is_cancelled_between_two_rows(tmp_path):
    def cancel(label, share):
        if label == "Run the typed function" and share:
            raise KeyboardInterrupt

    calls = tmp_path / "calls.txt"
    code = f"def f(row):\n    with open({str(calls)!r}, 'a') as file:\n        file.write('x')"
    with pytest.raises(KeyboardInterrupt):
        Run(INTENTS.with_step("python", code=code), allow_code=True, progress=cancel).after(1)
    assert calls.read_text() == "x"


def test_processes_that_never_end_can_be_cancelled():
    def cancel(label, share):
        if label == "Run the typed function" and share is not None:
            raise KeyboardInterrupt

    recipe = INTENTS.with_step("python", code="import time\ndef f(row): time.sleep(3600)", num_proc=2)
    with pytest.raises(KeyboardInterrupt):
        Run(recipe, allow_code=True, progress=cancel).after(1)


def test_a_miss_says_what_changed(tmp_path):
    source = write_jsonl(tmp_path / "a.jsonl", [{"text": "A"}, {"text": "bb"}])

    def misses(first="lowercase", size=1):
        run = Run(recipe_for(source).with_step(first, column="text").with_step("sample", size=size))
        return [run.after(count).miss for count in (1, 2)]

    assert misses() == ["first run", "first run"]
    assert misses() == [None, None]
    assert misses(size=2) == [None, "the setting `size` changed"]
    assert misses("strip", 2) == ["first run", "an earlier step changed"]
    write_jsonl(source, [{"text": "C"}, {"text": "dd"}])
    assert misses("strip", 2) == ["the source, or how it is read, changed"] * 2


def test_an_undone_or_deleted_step_explains_no_miss():
    def last_miss(*sizes):
        recipe = INTENTS.replace(steps=[{"kind": "sample", "size": size} for size in sizes])
        return Run(recipe).cleaned.miss

    assert [last_miss(9), last_miss(), last_miss(8)] == ["first run", None, "first run"]
    assert [last_miss(8, 5), last_miss(5)] == ["first run", "an earlier step changed"]


def test_a_function_that_cannot_be_hashed_is_not_said_to_have_changed():
    for _ in range(2):
        run = Run(with_example("unhashable").with_step("strip", column="text"))
        assert all("can't be hashed" in run.after(count).miss for count in (1, 2))


def test_an_edited_module_function_misses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    recipe = INTENTS.with_step("python", function="edited_steps:mark")
    for mark, miss in ((1, "first run"), (1, None), (2, "the function's code, or a value that it uses, changed")):
        (tmp_path / "edited_steps.py").write_text(f"def mark(row):\n    return {{'mark': {mark}}}\n")
        stage = Run(recipe, allow_code=True).cleaned
        assert (stage.table["mark"][0].as_py(), stage.miss) == (mark, miss)


def test_what_cannot_be_hashed_never_hits_and_its_cure_does():
    assert [Run(with_example("unhashable")).cleaned.miss is None for _ in range(2)] == [False, False]
    assert [Run(with_example("hashable")).cleaned.miss is None for _ in range(2)] == [False, True]


def test_a_changed_tokenizer_folder_misses(tmp_path):
    recipe = example("classification", tokenizer=str(tmp_path))
    hf_tokenizer(BERT).save_pretrained(tmp_path)
    first = Run(recipe).tokens
    hf_tokenizer("google-bert/bert-base-cased").save_pretrained(tmp_path)
    second = Run(recipe).tokens
    assert second.miss == "the tokenizer's files changed"
    assert first.table["input_ids"] != second.table["input_ids"]


def test_steps_and_presets_hit_in_a_new_process(tmp_path):
    recipe = with_example("plain").with_step("deduplicate").edit("preset", name="classification", tokenizer=BERT)
    assert Run(recipe).tokens.miss == "first run"
    script = (
        "import sys; from wall_e_core.config.load_config import from_yaml; from wall_e_core.pipeline import Run;"
        "run = Run(from_yaml(sys.stdin.read())); print(run.after(1).miss, run.after(2).miss, run.tokens.miss)"
    )
    done = subprocess.run([sys.executable, "-c", script], input=to_yaml(recipe), capture_output=True, text=True)
    assert done.stdout.split() == ["None"] * 3, done.stderr
    assert "hash" not in done.stderr

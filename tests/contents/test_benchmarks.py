"""A benchmark's items are found inside training rows, and stock phrases are not."""

import json
import random

import pyarrow as pa
import pytest
from helpers import write_jsonl
from hypothesis import given
from hypothesis import strategies as st
from planting import assert_fix_works, chats, check, finding, found, planted, sentence, turns

from wall_e_core import export_dataset
from wall_e_core.cli import main
from wall_e_core.contents import containment

CODE = "benchmark-overlap"
QUESTIONS = [f"{sentence(seed, 20).capitalize()}?" for seed in range(500, 510)]
CHINESE = "小明每天早上买三个苹果和两根香蕉，请问他一周一共买了多少个水果？"
INSTRUCTION = "Read the following question with care, think it through step by step, and give your final answer last."


@pytest.fixture
def against(checked, tmp_path):
    def recipe(rows, *benchmarks):
        paths = [write_jsonl(tmp_path / f"bench{number}.jsonl", each) for number, each in enumerate(benchmarks)]
        return checked.recipe(rows).edit("checks", against=list(map(str, paths)))

    return recipe


def quiz(questions):
    return [{"question": question, "answer": "I am sorry, but I cannot help with that."} for question in questions]


def inside(text):
    return {"messages": turns("Hello", "Hi", "Go on", f"Take this one. {text} That was all.")}


def test_items_of_several_benchmarks_are_found_in_any_turn_and_spelling(against):
    changes = {
        1: inside(QUESTIONS[0]),
        4: inside(QUESTIONS[1].upper().replace(" ", "\n ")),
        6: inside(QUESTIONS[2].replace(QUESTIONS[2].split()[9], "17")),
        8: inside(" ".join(CHINESE.replace("，", ","))),
        9: inside(QUESTIONS[3][:45]),
        10: inside("I am sorry, but I cannot help with that."),
    }
    report = check(against(planted(chats(), changes), quiz(QUESTIONS), quiz([CHINESE])))
    assert found(report, CODE) == {"warning": [1, 4, 6, 8]}
    matches = finding(report, CODE).matches
    assert [(match.source, match.row) for match in matches.values()][2:] == [("bench0.jsonl", 2), ("bench1.jsonl", 0)]
    ours, theirs = matches[1].passages
    assert [piece for piece, is_shared in ours + theirs if is_shared] == [QUESTIONS[0][:-1]] * 2
    assert report.to_html().count(f"<mark>{QUESTIONS[0][:-1]}</mark>") == 2
    assert CODE in assert_fix_works(report, CODE).passed


@pytest.mark.parametrize("layout", ["one text", "two columns"])
def test_a_benchmarks_template_neither_counts_nor_hides_an_item(against, layout):
    benchmark = [{"instruction": INSTRUCTION, "input": question, "output": "7"} for question in QUESTIONS]
    if layout == "one text":
        benchmark = quiz(f"{INSTRUCTION} {INSTRUCTION[::-1]} {question}" for question in QUESTIONS)
    changes = {2: inside(f"{INSTRUCTION} {INSTRUCTION[::-1]} {sentence(900)}"), 5: inside(QUESTIONS[7])}
    assert found(check(against(planted(chats(), changes), benchmark)), CODE) == {"warning": [5]}


def test_a_common_instruction_counts_only_with_its_input(against):
    asked = "Translate the following sentence into French."
    benchmark = [{"instruction": asked, "input": "Good night", "output": "Bonne nuit"}]
    changes = {2: inside(f"{asked} Good morning"), 3: inside(f"{asked} Input: good night")}
    assert found(check(against(planted(chats(), changes), benchmark)), CODE) == {"warning": [3]}


def test_only_training_rows_and_held_out_items_count(checked):
    rows = planted(chats(), {0: inside(QUESTIONS[0]), 1: inside(QUESTIONS[5]), 20: inside(QUESTIONS[6])})
    benchmark = checked.recipe({"train": quiz(QUESTIONS[:5]), "test": quiz(QUESTIONS[5:])}).dataset.path
    recipe = checked.recipe({"train": rows[:20], "test": rows[20:]}).edit("checks", against=benchmark)
    assert found(check(recipe), CODE) == {"warning": [1]}


def test_a_benchmark_of_short_texts_is_not_called_passed(against):
    assert "too short" in check(against(chats(), quiz(["Why?", "How so?"]))).skipped[CODE]


def test_the_option_repeats_and_the_card_names_what_was_checked(against, tmp_path, capsys):
    recipe = against(planted(chats(), {1: inside(QUESTIONS[0]), 2: inside(CHINESE)}), quiz(QUESTIONS), quiz([CHINESE]))

    def card():
        out = export_dataset(recipe.edit("export", format="jsonl"), tmp_path / "out", overwrite=True)
        return json.loads((out / "dataset_card.json").read_bytes())["provenance"]

    assert "checked_against" not in card()
    with pytest.raises(SystemExit):
        main(["check", recipe.dataset.path, "--json", *(f"--against={path}" for path in recipe.checks.against)])
    assert [each["rows"] for each in json.loads(capsys.readouterr().out)["findings"] if each["code"] == CODE] == [
        [1, 2]
    ]
    assert card()["checked_against"] == ["bench0.jsonl", "bench1.jsonl"]
    assert "bench1.jsonl" in (tmp_path / "out/README.md").read_text(encoding="utf-8")


@given(st.integers(0, 99), st.integers(0, 300), st.sampled_from(["abcdefgh ", "水火木金土日月，", "абвгд é"]))
def test_an_item_is_found_wherever_it_starts_and_never_across_two_texts(seed, lead, alphabet):
    chance = random.Random(seed)
    item, before = ("".join(chance.choices(alphabet, k=size)) for size in (50, lead))
    texts = containment.folded(pa.array([before + item[:8], item[8:16], before + item.upper() + before]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(containment, "PIECE_BYTES", 64)
        index = containment.Index([tuple(containment.folded(pa.array([item])))])
        assert list(index.search(texts)) == [containment.Hit(text=2, item=0, share=1.0)]

"""Each row rule finds exactly the planted rows, with and without a tokenizer, and lets near misses be."""

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from helpers import BERT, CHAT, EXAMPLES, GPT2, ROBERTA, T5, example, recipe_for
from planting import (
    COUNT,
    assert_fix_works,
    bert_rows,
    chats,
    check,
    each,
    encoded,
    finding,
    found,
    labelled,
    pairs,
    planted,
    prose,
    questions,
    quizzes,
    sentence,
    serious,
    tag_rows,
    tagged,
    translations,
    turns,
)

WRONG_START = {"answers": {"text": [sentence(7, 12).split()[4]], "answer_start": [1]}}
FAULTS = {
    "blank text": ("empty-text", labelled, "classification", BERT, {3: {"text": None}, 9: {"text": " \n"}}),
    "blank target": ("empty-text", translations, "seq2seq", T5, {5: {"target": ""}}),
    "blank choice": ("empty-text", quizzes, "multiple-choice", BERT, {5: {"choices": ["a", "", "b"]}}),
    "no turns": ("empty-text", chats, "sft", CHAT, {2: {"messages": []}}),
    "null label": ("missing-label", labelled, "classification", BERT, {4: {"label": None}}),
    "placeholder": ("missing-label", labelled, "classification", BERT, {4: {"label": -1}}),
    "null tags": ("missing-label", tagged, "token-classification", BERT, {4: {"ner_tags": None}}),
    "no such choice": ("label-out-of-range", quizzes, "multiple-choice", BERT, {6: {"label": 7}}),
    "short tags": ("tag-count-mismatch", tagged, "token-classification", BERT, {8: {"ner_tags": ["O", "O"]}}),
    "wrong start": ("answer-span-mismatch", questions, "question-answering", BERT, {7: WRONG_START}),
    "same answers": ("identical-pair", pairs, "preference", CHAT, {1: {"chosen": "Yes.", "rejected": "Yes."}}),
    "conversations": (
        "bad-conversation",
        chats,
        "sft",
        CHAT,
        {
            1: {"messages": turns("Anyone there?")},
            6: {"messages": turns("Well?", " ")},
            11: {"messages": [{"role": "narrator", "content": "Once"}, *turns("Go on", "No")]},
        },
    ),
}


@pytest.mark.parametrize("tokenized", [True, False])
@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_error_is_the_only_finding_and_its_fix_removes_it(checked, name, tokenized):
    code, make, preset, tokenizer, changes = FAULTS[name]
    report = checked(planted(make(), changes), *((preset, tokenizer) if tokenized else ()))
    assert found(report) == {(code, "error"): sorted(changes)}
    if tokenized and name != "placeholder":
        assert f"The {preset} preset drops" in finding(report, code).summary
    assert assert_fix_works(report, code).findings == []


@pytest.mark.parametrize("preset", EXAMPLES)
def test_samples_are_clean(preset):
    assert serious(check(example(preset))) == {}
    assert serious(check(example(preset).replace(preset=None))) == {}


def test_a_row_with_two_faults_is_reported_under_both(checked):
    report = checked(planted(labelled(), {3: {"text": "", "label": None}}), "classification", BERT)
    assert found(report) == {("empty-text", "error"): [3], ("missing-label", "error"): [3]}


def test_words_that_look_like_nulls_and_unanswerable_questions_are_fine(checked):
    assert found(checked(planted(labelled(), {0: {"text": "null"}, 1: {"text": "0"}}))) == {}
    assert found(checked(planted(questions(), {2: {"answers": {"text": [], "answer_start": []}}}))) == {}


def test_blank_lines_are_only_a_warning_when_packing(checked):
    report = checked(planted(prose(), {3: {"text": ""}}), "causal-lm", GPT2, pack=True, max_length=32)
    assert found(report) == {("empty-text", "warning"): [3]}


@pytest.mark.parametrize("hidden", [-1, None])
def test_a_hidden_test_split_is_a_note(checked, hidden):
    splits = {"train": labelled(), "test": [{"text": sentence(100 + i), "label": hidden} for i in range(3)]}
    assert found(checked(splits, "classification", BERT)) == {("missing-label", "note"): [24, 25, 26]}


@pytest.mark.parametrize("scale", [(-1, 1), (-1, 0, 1)])
def test_minus_one_can_be_a_class(checked, scale):
    rows = each(lambda i: {"text": sentence(i), "label": scale[i % len(scale)]})
    assert serious(checked(rows, "classification", BERT)) == {}


def test_an_absent_list_of_labels_is_a_note(checked):
    rows = each(lambda i: {"text": sentence(i), "labels": [["a"], ["a", "b"], []][i % 3] if i != 4 else None})
    assert found(checked(rows, "multi-label", BERT)) == {("missing-label", "note"): [4]}


def test_repeats_ignore_columns_that_are_not_trained_on(checked):
    rows = [row | {"id": i} for i, row in enumerate([*labelled(), labelled()[2], labelled()[2]])]
    report = checked(rows)
    assert found(report) == {("duplicate-rows", "warning"): [24, 25]}
    assert finding(report, "duplicate-rows").partners == {24: 2, 25: 2}
    assert_fix_works(report, "duplicate-rows")


def test_texts_with_the_same_ids_repeat_only_for_a_tokenizer_that_merges_them(checked):
    rows = planted(labelled(), {0: {"text": "Café  OK"}, 2: {"text": "cafe ok"}})
    report = checked(rows, "classification", BERT)
    assert found(report) == {("duplicate-rows", "warning"): [2]}
    assert_fix_works(report, "duplicate-rows")
    assert found(checked(rows, "classification", ROBERTA)) == {}


def test_texts_that_are_alike_only_as_unknown_tokens_do_not_repeat(checked):
    rows = planted(labelled(), {0: {"text": "🐒"}, 1: {"text": "🌎"}, 2: {"text": "🎈"}})
    assert found(checked(rows, "classification", BERT)) == {("unknown-tokens", "warning"): [0, 1, 2]}


def test_another_answer_to_one_prompt_is_not_a_repeat(checked):
    rows = [*chats(), {"messages": turns(sentence(0), "Something else entirely.")}, chats()[5]]
    assert found(checked(rows)) == {("duplicate-rows", "warning"): [25]}


def test_short_repeated_lines_of_plain_text_are_a_note(checked):
    rows = planted(prose(), {i: {"text": "NARRATOR:"} for i in (0, 5, 9)})
    assert found(checked(rows)) == {("duplicate-rows", "note"): [5, 9]}


@pytest.mark.parametrize(
    ("text", "near", "unlike"),
    [
        (sentence(50, 20), sentence(50, 20).upper() + " too!", sentence(51, 20)),
        (
            "这家饭店的菜很好吃，服务员也非常热情，我们下次一定还会带朋友再来品尝",
            "这家饭店的菜很好吃，服务员也非常热心，我们下次一定还会带朋友再来品尝",
            "这家饭店的菜太咸了，服务员态度冷淡，我们以后不会再来",
        ),
        (
            "วันนี้อากาศดีมากพวกเราจึงออกไปเดินเล่นที่สวนสาธารณะใกล้บ้านด้วยกัน",
            "วันนี้อากาศดีมากพวกเราจึงออกไปเดินเล่นที่สวนสาธารณะใกล้บ้านด้วยกันนะ",
            "วันนี้ฝนตกหนักพวกเราจึงอยู่บ้านอ่านหนังสือ",
        ),
    ],
    ids=["English", "Chinese", "Thai"],
)
def test_near_duplicates_in_any_script(checked, text, near, unlike):
    report = checked(planted(labelled(), {3: {"text": text}, 10: {"text": unlike}, 17: {"text": near}}))
    assert found(report) == {("near-duplicates", "note"): [17]}
    assert finding(report, "near-duplicates").partners == {17: 3}
    assert_fix_works(report, "near-duplicates")


def test_a_shared_passage_or_system_prompt_does_not_make_rows_alike(checked):
    passage = sentence(1, 30)
    shared = each(lambda i: {"question": sentence(i, 4), "context": passage, "answers": passage.split()[i]})
    assert found(checked(shared)) == {}
    system = {"role": "system", "content": passage * 5}
    assert found(checked([{"messages": [system, *row["messages"]]} for row in chats()])) == {}


def test_rows_from_one_template_differ_by_their_numbers(checked):
    rows = [{"text": f"Please tell me where the parcel with number {i} is now", "label": i % 2} for i in range(300)]
    assert found(checked({"train": rows[:250], "test": rows[250:]})) == {}
    copies = [{"text": rows[140]["text"] + " then", "label": 0}, {"text": sentence(1, 15), "label": 0}]
    report = checked([*rows, *copies, {"text": sentence(1, 15) + " 2", "label": 0}])
    assert finding(report, "near-duplicates").partners == {300: 140, 302: 301}


def test_conflicting_labels(checked):
    report = checked([*labelled(), {"text": sentence(4), "label": 1}])
    assert found(report) == {("conflicting-labels", "warning"): [4, 24]}
    assert finding(report, "conflicting-labels").partners == {4: 24, 24: 4}
    assert_fix_works(report, "conflicting-labels")


def test_a_missing_label_or_another_order_of_labels_is_no_conflict(checked):
    assert found(checked([*labelled(), {"text": sentence(4), "label": None}]), "conflicting-labels") == {}
    rows = [*each(lambda i: {"text": sentence(i), "labels": ["a", "b"]}), {"text": sentence(0), "labels": ["b", "a"]}]
    assert found(checked(rows), "conflicting-labels") == {}


def test_leakage_between_the_splits_of_the_source(checked):
    test = [labelled()[5], {"text": sentence(8).title() + "s.", "label": 0}, {"text": sentence(99), "label": 1}]
    report = checked({"train": labelled(), "test": test})
    assert found(report) == {("split-leakage", "warning"): [5, 8]}
    assert finding(report, "split-leakage").partners == {5: 24, 8: 25}
    assert "split-leakage" in assert_fix_works(report, "split-leakage").passed


def test_leakage_from_our_own_split_is_cured_by_keeping_copies_together(checked):
    report = check(checked.recipe(labelled() * 2).edit("dataset", split_ratios=(0.5, 0.5)))
    leak = finding(report, "split-leakage")
    assert all(row % COUNT == other % COUNT for row, other in leak.partners.items())
    assert leak.fix.recipe.dataset.keep_together == ("text",)
    assert_fix_works(report, "split-leakage")


@pytest.mark.parametrize("ratios", [None, (0.5, 0.5)])
def test_leakage_into_an_evaluation_set_with_other_columns(checked, ratios):
    held = checked.recipe([{"question": sentence(i), "answer": "It depends."} for i in (2, 13, 70)])
    recipe = checked.recipe(chats()).edit("checks", against=held.dataset.path).edit("dataset", split_ratios=ratios)
    report = check(recipe)
    # Each question is also the answer in the row before.
    assert found(report) == {(code, "warning"): [1, 2, 12, 13] for code in ("split-leakage", "benchmark-overlap")}
    assert_fix_works(report, "split-leakage")


def save_splits(folder, splits, encode):
    import datasets

    parts = {name: datasets.Dataset.from_list(rows) for name, rows in splits.items()}
    datasets.DatasetDict({name: encode(part) for name, part in parts.items()}).save_to_disk(folder)
    return recipe_for(folder)


MOODS = {
    "train": each(lambda i: {"text": sentence(i), "label": ["neg", "neutral", "pos"][i % 3]}),
    "test": [{"text": sentence(100 + i), "label": name} for i, name in enumerate(["neg", "pos", "pos"])],
}


def test_splits_encoded_one_by_one(tmp_path):
    recipe = save_splits(tmp_path / "saved", MOODS, lambda part: part.class_encode_column("label"))
    report = check(recipe)
    assert found(report) == {("label-mapping", "error"): [25, 26]}
    assert "'pos' is 1 in test, but is 2 in train" in finding(report, "label-mapping").summary


def test_names_that_would_be_numbered_apart_are_a_note_until_a_preset_numbers_them(checked):
    assert found(checked(MOODS)) == {("label-mapping", "note"): [25, 26]}
    assert found(checked(MOODS, "classification", BERT)) == {}


@pytest.mark.parametrize(("number", "expected"), [(1, {"error": [25, 26]}), (2, {})])
def test_a_column_of_names_reveals_the_numbering(checked, number, expected):
    ids = {"train": {"neg": 0, "neutral": 1, "pos": 2}, "test": {"neg": 0, "pos": number}}
    splits = {s: [r | {"label": ids[s][r["label"]], "label_text": r["label"]} for r in MOODS[s]] for s in MOODS}
    assert found(checked(splits), "label-mapping") == expected


def test_one_class_in_two_spellings(checked):
    report = checked(planted(MOODS["train"], {2: {"label": "Pos "}}))
    assert found(report) == {("label-mapping", "warning"): [2]}
    assert_fix_works(report, "label-mapping")


def test_ids_from_one_are_an_error_only_if_nothing_renumbers_them(checked):
    twos = list(range(1, COUNT, 2))
    rows = [row | {"label": row["label"] + 1} for row in labelled()]
    assert found(checked(rows)) == {("label-out-of-range", "warning"): twos}
    assert found(checked(rows, "classification", BERT)) == {("label-out-of-range", "note"): twos}
    rows = [row | {"label": row["label"] + 1} for row in bert_rows()]
    assert found(checked(rows, "pretokenized", BERT)) == {("label-out-of-range", "error"): twos}


def test_a_stray_id(checked):
    report = checked(planted(bert_rows(), {7: {"label": 9}}), "pretokenized", BERT)
    assert found(report, "label-out-of-range") == {"error": [7]}
    assert_fix_works(report, "label-out-of-range")


def test_rare_and_absent_classes(checked):
    rows = [{"text": sentence(i), "label": "rare" if i == 30 else "usual"} for i in range(40)]
    assert found(checked(rows)) == {("class-imbalance", "warning"): [30]}
    uneven = [{"text": sentence(i), "label": "few" if i % 5 == 0 else "many"} for i in range(40)]
    assert found(checked(uneven)) == {}
    splits = {"train": uneven, "test": [{"text": sentence(99), "label": "new"}]}
    assert found(checked(splits)) == {("class-imbalance", "warning"): [40]}


def test_garbled_text(checked):
    texts = [text.encode().decode(codec) for text in ("un café", "it’s", "привет", "中文字") for codec in ["latin-1"]]
    texts += ["déjà vu".encode().decode("cp1252"), "don’t".encode().decode("cp1252"), "a \ufffd b", "nul \x00 here"]
    report = checked(planted(labelled(), {i: {"text": text} for i, text in enumerate(texts)}))
    assert found(report) == {("garbled-text", "warning"): list(range(len(texts)))}
    assert pc.all(pc.match_substring_regex(pa.array(texts), finding(report, "garbled-text").marks)).as_py()
    assert_fix_works(report, "garbled-text")


def test_accents_beside_punctuation_are_not_garbled(checked):
    texts = [
        "«\xa0un café\xa0»",
        "„Spaß“",
        "SÃO PAULO, “AMANHÃ”",
        "Ângela\tdisse\r\nnão",
        "Það er…",
        "👩‍👧 你好",
        "£5 ± 2°",
    ]
    assert found(checked(planted(labelled(), {i: {"text": text} for i, text in enumerate(texts)}))) == {}


def test_other_names_for_the_roles_are_a_note_until_the_preset_translates_them(checked):
    aliased = [{"role": "human", "content": "Hello there"}, {"role": "gpt", "content": "Hi"}]
    rows = planted(chats(), {3: {"messages": aliased}})
    assert found(checked(rows)) == {("bad-conversation", "note"): [3]}
    assert found(checked(rows, "sft", CHAT)) == {}


def test_a_pair_that_is_identical_only_once_cut(checked):
    start = sentence(0, 30) * 3
    rows = planted(pairs(), {4: {"chosen": start + " yes", "rejected": start + " no"}})
    assert found(checked(rows, "preference", CHAT, max_length=96), "identical-pair") == {"error": [4]}
    assert found(checked(rows, "preference", CHAT)) == {}


def test_tags_that_were_never_aligned_with_the_tokens(checked):
    rows = tag_rows()
    assert found(checked(rows, "pretokenized", BERT)) == {}
    by_word = [1, 2, 1, 2, 1, 0]
    changes = {2: {"labels": by_word}, 9: {"labels": by_word + [-100] * (len(rows[9]["labels"]) - 6)}}
    assert found(checked(planted(rows, changes), "pretokenized", BERT)) == {("tag-count-mismatch", "error"): [2, 9]}


def test_token_positions_outside_the_row(checked):
    rows = each(lambda i: encoded(sentence(i)) | {"start_positions": 2, "end_positions": 3 if i != 5 else 90})
    assert found(checked(rows, "pretokenized", BERT)) == {("answer-span-mismatch", "error"): [5]}

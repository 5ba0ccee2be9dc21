"""Ids, cutting and padding done on arrays must equal what the tokenizer itself gives."""

import random

import pytest
from helpers import BERT, CHAT, GPT2, MBERT, ROBERTA, T5, drops_of, example, hf_tokenizer, run_rows, tokens_of

from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Run
from wall_e_core.storage.values import to_rows

WORDS = [
    "the",
    "river",
    "isn't",
    "unbelievably",
    "早上好",
    "🙂",
    "Café",
    "3.14",
    "a",
    "\t",
    "  ",
    "hyper-parameter",
    "ß",
]


def sentences(count, seed, most=14):
    draw = random.Random(seed)
    return ["x " + " ".join(draw.choices(WORDS, k=draw.randint(0, most))) for _ in range(count)]


def columns(run, names):
    rows = tokens_of(run)
    return {name: [row[name] for row in rows] for name in names}


@pytest.mark.parametrize("name", [BERT, ROBERTA, T5, CHAT])
@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("pair", [False, True])
@pytest.mark.parametrize("length", [11, 16])
def test_classification_equals_the_tokenizer(tmp_path, name, side, pair, length):
    texts = [sentences(150, 1), sentences(150, 2)][: 1 + pair]
    rows = [{"label": "ab"[i % 2], **{f"sentence{n + 1}": t[i] for n, t in enumerate(texts)}} for i in range(150)]
    run = run_rows(tmp_path, rows, "classification", name, max_length=length, truncation_side=side)
    expected = dict(hf_tokenizer(name, truncation_side=side)(*texts, truncation=True, max_length=length))
    assert columns(run, expected) == expected
    assert set(tokens_of(run)[0]) == {*expected, "label"}


def test_fixed_padding_masks_the_labels(tmp_path):
    sources, targets = sentences(40, 3), sentences(40, 4)
    rows = [{"source": s, "target": t} for s, t in zip(sources, targets, strict=True)]
    run = run_rows(tmp_path, rows, "seq2seq", T5, max_length=20, max_target_length=12, padding="fixed", prefix="say: ")
    tokenizer, settings = hf_tokenizer(T5), {"truncation": True, "padding": "max_length"}
    expected = dict(tokenizer(["say: " + s for s in sources], max_length=20, **settings))
    labels = tokenizer(text_target=targets, max_length=12, **settings)["input_ids"]
    expected["labels"] = [[-100 if id_ == tokenizer.pad_token_id else id_ for id_ in row] for row in labels]
    assert columns(run, expected) == expected


def test_list_fields_are_sentences_and_alternatives(tmp_path):
    rows = [{"source": ["One thing.", "Another."], "target": ["First summary.", "Second summary."]}]
    tokenizer = hf_tokenizer(T5)
    (row,) = tokens_of(run_rows(tmp_path, rows, "seq2seq", T5, columns={"source": "source", "target": "target"}))
    assert row["input_ids"] == tokenizer("One thing. Another.")["input_ids"]
    assert row["labels"] == tokenizer("First summary.")["input_ids"]


def test_language_codes_reach_the_tokenizer(tmp_path):
    from transformers import NllbTokenizer

    vocabulary = {token: i for i, token in enumerate(["<s>", "<pad>", "</s>", "<unk>", "▁", "a", "b"])}
    NllbTokenizer(vocab=vocabulary, merges=[]).save_pretrained(tmp_path / "nllb")
    settings = {"source_lang": "deu_Latn", "target_lang": "fra_Latn", "columns": {"source": "de", "target": "fr"}}
    (row,) = tokens_of(run_rows(tmp_path, [{"de": "a b", "fr": "b"}], "seq2seq", str(tmp_path / "nllb"), **settings))
    tokenizer = hf_tokenizer(str(tmp_path / "nllb"), src_lang="deu_Latn", tgt_lang="fra_Latn")
    assert row == dict(tokenizer("a b", text_target="b"))
    assert row["labels"][0] == tokenizer.convert_tokens_to_ids("fra_Latn")
    with pytest.raises(WallEError, match="needs language codes"):
        tokens_of(run_rows(tmp_path, [{"de": "a b", "fr": "b"}], "seq2seq", str(tmp_path / "nllb")))


def test_a_tokenizer_written_in_python_works_too(tmp_path):
    from transformers import ByT5Tokenizer

    ByT5Tokenizer().save_pretrained(tmp_path / "bytes")
    rows = [{"source": "héllo there", "target": "salut"}]
    columns = {"source": "source", "target": "target"}
    (row,) = tokens_of(run_rows(tmp_path, rows, "seq2seq", str(tmp_path / "bytes"), columns=columns))
    assert row == dict(ByT5Tokenizer()("héllo there", text_target="salut"))


@pytest.mark.parametrize("name", [MBERT, ROBERTA, T5])
@pytest.mark.parametrize("every", [False, True])
def test_tags_follow_word_ids(tmp_path, name, every):
    draw = random.Random(5)
    words = [["x", *draw.choices([*WORDS[:9], "\u200b", ""], k=draw.randint(2, 9))] for _ in range(60)]
    rows = [{"tokens": row, "tags": draw.choices(["O", "B-X", "I-X"], k=len(row))} for row in words]
    run = run_rows(tmp_path, rows, "token-classification", name, max_length=16, label_all_tokens=every)
    tokenizer = hf_tokenizer(name, **({"add_prefix_space": True} if name == ROBERTA else {}))
    names = run.preset.label_names
    for row, got in zip(rows, tokens_of(run), strict=True):
        encoded = tokenizer(row["tokens"], is_split_into_words=True, truncation=True, max_length=16)
        expected, last = [], None
        for word in encoded.word_ids():
            later = row["tags"][word].replace("B-", "I-") if word is not None and every else None
            expected.append(None if word is None else row["tags"][word] if word != last else later)
            last = word
        assert got["input_ids"] == encoded["input_ids"]
        assert [None if label == -100 else names[label] for label in got["labels"]] == expected


@pytest.mark.parametrize("name", [BERT, ROBERTA])
@pytest.mark.parametrize(("length", "stride"), [(24, 500), (32, 0), (384, 128)])
def test_every_answer_is_covered_by_some_window(name, length, stride):
    run = Run(example("question-answering", tokenizer=name, max_length=length, stride=stride))
    tokenizer, source = hf_tokenizer(name), to_rows(run.rows.table)
    found = {row: [] for row in range(len(source))}
    for row, window in zip(run.tokens.table["__row__"].to_pylist(), tokens_of(run), strict=True):
        assert len(window["input_ids"]) <= length
        if window["start_positions"]:
            span = window["input_ids"][window["start_positions"] : window["end_positions"] + 1]
            found[row].append(tokenizer.decode(span).strip().lower())
    assert [set(answers) for answers in found.values()] == [{t.lower() for t in r["answers"]["text"]} for r in source]


def test_windows_equal_the_tokenizers_overflow():
    run = Run(example("question-answering", max_length=40, stride=8))
    first = to_rows(run.rows.table)[0]
    settings = {"truncation": "only_second", "max_length": 40, "stride": 8, "return_overflowing_tokens": True}
    expected = hf_tokenizer(BERT)(first["question"], first["context"], **settings)["input_ids"]
    assert len(expected) > 1
    assert [window["input_ids"] for window in tokens_of(run)[: len(expected)]] == expected


def test_multiple_choice_pairs_the_question_with_each_choice():
    run = Run(example("multiple-choice"))
    for row, got in zip(to_rows(run.rows.table), tokens_of(run), strict=True):
        assert got == {**hf_tokenizer(BERT)([row["question"]] * 3, row["choices"]), "label": "ABC".index(row["answer"])}


def test_causal_rows_end_in_a_trained_eos_even_when_cut():
    eos = hf_tokenizer(GPT2).eos_token_id
    run = Run(example("causal-lm", max_length=10))
    for row, got in zip(to_rows(run.rows.table), tokens_of(run), strict=True):
        assert got["input_ids"] == got["labels"] == [*hf_tokenizer(GPT2)(row["text"])["input_ids"][:9], eos]


def test_packing_loses_no_token_and_keeps_the_sources():
    whole = [id_ for row in tokens_of(Run(example("causal-lm"))) for id_ in row["input_ids"]]
    run = Run(example("causal-lm", pack=True, max_length=16))
    blocks = tokens_of(run)
    assert [id_ for block in blocks for id_ in block["input_ids"]] == whole
    assert {len(block["labels"]) for block in blocks[:-1]} == {16}
    assert {row for rows in run.tokens.table["__sources__"].to_pylist() for row in rows} == set(range(12))


def test_long_rows_can_be_dropped_instead():
    run = Run(example("classification", max_length=10, overlong="drop"))
    lengths = [len(hf_tokenizer(BERT)(row["text"])["input_ids"]) for row in to_rows(run.rows.table)]
    assert drops_of(run) == {row: "truncated" for row, length in enumerate(lengths) if length > 10}

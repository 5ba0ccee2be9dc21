import pytest
from helpers import BERT, EXAMPLES, GPT2, T5, example, hf_tokenizer, run_rows, tokens_of

from wall_e_core.errors import WallEError
from wall_e_core.explore.length_planner import measure_fit
from wall_e_core.explore.tokens import view_row
from wall_e_core.pipeline import Run
from wall_e_core.presets import PRESETS
from wall_e_core.tokens import loading


@pytest.mark.parametrize("name", EXAMPLES)
@pytest.mark.parametrize("side", ["right", "left"])
def test_the_view_shows_exactly_what_is_exported(name, side):
    run = Run(example(name, max_length=44 if PRESETS[name].task.conversational else 12, truncation_side=side))
    if (name, side) == ("unpaired-preference", "left"):
        with pytest.raises(WallEError, match="always cuts a row's end"):
            _ = run.tokens
        return
    row = run.tokens.table["__row__"][0].as_py()
    examples = [e for e, r in zip(tokens_of(run), run.tokens.table["__row__"].to_pylist(), strict=True) if r == row]
    view = view_row(run.preset, run.rows.table.slice(row, 1))
    kept = [[token for token in sequence.tokens if not token.cut] for sequence in view.sequences]
    stored = [
        e[key] for e in examples for key in e if key.endswith("input_ids") or (name, key) == ("seq2seq", "labels")
    ]
    assert [[token.id for token in tokens] for tokens in kept] == (stored[0] if name == "multiple-choice" else stored)
    labels = [e[key] for e in examples for key in e if key.endswith("labels")]
    assert [[token.label for token in tokens] for tokens in kept if tokens[0].label is not None] == labels


def test_a_character_that_spans_tokens_stays_whole(tmp_path):
    run = run_rows(tmp_path, [{"text": "a 猫🙂"}], "causal-lm", GPT2)
    (sequence,) = view_row(run.preset, run.rows.table).sequences
    assert [token.text for token in sequence.tokens if token.text] == ["a", " 猫", "🙂", "<|endoftext|>"]
    assert len(sequence.tokens) > 4


def test_tokens_point_at_their_characters():
    run = Run(example("question-answering", max_length=24))
    for window in view_row(run.preset, run.rows.table.slice(0, 1)).sequences:
        for token in (token for token in window.tokens if token.span):
            assert window.text[slice(*token.span)].lower() == token.piece.removeprefix("##")


def test_unknown_tokens_are_counted_in_characters():
    assert hf_tokenizer(T5)("春夏秋冬")["input_ids"].count(hf_tokenizer(T5).unk_token_id) == 1
    assert measure_fit(loading.load(T5), ["春夏秋冬", "fine"]).lost_characters == 4
    assert measure_fit(loading.load(BERT), ["fine"]).lost_characters == 0


def test_the_trained_tokenizer_is_the_same_each_time_and_loses_nothing():
    texts = Run(example("seq2seq")).profile.strings
    first, second = loading.train.__wrapped__(texts), loading.train.__wrapped__(texts)
    assert first.fingerprint == second.fingerprint
    assert first.hf.decode(first.hf("unseen 猫")["input_ids"], skip_special_tokens=True) == "unseen 猫"

"""The map's topics are the planted ones, cover what they say they cover, and repeat no secret."""

import numpy as np
import pytest
from helpers import BERT, recipe_for, write_jsonl
from planting import CHINESE_WORDS, WORDS, about, on_topics

from wall_e_core.contents import topics
from wall_e_core.contents.sentence_model import EXAMPLE, SentenceModel
from wall_e_core.errors import WallEError
from wall_e_core.explore import atlas, corpus
from wall_e_core.explore.corpus import Corpus
from wall_e_core.pipeline import Run


@pytest.fixture
def corpus_of(tmp_path):
    def make(rows, model=None, **dataset):
        recipe = recipe_for(write_jsonl(tmp_path / "rows.jsonl", rows)).edit("dataset", **dataset)
        return Corpus.of(Run(recipe), model)

    return make


def purity(found):
    """The share of the rows that are with their planted topic's majority."""
    return sum(np.bincount(topic.rows % 4).max() for topic in found.topics) / found.counted


@pytest.mark.parametrize("chinese", [False, True])
def test_planted_topics_are_found_named_and_drawn_together(corpus_of, chinese):
    found = atlas.make(corpus_of(on_topics(120, chinese)))
    assert purity(found) > 0.95
    assert sorted(np.concatenate([topic.rows for topic in found.topics])) == list(range(120))
    for topic in found.topics:
        planted = np.bincount(topic.rows % 4).argmax()
        assert set(topic.words[:3]) <= set((CHINESE_WORDS if chinese else WORDS)[planted * 6 : planted * 6 + 6])
        assert [row % 4 for row in topic.typical] == [planted] * 3
    distances = np.linalg.norm(found.places[:, None] - found.places, axis=2) + np.eye(120)
    assert np.mean(found.rows[distances.argmin(axis=1)] % 4 == found.rows % 4) > 0.9


def test_a_topic_has_its_share_of_each_split(corpus_of):
    rows = sorted(on_topics(120), key=lambda row: row["label"])
    found = atlas.make(corpus_of(rows, split_ratios=(0.75, 0.25), shuffle=False))
    (last,) = [topic for topic in found.topics if 119 in topic.rows]
    assert last.shares == {"train": 0, "test": 1}


def test_large_data_is_sampled_and_the_rest_can_be_counted_and_searched(corpus_of, monkeypatch):
    monkeypatch.setattr(corpus, "SAMPLE_ROWS", 100)
    rows = on_topics(400)
    large = corpus_of([*rows, *rows[:1]])
    sampled, whole = atlas.make(large), atlas.make(large, every_row=True)
    assert (len(sampled.rows), sampled.counted, len(whole.rows), whole.counted) == (100, 100, 100, 401)
    assert purity(whole) > 0.95
    assert all(set(some.rows) < set(every.rows) for some, every in zip(sampled.topics, whole.topics, strict=True))
    assert set(large.similar(0, every_row=False)[1:]) <= set(sampled.rows)
    own, copy, *others = large.similar(0, every_row=True)
    assert (own, copy, {row % 4 for row in others}) == (0, 400, {0})


def test_a_map_is_cached_until_the_rows_change(corpus_of, tmp_path, monkeypatch):
    first = atlas.make(corpus_of(on_topics(40)))
    monkeypatch.setattr(topics, "lay_out", lambda points, copy_of: np.zeros((len(copy_of), 2)))
    again = atlas.make(Corpus.of(Run(recipe_for(tmp_path / "rows.jsonl"))))
    assert np.array_equal(again.places, first.places)
    assert not atlas.make(corpus_of(on_topics(41))).places.any()


def test_blank_rows_are_left_off_and_no_part_of_a_secret_is_shown(corpus_of):
    key = "hf_" + "kQzWmxRt" * 4 + "X7"
    # In the longest rows, the cut falls inside the key.
    rows = [{"text": f"{key} {about(0, row)}".ljust(980) + key} for row in range(10)]
    rows += [{"text": about(1, row)} for row in range(10)] + [{"text": ""}, {"text": None}]
    found = atlas.make(corpus_of(rows))
    assert found.rows.tolist() == list(range(20))
    assert "kqzw" not in repr([found.excerpts, found.topics]).lower()


def test_texts_that_differ_only_in_case_have_places(corpus_of):
    rows = [{"text": "the same words again"[:at].upper() + "the same words again"[at:]} for at in range(20)]
    found = atlas.make(corpus_of(rows))
    assert np.isfinite(found.places).all()
    assert [len(topic.rows) for topic in found.topics] == [20]


@pytest.mark.parametrize(
    ("rows", "problem"),
    [([{"size": 1.5}] * 20, "no text"), ([{"text": "The same"}] * 20, "have 1"), ([{"text": "Alone"}], "in common")],
)
def test_it_says_why_there_is_no_map(corpus_of, rows, problem):
    with pytest.raises(WallEError, match=problem):
        atlas.make(corpus_of(rows))


def test_a_named_model_finds_meaning_where_no_letters_are_shared(corpus_of):
    texts = ["My physician cured me", "My physical currency", "The doctor healed her illness", ""]
    rows = [{"text": text} for text in texts] + [{"text": f"Train {number} is late"} for number in range(12)]
    assert corpus_of(rows).similar(0, every_row=True)[1] == 1
    embedded = corpus_of(rows, EXAMPLE)
    assert (embedded.method, embedded.similar(0, every_row=True)[1]) == (EXAMPLE, 2)
    assert 3 not in atlas.make(embedded).rows


def test_what_is_no_sentence_model_is_refused(tmp_path):
    for name, problem in [(str(tmp_path), "neither a Hub id"), (BERT, "no sentence-embedding model")]:
        with pytest.raises(WallEError, match=problem):
            SentenceModel.find(name)
    with pytest.raises(WallEError, match="switched off"):
        SentenceModel.find(BERT, only_local=True)

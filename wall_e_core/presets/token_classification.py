"""One tag for each word."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.presets.base import Guess, Preset
from wall_e_core.presets.examples import Examples
from wall_e_core.presets.labels import HIDDEN, Classes
from wall_e_core.presets.sequence import Sequences
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Head, Options, Role, RoleKind, Task
from wall_e_core.profiling import ColumnProfile, Profile, names
from wall_e_core.storage import values
from wall_e_core.storage.tables import Array
from wall_e_core.storage.text import as_text
from wall_e_core.tokens.ragged import IGNORE, Ragged

TAG_NAMES = ("ner_tags", "ner", "tags", "labels", "upos", "pos_tags")


class TaggingOptions(Options):
    label_all_tokens: bool = False
    """Label every sub-token of a word, not only the first."""


class TokenClassification(Preset):
    task = Task(
        name="token-classification",
        about="One tag for each word, aligned with its sub-tokens.",
        roles={"words": Role("The list of words"), "tags": Role("One tag for each word", RoleKind.LABEL)},
        tokenizers=("google-bert/bert-base-cased", "google-bert/bert-base-multilingual-cased"),
        head=Head.TOKEN_CLASSIFICATION,
        collator="token-classification",
        target="labels",
        sample="entities",
        options=TaggingOptions,
        hub_category="token-classification",
    )
    options: TaggingOptions

    @classmethod
    def guess(cls, profile: Profile) -> Guess:
        lists = [seen for seen in profile.columns.values() if seen.is_text_list and seen.length < 20]
        words = profile.named("tokens", "words", among=lists) or max(lists, key=lambda s: s.distinct, default=None)
        others = [s for s in profile.columns.values() if s is not words and s.items and s.distinct <= 500]
        aligned = [seen for seen in others if words and _aligned(words, seen)]
        aligned.sort(key=lambda seen: not re.search("tag|label", seen.key))
        tags = profile.named(*TAG_NAMES, among=aligned or others) or next(iter(aligned), None)
        if not (words and tags and (aligned or words.key in ("tokens", "words"))):
            return Guess(names(words=words, tags=tags))
        return Guess(names(words=words, tags=tags), 85, f"{tags.name} holds a tag for each word of {words.name}")

    def fit(self, tables: Iterable[tuple[str, pa.Table]]) -> None:
        self.classes = Classes.learn(tables, self.columns["tags"], lists=word_lists)
        if self.options.label_all_tokens and not self.classes.declared:
            # A word's later sub-tokens continue its entity, so each B- tag needs its I- tag.
            extra = {_continued(name) for name in self.classes.names} - set(self.classes.names)
            self.classes = Classes([*self.classes.names, *sorted(extra)])
        self.classes = self.classes.pinned(self.config.label_names)
        self.label_names = self.classes.names

    def build(self, shard: Shard) -> Examples:
        lists = word_lists(shard.column("words"))
        counts = _sizes(lists)
        word_tags = self._word_tags(shard, counts)
        words = self._spaced(as_text(lists.flatten()).fill_null(""))
        pieces = self.ids(words)
        sizes = Ragged(pieces.lengths, counts)
        shard.flag(sizes.count(pieces.lengths == 0) > 0, "words-lost", "A word gives no token, so its tag is lost")
        body = Ragged(pieces.values, np.diff(pieces.offsets[sizes.offsets]))
        labels = body.with_values(self._labels(pieces, word_tags))
        texts = [values.with_items(lists, words)]
        frame = self.tokenizer.frame()
        return Examples([Sequences("input", frame, [body], texts, self.length.max_length, labels=labels)])

    def _word_tags(self, shard: Shard, word_counts: Array) -> Array:
        """The tag id of every word of the shard, having dropped the rows at fault."""
        lists = word_lists(shard.column("tags"))
        tags = Ragged(self.classes.ids(lists.flatten()), _sizes(lists))
        shard.drop(word_counts == 0, "empty-text", f"{self.columns['words']} is empty")
        shard.drop(tags.lengths == 0, "missing-label", f"{self.columns['tags']} is empty")
        shard.drop(word_counts != tags.lengths, "tag-count-mismatch", "The words and the tags differ in number")
        unknown = tags.count(tags.values < HIDDEN) > 0
        shard.drop(unknown, "label-out-of-range", "A tag is empty or not one of the classes")
        word_tags = np.full(word_counts.sum(), IGNORE, np.int32)
        word_tags[np.repeat(shard.usable, word_counts)] = tags.values[np.repeat(shard.usable, tags.lengths)]
        word_tags[word_tags == HIDDEN] = IGNORE
        return word_tags

    def _spaced(self, words: pa.Array) -> pa.Array:
        """What `add_prefix_space=True` does: without it, a byte-level tokenizer glues the words together."""
        if not self.tokenizer.is_byte_level:
            return words
        bare = pc.or_(pc.starts_with(words, " "), pc.equal(words, ""))
        return pc.if_else(bare, words, pc.binary_join_element_wise(" ", words, ""))

    def _labels(self, pieces: Ragged, word_tags: Array) -> Array:
        """A label for every sub-token: its word's tag on the first, and on the rest only if asked."""
        later = np.full(len(word_tags), IGNORE, np.int32)
        if self.options.label_all_tokens:
            ids = {name: id_ for id_, name in enumerate(self.classes.names)}
            continuing = np.array([ids.get(_continued(name), id_) for name, id_ in ids.items()], np.int32)
            tagged = word_tags >= 0
            later[tagged] = continuing[word_tags[tagged]]
        labels = np.repeat(later, pieces.lengths)
        has_tokens = pieces.lengths > 0
        labels[pieces.offsets[:-1][has_tokens]] = word_tags[has_tokens]
        return labels


def _continued(tag: str) -> str:
    """The tag of the tokens that follow.

    >>> _continued("B-LOC"), _continued("O")
    ('I-LOC', 'O')
    """
    return "I" + tag[1:] if tag.startswith(("B-", "B_")) else tag


def _sizes(lists: pa.Array) -> Array:
    return np.asarray(pc.list_value_length(lists).fill_null(0), np.int64)


def word_lists(column: pa.Array) -> pa.Array:
    """Lists as they are; text split at whitespace.

    >>> word_lists(pa.array(["to Skye", None])).to_pylist()
    [['to', 'Skye'], None]
    """
    if values.is_list(column.type):
        return column
    return pa.array([_words(cell) for cell in values.to_values(column)], pa.list_(pa.string()))


def _words(cell: object) -> list[str] | None:
    if isinstance(cell, str):
        return cell.split()
    if isinstance(cell, list):
        return [str(word) for word in cell]
    return None


def _aligned(words: ColumnProfile, tags: ColumnProfile) -> bool:
    pairs = [(a, b) for a, b in zip(words.values, tags.values, strict=True) if a and b]
    simple = all(isinstance(item, str | int | None) for item in tags.items)
    return simple and sum(len(a) == len(b) for a, b in pairs) > 0.7 * len(pairs) and len(words.items) > 2 * len(pairs)

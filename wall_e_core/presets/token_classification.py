"""One tag for each word."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.layouts import Form
from wall_e_core.presets import entity_spans
from wall_e_core.presets.base import Preset
from wall_e_core.presets.examples import Examples
from wall_e_core.presets.guess import Columns, Evidence, Guess
from wall_e_core.presets.labels import HIDDEN, Classes
from wall_e_core.presets.sequence import Sequences
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Head, Options, Role, RoleKind, Task
from wall_e_core.profiling import ColumnProfile, Profile, names
from wall_e_core.profiling.column import MAX_WORD_BYTES
from wall_e_core.storage import values
from wall_e_core.storage.tables import Array
from wall_e_core.storage.text import as_text
from wall_e_core.tokens.ragged import IGNORE, Ragged

TAG_NAMES = ("ner_tags", "ner", "tags", "labels", "upos", "pos_tags")
WORD_NAMES = ("tokens", "words")
MAX_TAGS = 500
MIN_ALIGNED_SHARE = 0.7
# What taggers' data holds beside its lists: the sentence as it was written, and the entities spelt out.
USUAL_NAMES = ("text", "sentence", "spans", "entities", "tokens")


class TaggingOptions(Options):
    label_all_tokens: bool = False
    """Label every sub-token of a word, not only the first."""


class TokenClassification(Preset):
    task = Task(
        name="token-classification",
        about="One tag for each word, or entities as spans of characters, aligned with the tokens.",
        roles={
            "words": Role("The list of words; or use text and spans", required=False, form=Form.PARSED),
            "tags": Role("One tag for each word", RoleKind.LABEL, required=False, form=Form.PARSED),
            "text": Role("The text that the spans count in", required=False),
            "spans": Role("The entities, as spans of characters", RoleKind.LABEL, required=False, form=Form.SPANS),
            "review": Role("Prodigy's accept, reject or ignore", RoleKind.LABEL, required=False, follows="spans"),
        },
        tokenizers=("google-bert/bert-base-cased", "google-bert/bert-base-multilingual-cased"),
        alternatives=((("spans", "text", "review"), ("tags", "words")),),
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
        by_words, by_spans = _guess_words(profile), entity_spans.guess(profile)
        if by_spans and by_spans.evidence >= by_words.evidence:
            return by_spans
        return by_words

    @classmethod
    def missing(cls, columns: Columns) -> list[str]:
        needed = ("text", "spans") if "spans" in columns else ("words", "tags")
        return [role for role in needed if role not in columns]

    def screen(self, shard: Shard) -> None:
        if "spans" in self.columns:
            entity_spans.screened(shard)
        else:
            self._word_tags(shard, values.list_lengths(word_lists(shard.column("words"))))

    def fit(self, tables: Iterable[tuple[str, pa.Table]]) -> None:
        if "spans" in self.columns:
            tags = Classes(entity_spans.tag_names(tables, self.columns["spans"]))
            self.label_names = tags.pinned(self.config.label_names).names
            return
        self.classes = Classes.learn(tables, self.columns["tags"], lists=word_lists)
        if self.options.label_all_tokens and not self.classes.declared:
            # A word's later sub-tokens continue its entity, so each B- tag needs its I- tag.
            extra = {_continued(name) for name in self.classes.names} - set(self.classes.names)
            self.classes = Classes([*self.classes.names, *sorted(extra)])
        self.classes = self.classes.pinned(self.config.label_names)
        self.label_names = self.classes.names

    def build(self, shard: Shard) -> Examples:
        if "spans" in self.columns:
            return self._from_spans(shard)
        return self._from_words(shard)

    def _from_spans(self, shard: Shard) -> Examples:
        texts, ids, labels = entity_spans.aligned(shard, self.tokenizer, self.label_names or [])
        frame = self.tokenizer.frame()
        return Examples([Sequences("input", frame, [ids], [texts], self.length.max_length, labels=labels)])

    def _from_words(self, shard: Shard) -> Examples:
        lists = word_lists(shard.column("words"))
        counts = values.list_lengths(lists)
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
        tags = Ragged(self.classes.ids(lists.flatten()), values.list_lengths(lists))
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


def _guess_words(profile: Profile) -> Guess:
    lists = [column.parsed for column in profile.leaves if column.parsed.items]
    of_words = [column for column in lists if _holds_words(column)]
    words = profile.named(*WORD_NAMES, among=of_words) or max(of_words, key=lambda c: c.distinct, default=None)
    if words is None:
        return _guess_spaced_words(profile)
    beside = [column for column in lists if column is not words and _is_aligned(words, column)]
    candidates = [column for column in lists if column is not words and _could_be_tags(column)]
    aligned = [column for column in candidates if column in beside]
    aligned.sort(key=lambda column: not re.search("tag|label", column.key))
    tags = profile.named(*TAG_NAMES, among=aligned or candidates) or next(iter(aligned), None)
    columns = names(words=words, tags=tags)
    if not tags or not (aligned or words.key in WORD_NAMES):
        return Guess(columns)
    usual = beside + [column for column in profile.leaves if column.key in USUAL_NAMES]
    return Guess(columns, Evidence.STRUCTURE, f"{tags.name} holds a tag for each word of {words.name}", usual)


def _guess_spaced_words(profile: Profile) -> Guess:
    """A sentence beside its tags, both as text with spaces."""
    strings = [column for column in profile.leaves if column.is_text]
    tags = profile.named(*TAG_NAMES, "label", "word_labels", among=strings)
    words = profile.named(*WORD_NAMES, among=strings) or profile.main_text(tags)
    if not (words and tags and _is_aligned(words, tags)):
        return Guess(names(words=words, tags=tags))
    every_tag = [tag for value in tags.present for tag in _words(value) or ()]
    if len(set(every_tag)) > min(MAX_TAGS, len(every_tag) / 2):
        return Guess(names(words=words, tags=tags))
    why = f"{tags.name} holds a tag for each word of {words.name}"
    return Guess(names(words=words, tags=tags), Evidence.STRUCTURE, why)


def _holds_words(column: ColumnProfile) -> bool:
    return column.is_text_list and column.length < MAX_WORD_BYTES and not column.inner("0").is_wordy


def _could_be_tags(column: ColumnProfile) -> bool:
    return column.distinct <= MAX_TAGS and all(isinstance(item, str | int | None) for item in column.items)


def _is_aligned(words: ColumnProfile, other: ColumnProfile) -> bool:
    """Whether it has an item for each word. Lists of one or two would match by chance."""
    pairs = zip(map(_words, words.values), map(_words, other.values), strict=True)
    filled = [(sentence, items) for sentence, items in pairs if sentence and items]
    are_sentences = sum(len(sentence) for sentence, _ in filled) > 2 * len(filled)
    equally_long = sum(len(sentence) == len(items) for sentence, items in filled)
    return are_sentences and equally_long > MIN_ALIGNED_SHARE * len(filled)

"""Which task tokens made elsewhere are for, told from their labels so that faulty ones are still recognised."""

import re
from enum import Enum, auto

import numpy as np
import pyarrow as pa

from wall_e_core.presets.task import Head
from wall_e_core.profiling import vocabulary
from wall_e_core.storage import values
from wall_e_core.tokens.ragged import IGNORE, Ragged
from wall_e_core.tokens.tokenizer import Tokenizer

# The share of rows that makes a habit, leaving room for faulty ones.
MOST_ROWS = 0.8
# A language model's labels repeat its ids, even if someone shifted them by one.
COPIED_SHARE = 0.6
# Tag sets are smaller than this, and vocabularies far larger.
MAX_TAGS = 200
COMPARED_TOKENS = 2000
SURE_LABEL_NAME = re.compile("label|target|sentiment|^class$|^y$|tags$")
COUNT_NAME = re.compile("len|count|^n(um)?_")


class Family(Enum):
    ENCODER = auto()
    DECODER = auto()
    ENCODER_DECODER = auto()


def family_of(tokenizer: Tokenizer | None) -> Family | None:
    """The kind of model that the tokenizer belongs to, if it comes with a config."""
    if tokenizer is None or (config := tokenizer.model_config) is None:
        return None
    if getattr(config, "is_encoder_decoder", False):
        return Family.ENCODER_DECODER
    if tokenizer.traits.mask_token and tokenizer.traits.cls_token:
        return Family.ENCODER
    return Family.DECODER


def head_without_labels(schema: pa.Schema, tokenizer: Tokenizer | None) -> Head:
    if any(_is_stray_label(field, tokenizer) for field in values.fields(schema).values()):
        return Head.SEQUENCE_CLASSIFICATION
    if family_of(tokenizer) is Family.ENCODER_DECODER:
        return Head.SEQ2SEQ_LM
    return Head.CAUSAL_LM


def _is_stray_label(field: pa.Field, tokenizer: Tokenizer | None) -> bool:
    """Whether a column looks like the label, under a name that Trainer does not know."""
    name = vocabulary.snake_case(field.name)
    if not (tokenizer and tokenizer.traits.cls_token):
        # Text for language modelling often carries its topic or a score along.
        return bool(SURE_LABEL_NAME.search(name))
    if vocabulary.LABEL.search(name) or vocabulary.TOPIC.search(name):
        return True
    return values.is_number(field.type) and not (COUNT_NAME.search(name) or vocabulary.IDENTIFIER.search(name))


def head_of_label_lists(ids: Ragged, labels: Ragged, tokenizer: Tokenizer | None) -> Head:
    """The task of labels that are lists of whole numbers.

    >>> ids = Ragged.from_lists([[501, 502, 503]])
    >>> head_of_label_lists(ids, ids, None).name
    'CAUSAL_LM'
    >>> head_of_label_lists(ids, Ragged.from_lists([[-100, 3, 0]]), None).name
    'TOKEN_CLASSIFICATION'
    """
    family = family_of(tokenizer)
    trained = labels.values[labels.values != IGNORE]
    aligned = np.sum(ids.lengths == labels.lengths) > MOST_ROWS * len(ids)
    if not aligned and _is_multi_hot(labels):
        return Head.SEQUENCE_CLASSIFICATION

    neighbours = _labels_with_nearby_ids(ids, labels)
    copied = sum(label in nearby for label, nearby in neighbours) > COPIED_SHARE * len(neighbours)
    are_sentences = family is not Family.ENCODER and not aligned and _have_one_eos(labels, tokenizer)
    if neighbours and not copied and not are_sentences and trained.max() < MAX_TAGS:
        return Head.TOKEN_CLASSIFICATION

    mask_id = tokenizer and tokenizer.traits.mask_token_id
    masked = sum(mask_id in nearby for _, nearby in neighbours) > len(neighbours) / 2
    if family is Family.ENCODER_DECODER:
        return Head.SEQ2SEQ_LM
    if masked:
        return Head.MASKED_LM
    if family is Family.ENCODER and not copied:
        return Head.TOKEN_CLASSIFICATION
    if family or copied or (aligned and not neighbours):
        return Head.CAUSAL_LM
    return Head.SEQ2SEQ_LM


def _is_multi_hot(labels: Ragged) -> bool:
    one_width = len(set(labels.lengths) - {0}) == 1
    return one_width and set(labels.values.tolist()) <= {0, 1, IGNORE}


def _have_one_eos(labels: Ragged, tokenizer: Tokenizer | None) -> bool:
    eos_id = tokenizer and tokenizer.traits.eos_token_id
    return bool(np.mean(labels.count(labels.values == eos_id) == 1) > MOST_ROWS)


def _labels_with_nearby_ids(ids: Ragged, labels: Ragged) -> list[tuple[int, list[int]]]:
    """Each trained label, with the ids before, at and after its place."""
    pairs = []
    for row in range(len(ids)):
        row_ids, previous = ids.row(row), None
        for place, label in enumerate(labels.row(row)[:COMPARED_TOKENS]):
            # A repeated label may be padding.
            if label not in (IGNORE, previous):
                pairs.append((label, row_ids[max(place - 1, 0) : place + 2]))
            previous = label
    return pairs

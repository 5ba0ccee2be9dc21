"""Taking recorded batches apart into rows, so that the token view and the checks see what the collator gave."""

import itertools
from dataclasses import dataclass
from typing import Any

from wall_e_core.observing.boundaries import text_starts
from wall_e_core.observing.diagnosis import LABEL_COLUMNS
from wall_e_core.presets.preference import SIDES
from wall_e_core.recorder.facts import RecordedBatch, RecordedValue
from wall_e_core.tokens.ragged import IGNORE

Cells = dict[str, Any]
# These have a value for each id. Labels do unless they are a target of their own.
BESIDE_IDS = ("input_ids", "attention_mask", "token_type_ids", "position_ids")


@dataclass(frozen=True)
class CollatedRow:
    index: int | None
    """In the script's dataset. None if the collator's sequences cannot be matched with its rows."""
    cells: Cells
    """What belongs to the whole row."""
    sequences: list[Cells]
    """Several for a pair, for choices, and for packed texts. None without token ids."""
    is_pair: bool = False


@dataclass(frozen=True)
class Unbatcher:
    pad: int | None
    has_target: bool
    """Whether the labels are a sequence of their own, as an encoder-decoder's are."""

    def rows(self, batch: RecordedBatch) -> list[CollatedRow]:
        if batch.failure is None:
            return self._collated(batch.tensors, batch.indices, batch.rows)
        rows = []
        for index, row, alone in itertools.zip_longest(batch.indices, batch.rows, batch.alone):
            rows += self._collated(alone, [index], [row]) if alone else [self._as_prepared(index, row)]
        return rows

    def _as_prepared(self, index: int, row: Cells) -> CollatedRow:
        """For a row that the collator cannot take even alone."""
        cells = dict(row)
        if "label" in cells and "labels" not in cells:
            cells["labels"] = cells.pop("label")
        if not _is_ids(cells.get("input_ids")):
            cells.pop("input_ids", None)
            return CollatedRow(index, cells, [])
        return self._row(index, {}, [cells])

    def _collated(self, tensors: dict[str, RecordedValue], indices: list[int], rows: list[Cells]) -> list[CollatedRow]:
        sequences = _pairs_of_parts(tensors) or _along_first_axis(tensors, len(rows))
        groups = _grouped(sequences, rows)
        if groups is None:
            return [self._row(None, {}, [sequence]) for sequence in sequences]
        return [
            self._row(index, _not_for_the_model(row), group)
            for index, row, group in zip(indices, rows, groups, strict=True)
        ]

    def _row(self, index: int | None, cells: Cells, parts: list[Cells]) -> CollatedRow:
        """`parts` are the row's slices of the tensors."""
        sequences, cells = [], dict(cells)
        for part in parts:
            part = self._with_plain_labels(part)
            ids = part.get("input_ids")
            names = [name for name in part if self._is_beside(name, part[name], ids)]
            cells |= {name: value for name, value in part.items() if name not in names and name not in BESIDE_IDS}
            if not names:
                continue
            own = {name: part[name] for name in names}
            for sequence in _transposed(own) if ids and isinstance(ids[0], list) else [own]:
                sequences += _texts(self._unpadded(sequence))
        return CollatedRow(index, cells, sequences, is_pair=len(parts) == len(SIDES))

    def _with_plain_labels(self, part: Cells) -> Cells:
        labels, mask = part.get("labels"), part.get("completion_mask")
        if labels is None and mask and _is_ids(mask):
            # TRL's preference trainers mark the answer in this way.
            labels = [id_ if on else IGNORE for id_, on in zip(part["input_ids"], mask, strict=False)]
            return {name: value for name, value in part.items() if name != "completion_mask"} | {"labels": labels}
        if self.has_target and _is_ids(labels):
            assert isinstance(labels, list)
            return part | {"labels": labels[slice(*_without_ends([label == IGNORE for label in labels]))]}
        return part

    def _is_beside(self, name: str, value: Any, ids: Any) -> bool:
        if not (isinstance(ids, list) and isinstance(value, list)):
            return False
        if name in BESIDE_IDS:
            return True
        is_target = self.has_target and (name == "labels" or name.startswith("decoder_"))
        return not is_target and len(value) == len(ids) and not isinstance(next(iter(value), 0), float)

    def _unpadded(self, sequence: Cells) -> Cells:
        """Without the padding at its ends that is neither attended to nor trained. Any other stays, to be found."""
        ids, mask, positions = (sequence.get(name) for name in ("input_ids", "attention_mask", "position_ids"))
        assert ids is not None
        if any(len(values) != len(ids) for values in sequence.values()):
            return sequence
        if mask is not None:
            is_padding = [not on for on in mask]
        elif positions is not None:
            # Without a mask, padding is a last text of nothing but pad ids. A real end token may have that id too.
            _, last_text_end = _without_ends([id_ == self.pad for id_ in ids])
            restarts = [place for place in range(last_text_end, len(ids)) if not positions[place]]
            is_padding = [bool(restarts) and place >= restarts[0] for place in range(len(ids))]
        else:
            return sequence
        labels = sequence.get("labels", [IGNORE] * len(ids))
        start, end = _without_ends(
            [padding and label == IGNORE for padding, label in zip(is_padding, labels, strict=False)]
        )
        return {name: values[start:end] for name, values in sequence.items()}


def _is_ids(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, int) for item in value)


def _without_ends(is_spare: list[bool]) -> tuple[int, int]:
    """
    >>> _without_ends([True, False, True, False, True, True])
    (1, 4)
    """
    kept = [place for place, spare in enumerate(is_spare) if not spare]
    return (kept[0], kept[-1] + 1) if kept else (0, len(is_spare))


def _transposed(columns: Cells) -> list[Cells]:
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=False)]


def _along_first_axis(tensors: dict[str, RecordedValue], rows: int) -> list[Cells]:
    """One slice of every tensor for each sequence of the batch."""
    ids = tensors.get("input_ids")
    count = len(ids.values) if ids and isinstance(ids.values, list) else rows
    if ids and len(ids.shape) == 1:
        # The loader does not batch.
        return [{name: tensor.values for name, tensor in tensors.items() if tensor.values is not None}]
    columns = {
        name: tensor.values
        for name, tensor in tensors.items()
        if isinstance(tensor.values, list) and len(tensor.values) == count and not name.startswith("cu_seq_lens")
    }
    return _transposed(columns) or [{} for _ in range(count)]


def _pairs_of_parts(tensors: dict[str, RecordedValue]) -> list[Cells]:
    """Older releases of TRL pad the prompt and each answer apart, and join them in the trainer."""
    names = [f"{part}_{name}" for part in ("prompt", *SIDES) for name in ("input_ids", "attention_mask")]
    if "input_ids" in tensors or not all(name in tensors and tensors[name].dtype for name in names):
        return []

    def unmasked(part: str) -> list[list[int]]:
        rows = zip(tensors[f"{part}_input_ids"].values, tensors[f"{part}_attention_mask"].values, strict=True)
        return [list(itertools.compress(ids, mask)) for ids, mask in rows]

    sequences = []
    for side in SIDES:
        if labelled := tensors.get(f"{side}_labels"):
            # Here each answer already holds its prompt.
            whole = {name: tensors[f"{side}_{name}"].values for name in ("input_ids", "attention_mask")}
            sequences += _transposed(whole | {"labels": labelled.values})
            continue
        for prompt, answer in zip(unmasked("prompt"), unmasked(side), strict=True):
            sequences.append({"input_ids": prompt + answer, "labels": [IGNORE] * len(prompt) + answer})
    return sequences


def _grouped(sequences: list[Cells], rows: list[Cells]) -> list[list[Cells]] | None:
    """For each row, its sequences. None if the batch has a layout that is not known."""
    count = len(rows)
    if len(sequences) == count:
        return [[sequence] for sequence in sequences]
    if len(sequences) == len(SIDES) * count and all(_looks_like_a_pair(row) for row in rows):
        return [sequences[place::count] for place in range(count)]
    if len(sequences) == 1 and all(_is_ids(row.get("input_ids")) for row in rows):
        return _unflattened(sequences[0], [row["input_ids"] for row in rows])
    return None


def _looks_like_a_pair(row: Cells) -> bool:
    return all(any(name.startswith(side) for name in row) for side in SIDES)


def _unflattened(flat: Cells, own_ids: list[list[int]]) -> list[list[Cells]] | None:
    """A padding-free collator lays the rows end to end."""
    joined = list(itertools.chain.from_iterable(own_ids))
    ids = flat.get("input_ids", [])
    if ids[: len(joined)] != joined:
        return None
    columns = {name: values for name, values in flat.items() if isinstance(values, list) and len(values) == len(ids)}
    # Any padding at the end goes with the last row.
    edges = [0, *itertools.accumulate(map(len, own_ids[:-1])), len(ids)]
    return [[_between(columns, start, end)] for start, end in itertools.pairwise(edges)]


def _texts(sequence: Cells) -> list[Cells]:
    """The texts that a sequence packs, each by itself."""
    starts = text_starts(sequence.get("position_ids"), sequence.get("attention_mask"))
    if not starts:
        return [sequence]
    edges = [0, *starts, len(sequence["input_ids"])]
    return [_between(sequence, start, end) for start, end in itertools.pairwise(edges)]


def _between(columns: Cells, start: int, end: int) -> Cells:
    return {name: values[start:end] for name, values in columns.items()}


def _not_for_the_model(row: Cells) -> Cells:
    """The prepared row's text and other values. Its ids, masks and labels give way to the collator's."""

    def holds_numbers(value: Any) -> bool:
        while isinstance(value, list) and value:
            value = value[0]
        return isinstance(value, int | float) or value == []

    return {
        name: value
        for name, value in row.items()
        if name not in LABEL_COLUMNS and not (isinstance(value, list) and holds_numbers(value))
    }

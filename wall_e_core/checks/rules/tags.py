"""Rules about entities, as tags or as spans."""

import re
from collections.abc import Iterator

import numpy as np

from wall_e_core.checks import classes
from wall_e_core.checks.rule import Fault, Skip, counted, rule
from wall_e_core.checks.subject import Subject
from wall_e_core.presets import Head
from wall_e_core.storage.tables import Array

TAG = re.compile(r"(?P<place>[BIMELSU])(?:[-_](?P<entity>.+))?")
# In IOB2 nearly every entity opens with B-. In IOB1 only one that follows another of its type does.
MIN_SHARE_OPENED_BY_B = 0.5


@rule(
    "invalid-tag-order",
    "rows",
    "warning",
    effect="The model learns sequences that no entity can have, and scorers disagree on what they mean.",
    advice="Open each entity with B-, and give all its words one type.",
)
def invalid_tag_order(subject: Subject) -> Iterator[Fault]:
    """An `I-` tag with no `B-` before it, or one of another type. A whole dataset in IOB1 or IO is fine."""
    if subject.head is not Head.TOKEN_CLASSIFICATION or "spans" in subject.roles:
        raise Skip("The data holds no tags.")
    labels = classes.required(subject)
    names = [labels.shown(name) for name in labels.names]
    if not any(map(TAG.fullmatch, names)):
        raise Skip("The tags have no B- or I- in their names.")
    # Sub-tokens that are not trained stand between the tags of pretokenized rows.
    tagged = np.array([labels.is_class(name) for name in labels.names])[labels.codes]
    codes, owners = labels.codes[tagged], labels.owners[tagged]
    stray, opened_by_b = strays(names, codes, owners)
    if opened_by_b < MIN_SHARE_OPENED_BY_B * stray.sum() or not stray.any():
        return
    rows = subject.rows[np.unique(owners[stray])]
    first = names[codes[stray][0]]
    summary = f"A tag continues an entity that was never opened in {counted(rows)}: row {rows[0]} has such an {first}."
    yield Fault("warning", rows, summary, (labels.column,), "drop")


def strays(names: list[str], codes: Array, owners: Array) -> tuple[Array, int]:
    """Which tags continue an entity that is not open, and how many entities open with B-.

    `codes` index `names`, and `owners` are the tags' rows.
    """
    tags = [TAG.fullmatch(name) for name in names]
    places = np.array([tag["place"] if tag else "O" for tag in tags])[codes]
    entities = np.unique([(tag and tag["entity"]) or "" for tag in tags], return_inverse=True)[1][codes]
    is_open = np.isin(places, ("B", "I", "M"))
    continues = np.zeros(len(codes), bool)
    continues[1:] = is_open[:-1] & (entities[1:] == entities[:-1]) & (owners[1:] == owners[:-1])
    return np.isin(places, ("I", "M", "E", "L")) & ~continues, int(np.sum((places == "B") & ~continues))


@rule(
    "span-misaligned",
    "rows",
    "error",
    "warning",
    effect="The model is taught other characters than the ones that were marked.",
    advice="Check whether the offsets count characters of this very text, and whether an end is inclusive.",
)
def span_misaligned(subject: Subject) -> Iterator[Fault]:
    """A span of characters that lies outside its text or is not the text that was marked.
    A warning if it overlaps another, or splits a token."""
    if "spans" not in subject.roles:
        raise Skip("The data holds no spans of characters.")
    # The preset finds them all, and the report lists what it recorded.
    yield from ()

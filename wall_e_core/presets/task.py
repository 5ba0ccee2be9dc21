"""What the rest of the product knows about a preset without running it."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from wall_e_core.config.base import Settings
from wall_e_core.config.recipe import NO_LIMIT
from wall_e_core.layouts import Form

ENCODERS = ("google-bert/bert-base-uncased", "google-bert/bert-base-multilingual-cased")


class Head(StrEnum):
    """The kind of model that is trained, spelled as what follows AutoModelFor."""

    SEQUENCE_CLASSIFICATION = "SequenceClassification"
    TOKEN_CLASSIFICATION = "TokenClassification"
    QUESTION_ANSWERING = "QuestionAnswering"
    MULTIPLE_CHOICE = "MultipleChoice"
    SEQ2SEQ_LM = "Seq2SeqLM"
    CAUSAL_LM = "CausalLM"
    MASKED_LM = "MaskedLM"
    TEXT_ENCODING = "TextEncoding"

    @property
    def predicts_tokens(self) -> bool:
        """Whether its labels are ids in the vocabulary."""
        return self in (Head.SEQ2SEQ_LM, Head.CAUSAL_LM, Head.MASKED_LM)

    @property
    def predicts_classes(self) -> bool:
        return self in (Head.SEQUENCE_CLASSIFICATION, Head.TOKEN_CLASSIFICATION)

    @property
    def labels_each_token(self) -> bool:
        """Whether there is one label for each input id."""
        return self in (Head.CAUSAL_LM, Head.MASKED_LM, Head.TOKEN_CLASSIFICATION)

    @property
    def shifts_labels(self) -> bool:
        """Whether each token is predicted from those before it, so that the first is never trained."""
        return self is Head.CAUSAL_LM


class LabelKind(Enum):
    """What a label column holds for each row, or for each word."""

    CLASS = auto()
    SEVERAL_CLASSES = auto()
    SCORE = auto()


class RoleKind(Enum):
    INPUT = auto()
    """What the model reads. Rows with the same inputs are repeats."""
    ANSWER = auto()
    """Text that the model learns to write."""
    LABEL = auto()
    """A target that does not pass through the tokenizer."""
    CONTEXT = auto()
    """Read by the model, but often the same in every row, as a system prompt is."""


@dataclass(frozen=True)
class Role:
    """A part that a column can play."""

    about: str
    kind: RoleKind = RoleKind.INPUT
    required: bool = True
    many: bool = False
    """Whether several columns can share it."""
    follows: str | None = None
    """A suggestion for this role holds only while that role keeps its suggested column."""
    form: Form | None = None
    """If a layout reads the chosen column in this form, the role takes that reading."""


class Options(Settings):
    """Settings that only some presets have. A recipe writes them beside the common ones, under `preset`."""


@dataclass(frozen=True, kw_only=True)
class OtherTrainer:
    """A trainer that tokenizes the stored text itself. The token columns show what it will make of that."""

    name: str
    note: str
    """Shown with each batch."""
    shuffles_once: bool = False
    """Whether it shuffles the dataset with the seed, and then reads it in order in every epoch."""
    reshuffles: bool = False
    """Whether it draws the order of the epochs after the first in a way of its own."""
    repeats_rows: bool = False
    """Whether it draws each row several times, so that its steps hold other rows than our batches."""
    passes_columns_on: bool = False
    """Whether the user's code gets the source's columns, which must then keep their names."""


@dataclass(frozen=True, kw_only=True)
class Task:
    name: str
    about: str
    roles: dict[str, Role]
    head: Head
    sample: str
    """The bundled sample that shows it."""
    hub_category: str | None
    """Its name among the Hub's task categories."""
    options: type[Options] = Options
    alternatives: tuple[tuple[tuple[str, ...], tuple[str, ...]], ...] = ()
    """Pairs of ways to give the same thing. Choosing the first role of one way sets the other way aside."""
    tokenizers: tuple[str, ...] = ENCODERS
    """The suggestion for English, then those for other text, the best first."""
    collator: str = "with-padding"
    trainer: OtherTrainer | None = None
    """None for Trainer itself."""
    target: str = "label"
    """The column that `label_name` renames."""
    default_length: int = NO_LIMIT
    reserved: tuple[str, ...] = ()
    """Source columns with these names would confuse the trainer."""
    passes_through: bool = False
    """Whether the tokens were made elsewhere, and stay as they are."""
    conversational: bool = False
    label_kind: LabelKind = LabelKind.CLASS
    sides: tuple[str, ...] = ()
    """For another trainer, the prefixes of the token columns: one for each sequence of a row."""
    ids_identify_input: bool = False
    """Whether a row gives one sequence, made of its input alone, so that equal ids mean a repeated input."""

    def roles_of(self, *kinds: RoleKind) -> list[str]:
        return [name for name, role in self.roles.items() if role.kind in kinds]

"""The kinds of step."""

from wall_e_core.config.recipe import StepConfig
from wall_e_core.errors import WallEError, unknown
from wall_e_core.steps import chat, columns, expressions, filtering, python, records, redact, relabel, rows, text
from wall_e_core.steps.base import Step

_ALL: tuple[type[Step], ...] = (
    filtering.Filter,
    expressions.Where,
    records.Pick,
    records.Edit,
    relabel.Relabel,
    rows.Deduplicate,
    rows.Shuffle,
    rows.RandomSample,
    columns.Rename,
    columns.Remove,
    columns.Flatten,
    columns.Cast,
    columns.MapLabels,
    text.Lowercase,
    text.Strip,
    text.Normalize,
    text.Replace,
    redact.Redact,
    text.FillTemplate,
    expressions.Compute,
    chat.ConvertChat,
    python.Python,
)
STEPS = {step.kind: step for step in _ALL}


def parse(config: StepConfig) -> Step:
    """The step's validated settings. Nothing is run.

    >>> parse(StepConfig(kind="rename", column="review", to="text")).describe()
    'Rename review to text'
    """
    if config.kind not in STEPS:
        raise unknown("kind of step", config.kind, STEPS)
    return STEPS[config.kind].parse(config.options)


def build(config: StepConfig, *, allow_code: bool) -> Step:
    """A step that may be run."""
    step = parse(config)
    if step.runs_user_code and not allow_code:
        raise WallEError(
            "This step runs Python code, which is switched off.",
            "Read the code; if you trust it, start Wall-E with `--allow-code` (in Python, allow_code=True).",
        )
    return step

"""A batch as HTML, for a notebook. Everything from the data is escaped."""

from typing import TYPE_CHECKING, Any

from wall_e_core.tokens.ragged import IGNORE
from wall_e_core.tokens.tokenizer import Tokenizer

if TYPE_CHECKING:
    from wall_e_core.batching.batch import Batch

SHOWN_ROWS, SHOWN_PLACES, SHOWN_CHARACTERS = 16, 64, 200
LISTED_ROWS = 64
TEMPLATE = """<div style="font: 13px/1.4 system-ui, sans-serif">
<p><b>Batch</b> of source rows {{ batch.source_rows[:listed_rows] | join(", ") }}, collated by {{ batch.collator }}</p>
{% for problem in batch.problems %}
<p style="border-left: 4px solid #d33; padding-left: .6em"><b>{{ problem.code }}</b> {{ problem.message }}
{% if problem.error %}<br><code>{{ problem.error }}</code>{% endif %}<br>{{ problem.advice }}</p>
{% endfor %}
{% for name, about, lines in tensors %}
<p style="margin: .8em 0 .2em"><b>{{ name }}</b> {{ about }}</p>
<div style="overflow-x: auto"><table style="font: 12px monospace; white-space: pre">
{% for line in lines %}<tr>{% for text, is_idle in line %}
<td style="padding: 1px 4px{% if is_idle %}; opacity: .45; text-decoration: line-through{% endif %}">{{ text }}</td>
{% endfor %}</tr>{% endfor %}
</table></div>
{% endfor %}
{% if batch.fates %}<p>
{% for fate in batch.fates %}<b>{{ fate.column }}</b> {{ fate.outcome }}
{%- if fate.by %} by {{ fate.by }}{% endif %}{% if fate.outcome == "renamed" %} to {{ fate.becomes }}{% endif %}<br>
{% endfor %}</p>{% endif %}
{% for note in batch.notes %}<p>{{ note }}</p>{% endfor %}
</div>"""


def render(batch: "Batch", tokenizer: Tokenizer | None) -> str:
    from jinja2 import Environment

    tensors = []
    for name, value in batch.tensors.items():
        if getattr(value, "ndim", 0):
            about = f"{tuple(value.shape)}, {value.dtype}"
            tensors.append((name, about, _lines(name, value, batch.tensors.get("attention_mask"), tokenizer)))
        else:
            tensors.append((name, str(value)[:SHOWN_CHARACTERS], []))
    template = Environment(autoescape=True, trim_blocks=True).from_string(TEMPLATE)
    return template.render(batch=batch, tensors=tensors, listed_rows=LISTED_ROWS)


def _lines(name: str, tensor: Any, mask: Any, tokenizer: Tokenizer | None) -> list[list[tuple[str, bool]]]:
    """Each cell's text, and whether it is padding or not trained."""
    if not all(tensor.shape):
        return []
    rows = tensor.reshape(-1, tensor.shape[-1])
    is_ids = name.endswith("input_ids")
    is_masked = is_ids and getattr(mask, "shape", None) == tensor.shape
    masks = mask.reshape(rows.shape) if is_masked else rows != IGNORE
    lines = []
    for row, row_mask in zip(rows[:SHOWN_ROWS], masks, strict=False):
        numbers = row[:SHOWN_PLACES].tolist()
        if is_ids and tokenizer:
            texts = [text.replace("\n", "↵") for text in tokenizer.readable(numbers)]
        else:
            texts = [f"{number:.4g}" if isinstance(number, float) else str(number) for number in numbers]
        lines.append([(text, not on) for text, on in zip(texts, row_mask.tolist(), strict=False)])
        if len(row) > SHOWN_PLACES:
            lines[-1].append((f"… {len(row) - SHOWN_PLACES:,} more", False))
    if len(rows) > SHOWN_ROWS:
        lines.append([(f"… {len(rows) - SHOWN_ROWS:,} more", False)])
    return lines

"""A report as one HTML page."""

import html
import re
from typing import Any

import pyarrow as pa

from wall_e_core.checks.rule import Match, counted
from wall_e_core.contents.sensitive import hide_secrets
from wall_e_core.storage.excerpts import NOT_SHOWN, shortened_values
from wall_e_core.storage.tables import ROW, gather
from wall_e_core.storage.text import shortened, show
from wall_e_core.storage.values import column_names

SHOWN_ROWS = 3
SHOWN_CHARACTERS = 400
UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\ufeff]")
CODE = re.compile(r"`([^`\n]+)`")
TEMPLATE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Check of {{ source }}</title>
<style>
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
section { border-left: 4px solid #888; padding: 0 1rem; margin: 2rem 0 }
.error { border-color: #d33 } .warning { border-color: #d90 }
h2 { font-size: 1.15rem } small { font-weight: normal; opacity: .75 }
table { border-collapse: collapse; width: 100% }
th, td { border-top: 1px solid #8885; padding: .3rem .6rem; text-align: start; vertical-align: top }
th { white-space: nowrap; width: 1% } td span { white-space: pre-wrap; overflow-wrap: anywhere }
</style></head><body>
{% macro cells(row) %}
{% for name, text in row.items() %}<div><b>{{ name }}</b> <span dir="auto">{{ text }}</span></div>{% endfor %}
{% endmacro %}
<h1>Check of {{ source }}</h1>
<p>Covers {{ covers }}. Rows count from 0.{% if not findings %} Nothing was found.{% endif %}</p>
{% for f in findings %}{% set own = matches[loop.index0] %}
<section class="{{ f.severity }}">
<h2>{{ f.severity | capitalize }}: {{ f.code }}
<small>{{ counted(f.count) }}{% if f.accepted %}, accepted{% endif %}</small></h2>
<p>{{ f.summary | message | safe }}</p><p><b>In training:</b> {{ f.effect }}</p>
<p><b>What to do:</b> {{ f.advice | message | safe }}</p>
<table>
{% for each in (f.suggestions or [])[:shown] %}
<tr><th>Row {{ each.row }}</th><td>{{ cells(examples[each.row]) }}
<mark>More likely: {{ each.likelier }}</mark></td></tr>
{% for at in each.similar %}<tr><td>is like row {{ at }}</td><td>{{ cells(examples[at]) }}</td></tr>{% endfor %}
{% endfor %}
{% for row in f.rows[:shown] if not f.suggestions %}{% set partner = dict(f.partners[:shown]).get(row) %}
{% for at in [row, partner] if at in examples %}
<tr><th>{{ "Row" if loop.first else "matches row" }} {{ at }}</th><td>
{{ cells(examples[at]) }}
</td></tr>
{% endfor %}
{% if row in own and own[row].passages %}
{% for passage in own[row].passages %}
<tr><th>{% if loop.first %}Its text{% else %}Row {{ own[row].row }} of {{ own[row].source }}{% endif %}</th>
<td><span dir="auto">{% for piece, is_shared in passage %}
{% if is_shared %}<mark>{{ piece }}</mark>{% else %}{{ piece }}{% endif %}{% endfor %}</span></td></tr>
{% endfor %}
{% elif row in own %}
<tr><th>matches row {{ own[row].row }} of {{ own[row].source }}</th><td>
{{ cells(own[row].cells) }}
</td></tr>
{% endif %}{% endfor %}
</table>
<p><small>Rows {{ f.rows[:50] | join(", ") }}{% if f.count > 50 %} and {{ f.count - 50 }} more{% endif %}</small></p>
</section>
{% endfor %}
<h2>Passed</h2><p>{{ passed | join(", ") or "None" }}</p>
{% if skipped %}<h2>Not run</h2><table>
{% for code, why in skipped.items() %}<tr><th>{{ code }}</th><td>{{ why | message | safe }}</td></tr>{% endfor %}
</table>{% endif %}
</body></html>
"""
# A notebook's page is not ours, so this one has no style sheet.
NOTEBOOK_TEMPLATE = """<div style="font: 14px/1.5 system-ui, sans-serif">
<p><b>Check of {{ source }}</b>, over {{ covers }}.{% if not findings %} Nothing was found.{% endif %}</p>
{% for f in findings %}
<div style="border-left: 4px solid {{ colours[f.severity] }}; padding-left: .7em; margin: .8em 0">
<b>{{ f.severity | capitalize }}: {{ f.code }}</b> {{ f.summary | message | safe }}<br>
<b>In training:</b> {{ f.effect }}<br><b>What to do:</b> {{ f.advice | message | safe }}<br><small>
{% if f.dataset_rows %}{% for split, index in f.dataset_rows[:10] %}{{ split }}[{{ index }}] {% endfor %}
{% else %}Rows {{ f.rows[:10] | join(", ") }}{% endif %}{% if f.count > 10 %} and {{ f.count - 10 }} more{% endif %}
</small></div>
{% endfor %}
<details><summary>{{ passed | length }} passed, {{ skipped | length }} not run</summary>
<p>Passed: {{ passed | join(", ") or "none" }}</p>
{% for code, why in skipped.items() %}<div><b>{{ code }}</b> {{ why | message | safe }}</div>{% endfor %}
</details></div>"""
COLOURS = {"error": "#d33", "warning": "#d90", "note": "#888"}


def examples(table: pa.Table, positions: list[int]) -> dict[int, dict[str, str]]:
    """Some rows as short text, by their source rows."""
    chosen = gather(table, positions)
    # An item takes at least a character, so no later one would be shown.
    columns = {name: shortened_values(chosen[name], SHOWN_CHARACTERS, NOT_SHOWN) for name in column_names(chosen)}
    return {
        source_row: {name: _short(values[index]) for name, values in columns.items()}
        for index, source_row in enumerate(chosen[ROW].to_pylist())
    }


def _short(value: Any) -> str:
    is_blank = isinstance(value, str) and not value.strip()
    text = repr(value) if is_blank else show(hide_secrets(value))
    text = shortened(text, SHOWN_CHARACTERS)
    return UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def _rendered(template: str, **values: Any) -> str:
    from jinja2 import Environment

    def message(written: str) -> str:
        return CODE.sub(r"<code>\1</code>", html.escape(written))

    environment = Environment(autoescape=True, trim_blocks=True)
    environment.filters["message"] = message
    return environment.from_string(template).render(**values)


def render(report: dict[str, Any], rows: dict[int, dict[str, str]], matches: list[dict[int, Match]]) -> str:
    return _rendered(TEMPLATE, **report, examples=rows, matches=matches, shown=SHOWN_ROWS, counted=counted)


def render_for_notebook(report: dict[str, Any]) -> str:
    return _rendered(NOTEBOOK_TEMPLATE, **report, colours=COLOURS)

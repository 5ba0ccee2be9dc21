"""A column's summary as bars that can be clicked: small, over the table, or whole.

They are HTML, as a chart library can't sit in a table's header, and takes a second to start.
"""

from collections.abc import Collection

from wall_e_core.explore.summary import Bar, Summary
from wall_e_core.steps.filtering import Condition
from wall_e_core.storage.tables import WHOLE
from wall_e_core.storage.text import counted
from wall_e_core.ui.charts import bar_length
from wall_e_core.ui.text import Html, join, key, kinds, link, muted, tag

# The lines that fit over a column. With more classes, the last line says so.
SMALL_LINES = 4
PATTERNS = 3


def small(summary: Summary, split: str | None, chosen: Collection[Condition]) -> Html:
    """Over one split, or with None over all. A pick is bar:INDEX:COLUMN, or chart:COLUMN for the whole chart."""
    sizes = [bar.counts[split] if split else sum(bar.counts.values()) for bar in summary.bars]
    if not sizes:
        return tag("div", muted("no chart"), kind="we-mini")
    if summary.shows == "classes":
        return tag("div", _commonest(summary, sizes, chosen), kind="we-mini we-classes")
    bars = [
        _bar(summary, index, tag("i", style=f"height:{bar_length(size, max(sizes))}"), size=size, chosen=chosen)
        for index, size in enumerate(sizes)
    ]
    low, high = summary.bars[0].condition.minimum, summary.bars[-1].condition.maximum
    whole_chart = link(summary.shows, f"chart:{summary.column}", "Open the whole chart")
    ends = tag("div", tag("span", _number(low)), whole_chart, tag("span", _number(high)), kind="we-ends")
    return tag("div", tag("div", *bars, kind="we-histogram"), ends, kind="we-mini")


def _commonest(summary: Summary, sizes: list[int], chosen: Collection[Condition]) -> Html:
    order = sorted(range(len(sizes)), key=lambda index: -sizes[index])
    shown = order if len(order) <= SMALL_LINES else order[: SMALL_LINES - 1]
    lines = []
    for index in shown:
        filled = tag("i", style=f"width:{bar_length(sizes[index], max(sizes))}")
        body = join([filled, tag("span", summary.bars[index].label), tag("span", f"{sizes[index]:,}")])
        lines.append(_bar(summary, index, body, size=sizes[index], chosen=chosen))
    if more := len(order) - len(shown):
        lines.append(link(f"and {counted(more, 'more class')}", f"chart:{summary.column}"))
    elif len(shown) < SMALL_LINES:
        lines.append(link("details", f"chart:{summary.column}", "Open the whole chart"))
    return join(lines)


def whole(summary: Summary, chosen: Collection[Condition]) -> Html:
    """Every bar with its name. Splits differ in size, so each is drawn as shares of its own rows."""
    splits = list(summary.bars[0].counts)
    totals = {split: max(sum(bar.counts[split] for bar in summary.bars), 1) for split in splits}
    longest = max(bar.counts[split] / totals[split] for bar in summary.bars for split in splits)
    lines = []
    for index, bar in enumerate(summary.bars):
        widths = [bar_length(bar.counts[split] / totals[split], longest) for split in splits]
        filled = [tag("i", kind=_series(at), style=f"width:{width}") for at, width in enumerate(widths)]
        counts = " / ".join(f"{size:,}" for size in bar.counts.values())
        body = join([tag("span", bar.label), tag("span", *filled), tag("span", counts)])
        lines.append(_bar(summary, index, body, size=sum(bar.counts.values()), chosen=chosen))
    keys = [key(split, _series(at)) for at, split in enumerate(splits) if split != WHOLE]
    return join([tag("div", *keys, kind="we-legend"), tag("div", *lines, kind="we-whole")])


def _bar(summary: Summary, index: int, body: Html, *, size: int, chosen: Collection[Condition]) -> Html:
    bar: Bar = summary.bars[index]
    is_chosen = bar.condition in chosen
    about = f"{bar.label}: {counted(size, 'row')}"
    return tag(
        "button",
        body,
        kind=kinds("we-bar", on=is_chosen),
        title=about,
        aria_label=about,
        aria_pressed=str(is_chosen).lower(),
        data_pick=f"bar:{index}:{summary.column}",
    )


def _series(index: int) -> str:
    return f"series-{index % PATTERNS}"


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value.is_integer() else f"{value:.4g}"

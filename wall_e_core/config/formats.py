"""What readers and writers of Wall-E's own files must agree on."""

FORMAT_VERSION = 1
CARD_FILE = "dataset_card.json"
README = "README.md"
RECIPE = "recipe.yaml"
DROPPED_ROWS = "dropped_rows.jsonl"
# The card's `splits` for data that has none.
NO_SPLIT = "no split"
# The card's keys that Wall-E fills in. All others are the user's metadata.
CARD_KEYS = ("splits", "size", "streaming", "provenance", "format_version")

TRACE_VERSION = 1
TRACE_FILE = "trace.json"


def trace_rows_file(split: int) -> str:
    return f"rows-{split}.arrow"

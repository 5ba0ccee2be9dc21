"""Every rule, in the order in which a report lists them."""

from wall_e_core.checks.rules import text

RULES = (text.empty_text, text.garbled_text)

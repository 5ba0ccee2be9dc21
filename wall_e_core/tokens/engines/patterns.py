"""The regular expressions with which byte-level tokenizers split text into words."""

from wall_e_core.tokens.engines.base import Spec, parts

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEAD = r"[^\r\n\p{L}\p{N}]?"

# GPT-2's is built into the ByteLevel pre-tokenizer. The others come in a Split before it.
PATTERNS = {
    "llama3": "|".join([_CONTRACTION, _LEAD + r"\p{L}+", r"\p{N}{1,3}", r" ?[^\s\p{L}\p{N}]+[\r\n]*", _SPACES]),
    "qwen2": "|".join([_CONTRACTION, _LEAD + r"\p{L}+", r"\p{N}", r" ?[^\s\p{L}\p{N}]+[\r\n]*", _SPACES]),
    "qwen3.5": "|".join([_CONTRACTION, _LEAD + r"[\p{L}\p{M}]+", r"\p{N}", r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*", _SPACES]),
    "o200k": "|".join(
        [
            f"{_LEAD}{_UPPER}*{_LOWER}+{_CONTRACTION}?",
            f"{_LEAD}{_UPPER}+{_LOWER}*{_CONTRACTION}?",
            r"\p{N}{1,3}",
            r" ?[^\s\p{L}\p{N}]+[\r\n/]*",
            _SPACES,
        ]
    ),
}


def pattern_of(spec: Spec) -> str | None:
    """The name of the pattern, if the pre-tokenizer is a known one followed by the byte mapping and nothing else."""
    match parts(spec["pre_tokenizer"]):
        case [{"type": "ByteLevel", "use_regex": True}]:
            return "gpt2"
        case [
            {"type": "Split", "pattern": {"Regex": regex}, "behavior": "Isolated", "invert": False},
            {"type": "ByteLevel", "use_regex": False, "add_prefix_space": False},
        ]:
            return next((name for name, known in PATTERNS.items() if known == regex), None)
    return None

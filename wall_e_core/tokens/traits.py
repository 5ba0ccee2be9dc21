"""What a `transformers` tokenizer says about itself, as plain data that can be kept on disk."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from wall_e_core.config.recipe import NO_LIMIT

NAMED_TOKENS = ("bos_token", "eos_token", "pad_token", "unk_token", "mask_token", "cls_token", "sep_token")


@dataclass(frozen=True, kw_only=True)
class Traits:
    """The names are those of `transformers`, where it has one."""

    pipeline: str | None
    """The backend as JSON; None for a tokenizer written in Python."""
    fingerprint: str
    size: int
    max_length: int | None
    padding_side: str
    split_special_tokens: bool
    needs_target_language: bool
    chat_template: str | dict[str, str] | None
    special_tokens_map: dict[str, Any]
    all_special_ids: list[int]
    added_special_ids: list[int]
    bos_token: str | None
    bos_token_id: int | None
    eos_token: str | None
    eos_token_id: int | None
    pad_token: str | None
    pad_token_id: int | None
    unk_token: str | None
    unk_token_id: int | None
    mask_token: str | None
    mask_token_id: int | None
    cls_token: str | None
    cls_token_id: int | None
    sep_token: str | None
    sep_token_id: int | None


def traits_of(hf: Any) -> Traits:
    backend = getattr(hf, "backend_tokenizer", None)
    pipeline = None if backend is None else str(backend.to_str())
    added = getattr(hf, "added_tokens_decoder", {})
    named = {}
    for name in NAMED_TOKENS:
        named[name] = getattr(hf, name)
        named[f"{name}_id"] = getattr(hf, f"{name}_id")
    return Traits(
        pipeline=pipeline,
        fingerprint=_fingerprint(hf, pipeline),
        size=len(hf),
        max_length=int(hf.model_max_length) if hf.model_max_length < NO_LIMIT else None,
        padding_side=hf.padding_side,
        split_special_tokens=bool(getattr(hf, "split_special_tokens", False)),
        needs_target_language=hasattr(hf, "tgt_lang") and not hf.tgt_lang,
        chat_template=hf.chat_template,
        special_tokens_map=dict(hf.special_tokens_map),
        all_special_ids=list(hf.all_special_ids),
        added_special_ids=[id_ for id_, token in added.items() if token.special],
        **named,
    )


def _fingerprint(hf: Any, pipeline: str | None) -> str:
    content = pipeline or json.dumps(sorted(hf.get_vocab().items()))
    settings = [type(hf).__name__, hf.special_tokens_map, hf.chat_template, hf.model_input_names, hf.padding_side]
    return hashlib.sha256((content + json.dumps(settings, default=str)).encode()).hexdigest()

"""Finding the script's tokenizer, and saving it as data alone."""

import json
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from wall_e_core.recorder import objects

SPECIAL_TOKENS = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")
SETTINGS = ("chat_template", "model_max_length", "padding_side", "truncation_side", "model_input_names")
VOCABULARY_ENDINGS = (".json", ".txt", ".model", ".spm", ".jinja")


def nearest(candidates: Iterable[Any]) -> Any:
    """The first tokenizer among them, or inside a processor; None if there is none."""
    for candidate in candidates:
        if objects.is_processor(candidate):
            candidate = getattr(candidate, "tokenizer", None)
        if objects.is_tokenizer(candidate):
            return candidate
    return None


def save(tokenizer: Any, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    backend = getattr(tokenizer, "backend_tokenizer", None)
    if backend is None:
        _save_python_tokenizer(tokenizer, folder)
        return
    # The last call's truncation and padding are still set on the backend.
    pipeline = json.loads(backend.to_str()) | {"truncation": None, "padding": None}
    _write(folder / "tokenizer.json", pipeline)
    # The plain class loads the pipeline as it is, in any release, and needs no code from a repository.
    _write(folder / "tokenizer_config.json", _config(tokenizer, "PreTrainedTokenizerFast"))


def _save_python_tokenizer(tokenizer: Any, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for file in map(Path, filter(None, tokenizer.save_vocabulary(scratch))):
            if file.suffix in VOCABULARY_ENDINGS:
                shutil.copy(file, folder)
    config = _config(tokenizer, type(tokenizer).__name__)
    config["added_tokens_decoder"] = {
        id_: {"content": token.content, "special": token.special}
        for id_, token in tokenizer.added_tokens_decoder.items()
    }
    _write(folder / "tokenizer_config.json", config)


def _config(tokenizer: Any, class_name: str) -> dict[str, Any]:
    """Only named settings: the arguments that it was loaded with may hold an access token."""
    config = {name: getattr(tokenizer, name, None) for name in SETTINGS}
    for name in SPECIAL_TOKENS:
        token = tokenizer.special_tokens_map.get(name)
        config[name] = None if token is None else str(token)
    return config | {"tokenizer_class": class_name}


def _write(file: Path, content: dict[str, Any]) -> None:
    file.write_text(json.dumps(content, ensure_ascii=False), encoding="utf-8")

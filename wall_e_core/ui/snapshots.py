"""What a link stands for. Each change is a new file with an unguessable name, so tabs never affect each other."""

import json
import secrets
from pathlib import Path
from typing import Any

from wall_e_core.storage.paths import home, writing_to


def save(content: dict[str, Any]) -> str:
    name, folder = secrets.token_hex(10), home() / "links"
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.json").write_text(json.dumps(content), encoding="utf-8")
    return name


def read(name: str | None) -> dict[str, Any]:
    """Empty if there is no such snapshot."""
    # The name comes from an address, so it must not be able to name another folder.
    if not name or not name.isalnum():
        return {}
    try:
        return dict(json.loads((home() / "links" / f"{name}.json").read_bytes()))
    except (OSError, ValueError):
        return {}


def save_uploads(files: list[tuple[str, bytes]]) -> list[Path]:
    """Keep uploaded files, so that a reload, and the recipe, can find them again."""
    folder = home() / "uploads" / secrets.token_hex(16)
    paths = [folder / _safe_name(name) for name, _ in files]
    with writing_to(folder):
        folder.mkdir(parents=True)
        for path, (_, content) in zip(paths, files, strict=True):
            path.write_bytes(content)
    return paths


def _safe_name(given: str) -> str:
    """The browser's word for a file, without any folder, and not hidden."""
    return Path(given.replace("\\", "/")).name.lstrip(".") or "upload"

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


def read(name: str) -> dict[str, Any] | None:
    try:
        return dict(json.loads((home() / "links" / f"{name}.json").read_bytes())) if name.isalnum() else None
    except (OSError, ValueError):
        return None


def save_uploads(files: list[tuple[str, bytes]]) -> list[Path]:
    """Keep uploaded files, so that a reload, and the recipe, can find them again."""
    folder = home() / "uploads" / secrets.token_hex(16)
    paths = [folder / (Path(name.replace("\\", "/")).name.lstrip(".") or "upload") for name, _ in files]
    with writing_to(folder):
        folder.mkdir(parents=True)
        for path, (_, content) in zip(paths, files, strict=True):
            path.write_bytes(content)
    return paths

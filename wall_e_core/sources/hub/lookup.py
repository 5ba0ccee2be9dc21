"""From an address to a catalog: from the Hub, or from the last successful load if the Hub is away."""

import contextlib
import dataclasses
import hashlib
import itertools
import json
import uuid
from collections.abc import Iterator
from pathlib import Path

from huggingface_hub import constants

from wall_e_core.errors import HubUnreachable
from wall_e_core.hub_errors import NotOnHub, RateLimited
from wall_e_core.sources.hub import catalog, client
from wall_e_core.sources.hub.address import Address
from wall_e_core.sources.hub.catalog import Catalog
from wall_e_core.storage.cache import KEY_LENGTH
from wall_e_core.storage.paths import home


def online(asked: Address) -> Catalog:
    with _or_a_path(asked):
        repo = client.info(asked.repo_id, asked.revision)
    known = remembered(asked)
    if known and (known.id, known.commit) == (repo.id, repo.sha):
        return known
    return catalog.make(repo.id, str(repo.sha), asked)


@contextlib.contextmanager
def _or_a_path(asked: Address) -> Iterator[None]:
    """What looks like an id may be a mistyped path, so an error says that none was found either."""
    try:
        yield
    except (NotOnHub, HubUnreachable) as error:
        if isinstance(error, RateLimited) or asked.is_link:
            raise
        if isinstance(error, NotOnHub):
            raise NotOnHub(
                f"There is no local file or folder {asked.repo_id}. {error.problem}", error.next_step
            ) from None
        hint = "If you meant a local file or folder, there is none of that name."
        raise HubUnreachable(error.problem, f"{error.next_step} {hint}") from None


def remembered(asked: Address) -> Catalog | None:
    try:
        return Catalog(**json.loads(_file(asked).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def remember(asked: Address, loaded: Catalog) -> None:
    """Keep the catalog under each way of asking for it, such as the pinned one of an exported recipe."""
    text = json.dumps(dataclasses.asdict(loaded))
    ways = itertools.product({asked.repo_id, loaded.id}, {asked.config, loaded.config}, {asked.revision, loaded.commit})
    # Without the record, only opening it offline is lost.
    with contextlib.suppress(OSError):
        for repo_id, config, revision in ways:
            file = _file(Address(repo_id, config=config, revision=revision, path=asked.path))
            file.parent.mkdir(parents=True, exist_ok=True)
            unfinished = file.with_suffix(f".{uuid.uuid4().hex}")
            unfinished.write_text(text, encoding="utf-8")
            unfinished.replace(file)


def _file(asked: Address) -> Path:
    identity = [constants.ENDPOINT, asked.repo_id, asked.config, asked.revision or "main"]
    if asked.path:
        identity.append(asked.path)
    name = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:KEY_LENGTH]
    return home() / "hub" / f"{name}.json"

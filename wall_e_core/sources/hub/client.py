"""Questions to the Hub that fail within seconds, and say why."""

from collections.abc import Iterator
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import httpx2
import huggingface_hub as hf
from huggingface_hub import constants
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, http_backoff  # type: ignore[attr-defined]

from wall_e_core import hub_errors
from wall_e_core.hub_errors import NoEntry, NotOnHub, explained, patiently
from wall_e_core.sources.hub import background

PATIENCE_SECONDS = 5.0
# Once the Hub has answered, a long listing or a piece of a file may take longer.
SLOW_SECONDS = 20.0
# Someone is watching a look-up, so a long rate limit ends it. Work under way waits.
SHORT_WAIT_SECONDS = 10
LONG_WAIT_SECONDS = 3600
# A stream may run for days, so a dropped connection or a bad minute of the Hub's must not end it.
STREAM_RETRIES = 8
PASSING_FAULTS = (408, 500, 502, 503, 504)


def info(repo_id: str, revision: str | None = None, *, token: str | None = None) -> hf.DatasetInfo:
    """The dataset's `id` after any renaming, its commit `sha`, and whether it is `private`."""
    hub_errors.check_token(token)

    def ask() -> hf.DatasetInfo:
        try:
            with explained(repo_id):
                # Unless told which fields to send, the Hub lists every file, which is slow.
                return hf.HfApi(token=token).dataset_info(
                    repo_id, revision=revision, expand=["sha", "private"], timeout=PATIENCE_SECONDS
                )
        except (KeyError, TypeError):  # JSON, but not a dataset's.
            raise hub_errors.not_the_hub(repo_id) from None

    try:
        return patiently(ask, longest_wait=SHORT_WAIT_SECONDS)
    except NotOnHub:
        if revision is None:
            raise
    # A mirror's 404 does not say which of the two is missing.
    info(repo_id, token=token)
    raise hub_errors.no_revision(repo_id)


def revisions(repo_id: str) -> tuple[str, ...]:
    """The branches and tags, with main first."""
    ask = partial(hf.HfApi().list_repo_refs, repo_id, repo_type="dataset")
    refs = background.within(PATIENCE_SECONDS, repo_id, ask)
    names = [ref.name for ref in (*refs.branches, *refs.tags)]
    return tuple(sorted(names, key=lambda name: name != "main"))


def listing(
    repo_id: str, commit: str, folder: str = "", *, recursive: bool = True, token: str | None = None
) -> dict[str, int]:
    """Each file's path and size. A folder's path ends with a slash."""
    found = {}
    for entry in _tree_entries(repo_id, commit, folder, recursive=recursive, token=token):
        if entry["type"] == "file":
            found[entry["path"]] = entry.get("size", 0)
        else:
            found[f"{entry['path']}/"] = 0
    return found


def _tree_entries(
    repo_id: str, commit: str, folder: str, *, recursive: bool, token: str | None
) -> Iterator[dict[str, Any]]:
    # Not `HfApi.list_repo_tree`: it has no timeout, and when a mirror's page links to huggingface.co
    # for the next, it goes there, with the token.
    url = f"{constants.ENDPOINT}/api/datasets/{repo_id}/tree/{commit}/{quote(folder, safe='')}".rstrip("/")
    timeout = SLOW_SECONDS if recursive else PATIENCE_SECONDS

    def page(query: str) -> httpx2.Response:
        return _get(repo_id, f"{url}?{query}", build_hf_headers(token=token), timeout=timeout)

    try:
        response = patiently(partial(page, f"recursive={recursive}"), longest_wait=SHORT_WAIT_SECONDS)
    except (NoEntry, NotOnHub):
        # The repository is known to exist, so a mirror's bare 404 also means that the folder doesn't.
        return
    while True:
        with explained(repo_id):
            entries = response.json()
        yield from entries
        if "next" not in response.links:
            return
        query = urlsplit(response.links["next"]["url"]).query
        response = patiently(partial(page, query), longest_wait=LONG_WAIT_SECONDS)


def cached(repo_id: str, commit: str, name: str) -> Path | None:
    """The file in the client's own cache, which `load_dataset` shares. Makes no request."""
    path = hf.try_to_load_from_cache(repo_id, name, revision=commit, repo_type="dataset")
    return Path(path) if isinstance(path, str) else None


def probe(repo_id: str, commit: str, name: str) -> None:
    """Find out at once if files are gated or not being served. A download would retry for half a minute."""
    url = hf.hf_hub_url(repo_id, name, repo_type="dataset", revision=commit)

    def ask() -> None:
        with explained(repo_id):
            hf.get_hf_file_metadata(url, timeout=PATIENCE_SECONDS)

    patiently(ask, longest_wait=SHORT_WAIT_SECONDS)


def read_file(repo_id: str, commit: str, name: str, *, token: str) -> bytes:
    """A small file, such as a card, without leaving a copy in the client's cache."""
    url = hf.hf_hub_url(repo_id, name, repo_type="dataset", revision=commit)
    ask = partial(_get, repo_id, url, build_hf_headers(token=token), timeout=SLOW_SECONDS)
    return patiently(ask, longest_wait=SHORT_WAIT_SECONDS).content


def read_range(repo_id: str, commit: str, name: str, *, start: int, end: int) -> bytes:
    """The bytes of a file from `start` up to, but without, `end`."""
    # Not `HfFileSystem`: it first lists the file's folder with `list_repo_tree`, and so leaves a
    # mirror; and from a server that ignores ranges it gives the wrong bytes.
    url = hf.hf_hub_url(repo_id, name, repo_type="dataset", revision=commit)
    headers = {**build_hf_headers(), "Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
    ask = partial(_get, repo_id, url, headers, timeout=SLOW_SECONDS, retries=STREAM_RETRIES)
    response = patiently(ask, longest_wait=LONG_WAIT_SECONDS)
    data = response.content
    if response.status_code != HTTPStatus.PARTIAL_CONTENT:
        data = data[start:end]
    if len(data) != end - start:
        raise hub_errors.unreachable(repo_id, "it sent only part of a file")
    return data


def _get(repo_id: str, url: str, headers: dict[str, str], *, timeout: float, retries: int = 0) -> httpx2.Response:
    """A 429 is left to `patiently`, as the client would wait without saying what helps."""
    with explained(repo_id):
        response = http_backoff(
            "GET", url, headers=headers, timeout=timeout, max_retries=retries, retry_on_status_codes=PASSING_FAULTS
        )
        hf_raise_for_status(response)
    return response

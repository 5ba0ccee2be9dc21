"""What the user asked for: an id, an `hf://` name, or the address of a dataset's page."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from huggingface_hub import constants, errors, parse_hf_uri

from wall_e_core.config.names import LINK
from wall_e_core.errors import WallEError

# The Hub redirects most old ids, but a mirror may not, and nothing does offline.
SHORT_IDS = {
    "ag_news": "fancyzhx/ag_news",
    "c4": "allenai/c4",
    "glue": "nyu-mll/glue",
    "gsm8k": "openai/gsm8k",
    "imdb": "stanfordnlp/imdb",
    "squad": "rajpurkar/squad",
    "wikitext": "Salesforce/wikitext",
}
VIEWER_LINK = re.compile(r"(?P<page>(?!hf:).+/datasets/[^/]+/[^/]+)/viewer\b(?P<viewed>[^?#]*)")


@dataclass(frozen=True)
class Address:
    repo_id: str
    config: str | None = None
    split: str | None = None
    revision: str | None = None
    path: str = ""
    """A file, folder or pattern in the repository, to read in place of what its card lists."""
    is_link: bool = field(default=False, repr=False)
    """If not, what was typed could also have been meant as a local path."""


def parse(name: str, *, config: str | None = None, split: str | None = None, revision: str | None = None) -> Address:
    """What `name` stands for. The other arguments win over what it says itself.

    >>> parse("https://huggingface.co/datasets/nyu-mll/glue/viewer/mrpc/test?row=3")
    Address(repo_id='nyu-mll/glue', config='mrpc', split='test', revision=None, path='')
    >>> parse("hf://datasets/acme/pets@v2/raw/*.csv")
    Address(repo_id='acme/pets', config=None, split=None, revision='v2', path='raw/*.csv')
    """
    is_link = bool(LINK.match(name))
    named = _from_link(name) if is_link else Address(name)
    return Address(
        SHORT_IDS.get(named.repo_id, named.repo_id),
        config=config or named.config,
        split=split or named.split,
        revision=revision or named.revision,
        path=named.path,
        is_link=is_link,
    )


def _from_link(link: str) -> Address:
    link, viewed = _without_viewer(link.rstrip("/"))
    try:
        uri = parse_hf_uri(link, endpoint=constants.ENDPOINT)
    except errors.HfUriError:
        uri = None
    if uri is None or uri.type != "dataset":
        raise WallEError(
            f"{link} is not the address of a dataset on the Hub.",
            "Give one like https://huggingface.co/datasets/NAMESPACE/NAME or hf://datasets/NAMESPACE/NAME. "
            "A file from elsewhere has to be downloaded first.",
        )
    config, split, *_ = (*viewed, None, None)
    return Address(uri.id, config=config, split=split, revision=uri.revision, path=uri.path_in_repo)


def _without_viewer(link: str) -> tuple[str, list[str]]:
    """The page of a link to the dataset viewer, which the client can't parse, and the config and split in it."""
    found = VIEWER_LINK.match(link)
    if not found:
        return link, []
    return found["page"], [unquote(part) for part in found["viewed"].split("/") if part]

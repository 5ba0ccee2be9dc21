"""What a failure of the Hub's client means, for datasets, tokenizers and pushes alike."""

import contextlib
import json
import time
import warnings
from collections.abc import Callable, Iterator
from http import HTTPStatus
from typing import Literal, TypeVar

import httpx2
from huggingface_hub import constants, errors, get_token
from huggingface_hub.utils import parse_ratelimit_headers  # type: ignore[attr-defined]

from wall_e_core.errors import HubUnreachable, WallEError, WallEWarning, first_line

T = TypeVar("T")
Kind = Literal["dataset", "tokenizer", "model"]

LOG_IN = "Log in with `hf auth login`, or set HF_TOKEN."
# For a 429 that does not say how long to wait. The Hub counts requests in windows of five minutes.
USUAL_WAIT_SECONDS = 60
WAITS_IN_A_ROW = 6
CLIENT_ERRORS = (httpx2.HTTPError, errors.HFValidationError, errors.OfflineModeIsEnabled, errors.FileMetadataError)


class NotOnHub(WallEError):
    """No such repository, or none that this user may see."""


class NoRevision(WallEError):
    """The repository exists, but not this branch, tag or commit."""


class NoEntry(WallEError):
    """The commit has no such file or folder."""


class Forbidden(WallEError):
    """The user may not do this, or a mirror does not carry the repository."""


class CommitUnconfirmed(HubUnreachable):
    """A commit was sent, and may have been made."""


class RateLimited(HubUnreachable):
    """The Hub will answer again after `seconds`."""

    seconds = USUAL_WAIT_SECONDS


def check_token(token: str | None = None) -> None:
    """The HTTP library would refuse a malformed token by quoting it."""
    secret = token or get_token() or ""
    if not (secret.isascii() and secret.isprintable()):
        raise WallEError("Your Hub token has characters that no token has.", "Copy it again.")


@contextlib.contextmanager
def explained(repo_id: str, kind: Kind = "dataset") -> Iterator[None]:
    """Turn the client's errors into ours. They are not chained: they hold the request, and so the token."""
    try:
        yield
    except json.JSONDecodeError:
        raise not_the_hub(repo_id) from None
    except Exception as error:
        if found := explanation(error, repo_id, kind):
            raise found from None
        raise


def explanation(error: BaseException, repo_id: str, kind: Kind = "dataset") -> WallEError | None:
    """Our error for one of the client's, which libraries often wrap in their own. None for any other.

    >>> print(explanation(httpx2.ConnectError("refused"), "acme/pets"))
    The Hub could not be reached for acme/pets (no connection). Check the connection and try again.
    """
    if isinstance(error, WallEError):
        return None
    if not isinstance(error, CLIENT_ERRORS):
        return explanation(error.__cause__, repo_id, kind) if error.__cause__ else None
    if isinstance(error, errors.HfHubHTTPError):
        return _refusal(error, repo_id, kind)
    if isinstance(error, errors.HFValidationError):
        return NotOnHub(f"{repo_id!r} is not a valid Hub id.", "An id looks like namespace/name.")
    if isinstance(error, errors.OfflineModeIsEnabled):
        return unreachable(repo_id, "HF_HUB_OFFLINE is set")
    if isinstance(error, errors.FileMetadataError):
        return not_the_hub(repo_id)
    if isinstance(error, httpx2.TimeoutException):
        return timed_out(repo_id)
    return unreachable(repo_id, "no connection")


def _refusal(error: errors.HfHubHTTPError, repo_id: str, kind: Kind) -> WallEError:
    """The status decides wherever it can, as mirrors leave out the header that names the client's classes."""
    status = error.response.status_code
    has_token = "authorization" in error.response.request.headers
    if status == HTTPStatus.TOO_MANY_REQUESTS:
        return _rate_limited(error.response, repo_id, has_token=has_token)
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.REQUEST_TIMEOUT:
        return unreachable(repo_id, f"it answered {status}")
    if status == HTTPStatus.UNAUTHORIZED and has_token:
        return WallEError("The Hub did not accept your token. It may have expired.", LOG_IN)
    if isinstance(error, errors.GatedRepoError):
        return _gated(repo_id, kind, has_token=has_token)
    if isinstance(error, errors.RevisionNotFoundError):
        return no_revision(repo_id, kind)
    if isinstance(error, errors.RemoteEntryNotFoundError):
        return NoEntry(f"A file of {repo_id} is missing on the Hub.", "Try another revision.")
    # The Hub tells nobody whether a repository that they may not see exists.
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.NOT_FOUND):
        return NotOnHub(
            f"The Hub has no {kind} {repo_id} that you may see.",
            "Check the spelling. If it is private or gated, log in with `hf auth login` or set HF_TOKEN.",
        )
    if status == HTTPStatus.FORBIDDEN and not isinstance(error, errors.DisabledRepoError | errors.EgressLimitError):
        return Forbidden(
            f"You don't have permission to do that with {repo_id}.",
            "Check the namespace, and that your token may read it, or write to it for a push.",
        )
    reason = error.server_message or first_line(error)
    return WallEError(f"The Hub refused a request for {repo_id} ({status}): {reason}", "Correct it and try again.")


def _gated(repo_id: str, kind: Kind, *, has_token: bool) -> WallEError:
    page = f"datasets/{repo_id}" if kind == "dataset" else repo_id
    next_step = f"Ask for access at {constants.ENDPOINT}/{page}."
    if not has_token:
        next_step += f" {LOG_IN}"
    return WallEError(f"The {kind} {repo_id} is gated.", next_step)


def _rate_limited(response: httpx2.Response, repo_id: str, *, has_token: bool) -> RateLimited:
    seconds = USUAL_WAIT_SECONDS
    limit = parse_ratelimit_headers(response.headers)
    retry_after = response.headers.get("Retry-After", "")
    if limit and not limit.remaining:
        seconds = limit.reset_in_seconds
    elif retry_after.isdecimal():
        seconds = int(retry_after)
    if has_token:
        next_step = "Your token already raises the limit; a paid account raises it further."
    else:
        next_step = f"A token raises the limit. {LOG_IN}"
    error = RateLimited(f"The Hub's rate limit was reached for {repo_id}: it asks to wait {seconds:,} s.", next_step)
    error.seconds = seconds
    return error


def patiently(request: Callable[[], T], *, longest_wait: float) -> T:
    """Make a request, waiting out a rate limit as the Hub asks, with a warning that says so."""
    for _ in range(WAITS_IN_A_ROW):
        try:
            return request()
        except RateLimited as limit:
            if limit.seconds > longest_wait:
                raise
            warnings.warn(f"{limit.problem} Waiting. {limit.next_step}", WallEWarning, stacklevel=2)
            # The Hub rounds its seconds down.
            time.sleep(limit.seconds + 1)
    return request()


def no_revision(repo_id: str, kind: Kind = "dataset") -> NoRevision:
    return NoRevision(f"The {kind} {repo_id} has no such revision.", "Give a branch, tag or commit that it has.")


def unreachable(repo_id: str, why: str) -> HubUnreachable:
    return HubUnreachable(f"The Hub could not be reached for {repo_id} ({why}).", "Check the connection and try again.")


def timed_out(repo_id: str) -> HubUnreachable:
    return unreachable(repo_id, "it timed out")


def not_the_hub(repo_id: str) -> HubUnreachable:
    return unreachable(repo_id, "something else answered, perhaps a proxy or a sign-in page")

"""Long work. It runs in a thread of the server, so it outlives the page, and the tab, that asked for it."""

import logging
import threading
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from wall_e_core.errors import WallEError, first_line

# Of each title, so that many searches never push out an export.
MAX_ENDED = 16


class _Stop(Exception):
    """Unwinds cancelled work. It is no WallEError, which the work might catch and carry on."""


@dataclass(eq=False)
class Work:
    key: str
    """Stands for the result, so that two tabs that want the same one share the work."""
    title: str
    doing: str = ""
    share: float | None = None
    interim: Any = None
    """What it has to show before it ends."""
    result: Any = None
    error: WallEError | None = None
    cancelled: bool = False
    """Whether it stopped because it was asked to."""
    stopping: bool = False
    ended: threading.Event = field(default_factory=threading.Event)

    @property
    def running(self) -> bool:
        return not self.ended.is_set()

    def cancel(self) -> None:
        """It stops when it next reports its progress. Finished shards stay in the cache."""
        self.stopping = True


_by_key: dict[str, Work] = {}
_lock = threading.Lock()
_in_this_thread: ContextVar[Work | None] = ContextVar("work", default=None)


def start(title: str, key: str, compute: Callable[[], object]) -> Work:
    """The work for this key, which is started unless the server has it already. `compute` must not draw."""
    with _lock:
        if key not in _by_key:
            ended = [work for work in _by_key.values() if work.title == title and not work.running]
            for old in ended[:-MAX_ENDED]:
                del _by_key[old.key]
            _by_key[key] = Work(key, title)
            threading.Thread(target=_run, args=(_by_key[key], compute), daemon=True).start()
        return _by_key[key]


def find(key: str | None) -> Work | None:
    return _by_key.get(key or "")


def forget(work: Work) -> None:
    """Stop it if it runs, and let the next who wants its result start afresh."""
    work.cancel()
    with _lock:
        if _by_key.get(work.key) is work:
            del _by_key[work.key]


def report(doing: str, share: float | None) -> None:
    """The `Progress` of every run in the app."""
    work = _in_this_thread.get()
    if work is None:
        return
    if work.stopping:
        raise _Stop
    work.doing, work.share = doing, share


def show_meanwhile(interim: object) -> None:
    """Pages that draw it are drawn again, so it must be a new object each time."""
    if work := _in_this_thread.get():
        work.interim = interim


def too_late_to_cancel() -> None:
    """For work that fails after its last chance to stop: its error is shown, and not that it was cancelled."""
    if work := _in_this_thread.get():
        work.stopping = False


def unexpected(error: BaseException) -> WallEError:
    """For a fault of ours, which is logged."""
    logging.getLogger(__name__).error("Wall-E failed", exc_info=error)
    advice = "Your work is kept: undo the last change. The terminal has the details."
    return WallEError(f"Unexpected {type(error).__name__}: {first_line(error)}", advice)


def _run(work: Work, compute: Callable[[], object]) -> None:
    _in_this_thread.set(work)
    try:
        work.result = compute()
    # A panic in a tokenizer's Rust is no Exception.
    except BaseException as error:
        if work.stopping:
            work.cancelled = True
        elif isinstance(error, WallEError):
            work.error = error
        else:
            work.error = unexpected(error)
    finally:
        work.ended.set()

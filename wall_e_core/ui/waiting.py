"""How a page gets the result of long work: at once if it is quick, or else when the page is drawn again."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from wall_e_core.errors import WallEError
from wall_e_core.ui import memory, state, tab, work
from wall_e_core.ui.work import Work

P = ParamSpec("P")
T = TypeVar("T")
# Work that ends within this time is never shown as work.
QUIET_SECONDS = 0.8


class StillWorking(Exception):
    """Ends the part of the page that needs this work."""

    def __init__(self, unfinished: Work) -> None:
        self.work = unfinished


class Cancelled(WallEError):
    """The user stopped this work, and has not asked for it again."""

    def __init__(self, stopped: Work) -> None:
        super().__init__(f"{stopped.title} was cancelled.", "What was finished is kept.")
        self.work = stopped


def result(title: str, identity: object, compute: Callable[[], T]) -> T:
    """What `compute` gives. It runs on the server, so it must not draw or read state.

    `identity` is whatever the result follows from. The server keeps the last few results of each title.
    """
    value: T = _succeeded(title, memory.key(title, identity), compute).result
    return value


def long_work(title: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Make a function go through `result`, with its arguments as the identity."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        @functools.wraps(function)
        def ask(*arguments: P.args, **keywords: P.kwargs) -> T:
            return result(title, (arguments, keywords), functools.partial(function, *arguments, **keywords))

        return ask

    return decorate


def prepare(title: str, identity: object, compute: Callable[[], object], *, retry: bool = True) -> None:
    """Return once `compute` has run. It is for what keeps its own result, as a run keeps its stages.

    Without `retry`, a failure is given again until the identity changes or the run is forgotten.
    """
    here, key = tab.current(), memory.key(title, identity)
    if key in here.lasting_failures:
        raise here.lasting_failures[key]
    if not retry:
        here.lasting_failures.clear()
    try:
        work.forget(_succeeded(title, key, compute))
    except WallEError as error:
        if not retry and not isinstance(error, Cancelled):
            here.lasting_failures[key] = error
        raise


def _succeeded(title: str, key: str, compute: Callable[[], object]) -> Work:
    failures = tab.current().drawing.failures
    if key in failures:
        raise failures[key]
    wanted = begin(title, key, compute)
    if wanted.running:
        raise StillWorking(wanted)
    if wanted.cancelled:
        raise Cancelled(wanted)
    unfollow(wanted)
    if wanted.error:
        # Its cause may pass, as a lost connection does.
        work.forget(wanted)
        failures[key] = wanted.error
        raise wanted.error
    return wanted


def begin(title: str, key: str, compute: Callable[[], object], *, replacing: bool = True) -> Work:
    """Start the work or join it, and follow it unless it ends at once.

    With `replacing`, this tab's other work of that title is stopped, as its result is no longer wanted.
    """
    for other in followed():
        if other.key == key:
            return watch(other)
        if replacing and other.title == title:
            dismiss(other)
    earlier = work.find(key)
    if earlier and earlier.stopping:
        work.forget(earlier)
    started = work.start(title, key, compute)
    if not started.ended.wait(QUIET_SECONDS) or started.cancelled:
        follow(started)
    return watch(started)


def watch(wanted: Work) -> Work:
    """Have the page drawn again when the work ends."""
    if wanted.running:
        tab.current().drawing.awaited.add(wanted.key)
    return wanted


def interim(unfinished: Work) -> Any:
    """What the work has so far, or None. The page is drawn again when it has more."""
    tab.current().drawing.interims[unfinished.key] = unfinished.interim
    return tab.current().drawing.interims[unfinished.key]


def followed() -> list[Work]:
    """The work that this tab's sidebar shows."""
    found = map(work.find, state.choices().following)
    return [each for each in found if each]


def follow(wanted: Work) -> None:
    others = [each.key for each in followed() if each is not wanted]
    state.choose(following=(*others, wanted.key))


def unfollow(unwanted: Work) -> None:
    state.choose(following=tuple(each.key for each in followed() if each is not unwanted))


def dismiss(unwanted: Work) -> None:
    unfollow(unwanted)
    work.forget(unwanted)

"""Calls of the Hub's client that have no timeout and can't be cancelled, made in a thread that we can leave."""

import threading
import time
from collections.abc import Callable
from concurrent import futures
from typing import TypeVar

from wall_e_core import hub_errors

T = TypeVar("T")

# Waiting in short steps also lets Ctrl-C through on Windows.
WATCH_SECONDS = 0.2
THREAD_NAME = "hub-call"


def start(call: Callable[[], T]) -> futures.Future[T]:
    """Unlike a pool's threads, this one does not keep the process from ending."""
    future: futures.Future[T] = futures.Future()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name=THREAD_NAME, daemon=True).start()
    return future


def watched(future: futures.Future[T], watch: Callable[[], None]) -> T:
    """The result. Until it comes, `watch` is called from this thread, and ends the wait by raising."""
    while not futures.wait([future], timeout=WATCH_SECONDS).done:
        watch()
    return future.result()


def within(seconds: float, repo_id: str, call: Callable[[], T]) -> T:
    """The result of `call`, or its failure explained, or an error once the time is up."""
    deadline = time.monotonic() + seconds

    def watch() -> None:
        if time.monotonic() > deadline:
            raise hub_errors.timed_out(repo_id)

    with hub_errors.explained(repo_id):
        return watched(start(call), watch)

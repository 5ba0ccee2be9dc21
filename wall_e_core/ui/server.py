"""Who may reach the app, and saying where it is."""

import asyncio
import contextlib
import hmac
import importlib
import os
import threading
import webbrowser
from collections.abc import AsyncIterator
from urllib.parse import quote, urlsplit

import streamlit as st
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from wall_e_core.config.names import is_loopback

COOKIE = "wall_e_token"
EVERY_INTERFACE = ("0.0.0.0", "::")
# The close code for a socket that breaks a server's policy.
POLICY_VIOLATION = 1008
FIRST_PAGE_NEEDS = ("wall_e_core.ui.shell", "wall_e_core.ui.sections.sources", "numpy", "PIL.Image")


def _preload() -> None:
    for name in FIRST_PAGE_NEEDS:
        importlib.import_module(name)


_PRELOADING = threading.Thread(target=_preload, daemon=True)


def wait_for_imports() -> None:
    """Two threads must not import the same package at once."""
    if _PRELOADING.is_alive():
        _PRELOADING.join()


class Guard:
    """In front of every route, including the socket, uploads and downloads."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = None if scope["type"] == "lifespan" else _turn_away(HTTPConnection(scope))
        if answer is None:
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": POLICY_VIOLATION})
        else:
            await answer(scope, receive, send)


def _turn_away(request: HTTPConnection) -> Response | None:
    origin, host = request.headers.get("origin"), request.headers.get("host", "")
    # Streamlit would look up the machine's public address to judge a foreign origin.
    if origin and urlsplit(origin).netloc != host:
        return PlainTextResponse("Wall-E does not answer other sites.", 403)
    token = os.environ.get("WALL_E_TOKEN")
    local = is_loopback(urlsplit(f"//{host}").hostname) and is_loopback(st.get_option("server.address"))
    if not local and not (token and os.environ.get("WALL_E_ROOT")):
        return PlainTextResponse("To serve others, start Wall-E with --host, --token and --root.", 403)
    if not token or hmac.compare_digest(request.cookies.get(COOKIE, "").encode(), quote(token).encode()):
        return None
    if not hmac.compare_digest(request.query_params.get("token", "").encode(), token.encode()):
        return PlainTextResponse("Open the link that Wall-E printed, which ends in ?token=...", 401)
    # Move the token out of the address bar, so that a copied link does not carry it.
    url = request.url.remove_query_params("token")
    response = RedirectResponse(f"/{url.path.lstrip('/')}?{url.query}".rstrip("?"))
    response.set_cookie(COOKIE, quote(token), httponly=True, samesite="lax", secure=url.scheme == "https")
    return response


@contextlib.asynccontextmanager
async def lifespan(app: st.App) -> AsyncIterator[None]:
    # These load while the browser is still fetching its scripts.
    _PRELOADING.start()
    url, token = _own_url(), os.environ.get("WALL_E_TOKEN")
    printed, opened = url, url
    if token:
        printed, opened = f"{url}?token=YOUR_TOKEN", f"{url}?token={quote(token)}"
    print(f"Wall-E is at {printed} (Ctrl+C stops it)", flush=True)
    if not (os.environ.get("WALL_E_NO_BROWSER") or st.get_option("server.headless")):
        asyncio.get_running_loop().run_in_executor(None, webbrowser.open, opened)
    yield


def _own_url() -> str:
    host = st.get_option("server.address")
    if not host or host in EVERY_INTERFACE:
        host = "localhost"
    elif ":" in host:
        host = f"[{host}]"
    return f"http://{host}:{st.get_option('server.port')}/"

"""`wall-e`, which opens the app."""

import os
import runpy
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wall_e_core.cli.options import AllowCode
from wall_e_core.config.names import is_loopback
from wall_e_core.errors import WallEError

MIN_TOKEN_LENGTH = 16


def serve(
    source: Annotated[str | None, Argument(metavar="[SOURCE]", help="Open the app on this source or recipe.")] = None,
    port: Annotated[int | None, Option(min=1, max=65535, help="Default: 8501, or the next free one.")] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Do not open a browser.")] = False,
    host: Annotated[
        str, Option(help="The address to listen on. Beyond loopback, --token and --root are needed.")
    ] = "127.0.0.1",
    token: Annotated[str | None, Option(envvar="WALL_E_TOKEN", help="What a visitor must present.")] = None,
    root: Annotated[Path | None, Option(help="The only folder that the app may read and write.")] = None,
    allow_code: AllowCode = False,
) -> None:
    """Open the app. This is what `wall-e [SOURCE]` does."""
    if not is_loopback(host) and not (token and root):
        raise WallEError(
            f"Listening on {host} would let others reach this machine's files.",
            "Also give --token (or WALL_E_TOKEN) and --root, the folder that they may use.",
        )
    if token and len(token) < MIN_TOKEN_LENGTH:
        raise WallEError("The token is easy to guess.", f"Use at least {MIN_TOKEN_LENGTH} random characters.")
    if root and not root.is_dir():
        raise WallEError(f"There is no folder {root}.", "Check --root.")
    if source and os.path.lexists(source):
        # Under --root, the app would look for a relative path in the root.
        source = str(Path(source).absolute())
    # The app runs in this process, which is the command's own, and reads its settings from the environment.
    settings = {
        "WALL_E_SOURCE": source,
        "WALL_E_TOKEN": token,
        "WALL_E_ROOT": root and str(root.resolve()),
        "WALL_E_ALLOW_CODE": "1" if allow_code else None,
        "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
        "WALL_E_NO_BROWSER": "1" if no_browser else None,
    }
    for name, value in settings.items():
        if value:
            os.environ[name] = value
        else:
            os.environ.pop(name, None)

    command = ["streamlit", "run", str(app_script()), f"--server.address={host}"]
    if port:
        command.append(f"--server.port={port}")
    if not is_loopback(host):
        # The token guards a server that others reach, under whatever name they know it by.
        command.append("--server.allowedHosts=*")
    sys.argv = command
    runpy.run_module("streamlit", run_name="__main__")


def app_script() -> Path:
    """The wheel carries the app inside the package; a checkout has it alongside."""
    package = Path(__file__).resolve().parent.parent
    packaged = package / "_app" / "app.py"
    return packaged if packaged.exists() else package.parent / "app.py"

"""The app's entry point: `streamlit run app.py`, or `wall-e`."""

from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware

from wall_e_core.ui import server


def main() -> None:
    server.wait_for_imports()
    from wall_e_core.ui import shell

    shell.draw(Path(__file__).parent / "pages")


# With a plain script, a cold link to a page would skip this file and show Streamlit's own menu of pages/.
app = st.App(main, lifespan=server.lifespan, middleware=[Middleware(server.Guard)])

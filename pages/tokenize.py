import streamlit as st

from wall_e_core.ui import needs
from wall_e_core.ui.sections import preset, tokens

run = needs.rows()

shown = preset.controls(run)
run = needs.preset()
if shown != run.preset.config.tokenizer:
    # The Hub does not offer the first suggestion, so another was loaded.
    st.rerun()
tokens.row_view(run)
tokens.whole_dataset(run)
tokens.comparison(run)

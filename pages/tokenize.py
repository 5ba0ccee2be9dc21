import streamlit as st

from wall_e_core import suggestion
from wall_e_core.ui import page, state
from wall_e_core.ui.sections import preset, tokens

page.begin("tokenize")
run = page.need_rows()
if run.recipe.preset is None and suggestion.suggest(run.profile):
    state.edit("preset")
    run = state.run()

if preset.controls(run) != run.preset.config.tokenizer:
    # The Hub does not offer the first suggestion, so another was loaded.
    st.rerun()
tokens.row_view(run)
tokens.whole_dataset(run)
tokens.comparison(run)

"""Reading and changing a tab's recipe, place and choices. The address mirrors them, so a reload restores them."""

import dataclasses
import json
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import streamlit as st

from wall_e_core.config.recipe import Recipe
from wall_e_core.errors import WallEError
from wall_e_core.ui import snapshots, tab, work
from wall_e_core.ui.choices import Choices
from wall_e_core.ui.link import Link
from wall_e_core.ui.memory import remembered

if TYPE_CHECKING:
    from wall_e_core.pipeline import Run


def link() -> Link:
    return tab.current().link


def move(**fields: Any) -> None:
    """Change some of the link's fields."""
    tab.current().link = dataclasses.replace(link(), **fields)


def follow_address() -> None:
    """Take over whatever the address says that we did not write there: a reload, a link, the back button."""
    here = tab.current()
    news = {name: value for name, value in st.query_params.to_dict().items() if value != here.address.get(name)}
    here.link = here.link.with_query(news)
    if not here.address and (draft := choices().step_draft):
        here.step_draft = tab.StepDraft(**json.loads(draft))
    if here.link.recipe_id and recipe() is None:
        move(recipe_id=None)
        refuse(WallEError("The work that this link points to is not on this machine.", "Load the data again."))


def write_address() -> None:
    # Forms change the draft in place, so it is copied here, where a reload will find it.
    draft = tab.current().step_draft
    choose(step_draft=draft and json.dumps(dataclasses.asdict(draft), default=str))
    query = link().to_query()
    if st.query_params.to_dict() != query:
        st.query_params.from_dict(query)
    tab.current().address = query


def choices() -> Choices:
    return _saved_choices(link().choices_id)


@remembered
def _saved_choices(name: str | None) -> Choices:
    return Choices.parse(snapshots.read(name).get("choices", {}))


def choose(**changes: Any) -> None:
    """Change some of the `Choices`."""
    _set_choices(choices().replace(**changes))


def _set_choices(new: Choices) -> None:
    if new == Choices():
        move(choices_id=None)
    elif new != choices():
        move(choices_id=snapshots.save({"choices": new.model_dump(mode="json", exclude_defaults=True)}))


@dataclasses.dataclass(frozen=True)
class _Revision:
    recipe: Recipe | None = None
    previous_id: str | None = None


@remembered
def _revision(name: str | None) -> _Revision:
    saved = snapshots.read(name)
    if "recipe" not in saved:
        return _Revision()
    return _Revision(Recipe.parse(saved["recipe"]), saved.get("previous"))


def recipe() -> Recipe | None:
    return _revision(link().recipe_id).recipe


def update(new: Recipe) -> None:
    """Change the recipe, as a step that can be undone."""
    if new != recipe():
        _drop_pending_change()
        _save(new, previous_id=link().recipe_id)


def amend(new: Recipe) -> None:
    """Change the recipe in a way that the user did not ask for, and so would not expect to undo."""
    if new != recipe():
        _save(new, previous_id=_revision(link().recipe_id).previous_id)


def _save(new: Recipe, previous_id: str | None) -> None:
    move(recipe_id=snapshots.save({"recipe": new.model_dump(mode="json"), "previous": previous_id}))


def _drop_pending_change() -> None:
    """It was made from the recipe as it was, so it would take back the change that is being made now."""
    pending = choices().pending
    if pending and (trial := work.find(pending.work_key)):
        work.forget(trial)


def edit(section: str, **changes: Any) -> None:
    update(run().recipe.edit(section, **changes))


def apply(change: Callable[[Recipe], Recipe]) -> None:
    update(change(run().recipe))


def adopt(new: "Run") -> None:
    """As `update`, and keep what the run has computed."""
    update(new.recipe)
    tab.current().run = new


def start_afresh() -> None:
    """Forget the place and the choices, which were about other data."""
    here, following = tab.current(), choices().following
    here.link = Link(recipe_id=here.link.recipe_id)
    here.loads += 1
    here.step_draft = here.cell_draft = None
    here.earlier_presets.clear()
    _set_choices(Choices(following=following))


def can_undo() -> bool:
    return bool(_revision(link().recipe_id).previous_id)


def undo() -> None:
    _drop_pending_change()
    move(recipe_id=_revision(link().recipe_id).previous_id)


def run() -> "Run":
    """The recipe's run. Its stages may not be computed yet: a page asks `needs` for those that it reads."""
    current = recipe()
    if current is None:
        raise WallEError("No data is loaded.", "Start on the Load page.")
    kept = tab.current().run = run_for(current)
    return kept


def run_for(new: Recipe) -> "Run":
    """A run that shares with the current one whatever the change leaves valid."""
    kept = tab.current().run
    if kept is None:
        return fresh_run(new)
    return kept.for_recipe(new)


def fresh_run(new: Recipe) -> "Run":
    from wall_e_core.pipeline import Run

    return Run(new, progress=work.report, allow_code=allows_code())


def forget_run() -> None:
    tab.current().run = None
    tab.current().lasting_failures.clear()


def allows_code() -> bool:
    return bool(os.environ.get("WALL_E_ALLOW_CODE"))


def split() -> str:
    """The split on show."""
    names, wanted = list(run().rows.splits), link().split
    if wanted is not None and wanted in names:
        return wanted
    return run().training_split or names[0]


def refuse(error: WallEError, control: str | None = None) -> None:
    """Show an error beside a control, or at the top of the page if that control is not drawn."""
    tab.current().refusal = tab.Refusal(error, control)

"""The two checks, their fix, and what reports and exports may repeat."""

import json

import pytest
from exporting import export, files_of
from helpers import write_jsonl
from hub_standin import WRITE_TOKEN, hub  # noqa: F401
from invented import EMAIL, PHONE, TOKEN
from planting import assert_fix_works, chats, check, finding, found, labelled, planted, questions, turns

from wall_e_core import export_dataset, inspect_dataset
from wall_e_core.errors import WallEWarning
from wall_e_core.export.push import push_folder


def files_with(value, folder):
    """Markdown escapes an underscore, so backslashes do not count."""
    return [name for name, content in files_of(folder).items() if value.encode() in content.replace(b"\\", b"")]


def test_both_are_found_in_turns_and_in_columns_that_are_not_trained_on(checked):
    rows = planted(
        chats(),
        {2: {"messages": turns("Who?", f"Ask {EMAIL}")}, 5: {"meta": {"by": [PHONE]}}, 7: {"meta": {"env": TOKEN}}},
    )
    report = checked(rows)
    assert found(report) == {("personal-data", "note"): [2, 5], ("secret", "warning"): [7]}
    assert finding(report, "personal-data").summary == (
        "An email address in 1 row of messages. A phone number in 1 row of meta."
    )
    assert found(assert_fix_works(report, "secret")) == {("personal-data", "note"): [2, 5]}
    assert_fix_works(report, "personal-data")


def test_rows_with_positions_in_their_text_are_dropped_instead(checked):
    rows = questions()
    rows[3]["context"] += f" {EMAIL}"
    assert finding(checked(rows), "personal-data").fix.title == "Drop 1 row"


def test_no_report_card_or_case_repeats_a_secret(checked, tmp_path):
    rows = planted(labelled(), {0: {"text": f"Use\n{TOKEN}"}, 1: {"text": f"Use\n{TOKEN}", "label": 0}})
    other = write_jsonl(tmp_path / "test.jsonl", rows[:1])
    recipe = checked.recipe(rows).edit("checks", against=str(other))
    recipe = recipe.with_step("edit", row=4, column="text", value=TOKEN)
    recipe = recipe.with_step("rows", rows=[9], why=f"held {TOKEN}")
    report = check(recipe)
    assert found(report, "secret") == {"warning": [0, 1, 4]}
    assert "[hidden API key]" in report.to_html()
    assert TOKEN[:12] not in report.to_html() + json.dumps([report.to_dict(), inspect_dataset(recipe)])
    export(recipe, tmp_path / "out", format="jsonl")
    assert sorted(files_with(TOKEN, tmp_path / "out")) == ["dataset/train.jsonl", "recipe.yaml"]


@pytest.mark.parametrize("streaming", [False, True])
def test_a_redacted_value_is_nowhere_in_the_export(checked, tmp_path, streaming):
    rows = planted(labelled(), {row: {"text": f"{row}: {EMAIL} {TOKEN}"} for row in (0, 3, 6)})
    recipe = checked.recipe(rows).edit("dataset", type="BaseIterableDataset" if streaming else "BaseMapDataset")
    recipe = recipe.with_step("rows", rows=[3], why=f"asked by {EMAIL}")
    recipe = recipe.with_step("edit", row=1, column="text", value=f"See {EMAIL}").with_step("redact")
    recipe = recipe.edit("export", format="parquet" if streaming else "jsonl", dropped_rows=True)
    with pytest.warns(WallEWarning, match="spells out a value that is redacted"):
        out = export_dataset(recipe, tmp_path / "out")
    assert files_with(EMAIL, out) == files_with(TOKEN, out) == []
    assert "3: [EMAIL] [API_KEY]" in (out / "dropped_rows.jsonl").read_text()
    assert inspect_dataset(out)["case"]["text"] == "0: [EMAIL] [API_KEY]"


def test_a_push_warns_of_secrets_until_they_are_redacted_or_accepted(checked, tmp_path, hub):  # noqa: F811
    recipe = checked.recipe(planted(labelled(), {9: {"text": TOKEN}}))

    def push(recipe, **options):
        export(recipe, tmp_path / "out", format="parquet", overwrite=True)
        push_folder(tmp_path / "out", "ada/data", token=WRITE_TOKEN, **options)

    with pytest.warns(WallEWarning, match="API key or a private key in dataset/train"):
        push(recipe)
    seen = []
    push(recipe.with_step("redact"), review=seen.append)
    push(recipe.edit("checks", accepted=["secret"]), review=seen.append)
    assert [changes.warning for changes in seen] == [None, None]

"""The map's lasso and topics, similar rows, and the review of labels by keyboard."""

from helpers import write_jsonl
from planting import on_topics, planted
from playwright.sync_api import expect


def test_a_lasso_and_a_topic_choose_rows_and_become_a_step(opened, tmp_path):
    rows = [row | {"text": f"<s>{row['text']}"} for row in on_topics(120)]
    tab = opened("explore", write_jsonl(tmp_path / "rows.jsonl", rows)).click("Map", "radio")
    tab.in_sight("4 topics", "A map of all 120 rows, by character n-grams")
    points = tab.main.locator(".scatterlayer .point")
    expect(points).to_have_count(120)
    points.first.hover(force=True)
    expect(tab.main.locator(".hovertext")).to_contain_text("<s>")

    plot = tab.main.locator(".nsewdrag").bounding_box()
    left, top, middle, bottom = plot["x"] + 2, plot["y"] + 12, plot["x"] + plot["width"] / 2, plot["y"] + plot["height"]
    boxes = points.evaluate_all("points => points.map(point => point.getBoundingClientRect().toJSON())")
    tab.page.mouse.move(middle, top)
    tab.page.mouse.down()
    for corner in [(middle, bottom), (left, bottom), (left, plot["y"]), (middle, plot["y"])]:
        tab.page.mouse.move(*corner, steps=2)
    tab.page.mouse.up()
    inside = sum(box["x"] + box["width"] / 2 < middle for box in boxes)
    tab.shows(f"{inside} chosen rows").click("Table", "radio").shows(f"{inside} of 120 rows")

    tab.click("Clear all").click("Map", "radio").click("1. ").reload().in_sight("Topic 1", "Typical rows")
    (step,) = tab.click("Drop these rows").shows("A map of all 90 rows").recipe()["steps"]
    assert (len(step["rows"]), len({row % 4 for row in step["rows"]})) == (30, 1)

    tab.click("Model").fill("Sentence-embedding model", "no such model").error_in_sight("neither a Hub id")
    tab.page.keyboard.press("Escape")
    tab.go("Load").click("Rows like this one").shows("the most similar by character n-grams, among every row")


def test_labels_are_reviewed_by_keyboard_and_saved_as_one_step(opened, tmp_path):
    rows = planted(on_topics(), {row: {"label": "b"} for row in (8, 44, 80, 120)})
    tab = opened("check", write_jsonl(tmp_path / "rows.jsonl", rows)).click("Look for wrong labels")
    tab.in_sight("1 of 4", "Likelier, by the model", "Similar rows", tab.button("Relabel"))
    seen = []
    for place, key in enumerate("lkd", start=2):
        seen.append(int(tab.main.locator('[data-pick^="explore:"]').first.inner_text().removeprefix("Row ")))
        tab.page.keyboard.press(key)
        tab.shows(f"{place} of 4").settle()
    assert not tab.recipe()["steps"]

    # The decisions that are not saved yet follow their rows.
    write_jsonl(tmp_path / "rows.jsonl", rows[4:])
    (step,) = tab.reload().click("Save 3 decisions as a step").shows("1 of 1").recipe()["steps"]
    relabelled, kept, dropped = (row - 4 for row in seen)
    assert (step["labels"], step["keep"], step["drop"]) == ({str(relabelled): "a"}, [kept], [dropped])

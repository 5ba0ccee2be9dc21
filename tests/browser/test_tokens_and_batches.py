import json

from helpers import write_jsonl
from playwright.sync_api import expect


def test_the_label_that_forward_never_gets(tab):
    tab.sample("Chinese sentiment").go("Batches").toggle("Your forward()")
    tab.fill("Your model's forward()", "def forward(self, input_ids, attention_mask, token_type_ids, label=None):")
    tab.shows("unexpected keyword argument 'labels'", "the collator renamed it", "labels ✕ unexpected")
    tab.click("Try one step")
    expect(tab.main.get_by_role("alert")).to_have_count(2)
    tab.click("Rename the parameter to labels").click("Try one step").shows("took a step, with loss")
    expect(tab.main.get_by_role("alert")).to_have_count(0)


def test_the_batch_that_is_fine_at_one_row_and_broken_at_two(tab):
    tab.sample("A batch that breaks").go("Batches").shows("default_data_collator", "(1, ")
    tab.fill("Batch size", 2).shows("expected sequence of length", "does not pad it")
    tab.click("Use DataCollatorWithPadding").shows("(2, ", "[PAD]")
    tab.choose("Compare with another collator", "DataCollatorWithFlattening").shows(
        "position_ids", "a packed row starts"
    )


def test_a_batchs_row_leads_to_its_tokens_and_back(tab):
    tab.sample("English intents").go("Batches")
    tab.fill("Batch holding row", 24)
    tab.main.locator("[data-tensor=input_ids]").get_by_role("button", name="row 24").click()
    tab.shows("The bell is broken.").settle().click("Open in Explore").shows("Row 24")


def test_tokens_are_linked_to_the_template_and_the_source(tab):
    tab.sample("Chat").go("Tokenize")
    tab.main.locator(".we-tokens .trained", has_text="minutes").hover()
    expect(tab.main.locator(".lit")).to_have_count(3)
    expect(tab.main.locator(".we-tokens .trained.special")).to_have_count(2)
    tab.fill("Max length", 60)
    expect(tab.main.locator(".we-tokens .cut").first).to_be_visible()
    tab.click("Show these rows").shows("chosen rows", "assistant")


def test_two_tokenizers_side_by_side(tab):
    tab.sample("Chinese sentiment").go("Tokenize").choose("A second tokenizer", "google-t5/t5-small")
    expect(tab.main.get_by_text("Characters unknown")).to_have_count(2)


def test_a_finding_is_fixed_in_one_click_and_recorded_in_the_card(tab, tmp_path):
    rows = [
        {"text": f"Sentence {word} here.", "label": "ab"[n % 2]} for n, word in enumerate(["one", "two", "six", "ten"])
    ]
    tab.path(write_jsonl(tmp_path / "a.jsonl", [*rows, {"text": "No label at all.", "label": None}]))
    tab.go("Check").shows("missing-label").toggle("Show its rows").shows("No label at all.", "at fault")
    tab.go("Export").shows("open errors: missing-label")
    tab.go("Check").click("Apply the fix").shows("Nothing was found").click("Undo last change").click("Accept")
    tab.go("Export").click("dataset_card.json", "tab").shows('"accepted": true')


def test_long_work_can_be_cancelled_and_resumed(tab, tmp_path):
    lines = (json.dumps({"text": f"Row {n} says: " + "a few more words, " * 40}) for n in range(36_000))
    (tmp_path / "long.jsonl").write_text("\n".join(lines))
    recipe = {"dataset": {"path": "long.jsonl"}, "preset": {"engine": "reference", "tokenizer": "google-t5/t5-small"}}
    (tmp_path / "recipe.yaml").write_text(json.dumps(recipe))
    tab.path(tmp_path / "recipe.yaml").go("Tokenize").main.get_by_role("button", name="Tokenize every row").click()
    tab.shows("Tokenizing…").page.get_by_role("button", name="Cancel").click()
    tab.shows("Tokenizing was cancelled").settle().click("Resume").shows("36,000 kept")

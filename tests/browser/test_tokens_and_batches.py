from helpers import GPT2, write_jsonl
from planting import labelled
from playwright.sync_api import expect


def test_the_label_that_forward_never_gets(opened):
    tab = opened("batches", "sample:sentiment-zh")
    tab.fill("Your model's forward()", "def forward(self, input_ids, attention_mask, token_type_ids, label=None):")
    tab.error_in_sight("unexpected keyword argument 'labels'").in_sight("labels ✕ unexpected")
    tab.click("Try one step")
    expect(tab.main.get_by_role("alert")).to_have_count(2)
    tab.click("Rename the parameter to labels").click("Try one step").in_sight("took a step, with loss")
    expect(tab.main.get_by_role("alert")).to_have_count(0)


def test_the_batch_that_is_fine_at_one_row_and_broken_at_two(tab):
    tab.sample("A batch that breaks").go("Batches").shows("(1, ")
    tab.fill("Batch size", 2).error_in_sight("does not pad it")
    tab.click("Use DataCollatorWithPadding").shows("(2, ", "[PAD]")
    tab.choose("Compare with another collator", "DataCollatorWithFlattening")
    tab.shows("position_ids", "a packed row starts")


def test_a_row_is_marked_in_a_large_batch_and_leads_to_its_tokens(opened):
    tab = opened("batches", "sample:intents", batching={"batch_size": 32, "sampler": "sequential"})
    tab.fill("Batch holding row", 24).in_sight(
        tab.main.locator(".we-track.marked"), tab.main.locator("tbody.marked th")
    )
    tab.main.locator("tbody.marked").get_by_role("button", name="row 24").click()
    tab.shows("The bell is broken.").settle().click("Open in Explore").shows("Row 24")


def test_a_masked_end_of_text_shows_beside_its_batch(opened):
    preset = {"name": "causal-lm", "tokenizer": GPT2}
    tab = opened("batches", "sample:prose", preset=preset, batching={"collator": "causal-lm"})
    tab.in_sight("The model never learns to stop").click("The model never learns to stop")
    expect(tab.heading).to_have_text("Check")


def test_tokens_are_linked_to_the_template_and_the_source(opened):
    tab = opened("tokenize", "sample:chat").click("Tokens", "radio")
    tab.main.locator(".we-tokens .trained", has_text="minutes").hover()
    expect(tab.main.locator(".lit")).to_have_count(3)
    expect(tab.main.locator(".we-tokens .trained.special")).to_have_count(2)
    tab.fill("Max length", 60)
    expect(tab.main.locator(".we-tokens .cut").first).to_be_visible()
    tab.click("Show long rows").shows("chosen rows", "assistant")


def test_findings_are_fixed_together_or_accepted_and_recorded_in_the_card(opened, tmp_path):
    rows = [*labelled(), {"text": "No label at all.", "label": None}, labelled()[0]]
    tab = opened("check", write_jsonl(tmp_path / "a.jsonl", rows)).in_sight("No label at all.", "label: at fault")
    tab.go("Export").shows("open errors. Rows have no label")
    tab.go("Check").click("Fix all that is safe").shows("Rows now26", "Rows afterwards24")
    assert not tab.recipe()["steps"]
    tab.click("Apply 2 fixes").shows("Nothing was found").click("Undo last change").click("Accept")
    tab.click("Drop 1 row").shows("0 errors, 0 warnings")
    tab.go("Export").click("dataset_card.json", "tab").shows('"accepted": true')


def test_the_traced_sample_shows_its_fault_in_one_click_and_a_steps_rows_after_a_reload(tab):
    tab.sample("A traced script").in_sight("The model never learns to stop", "Row 0, as the model gets it")
    tab.click("See its real batches", "link").in_sight(tab.main.locator(".we-picture"), "✕ dropped")
    tab.fill("Step", 2).reload().in_sight("Step 2 is in epoch 0")
    tab.click("Open 4 rows in Explore").shows("chosen rows")

from chats import TEMPLATES, asks, calls, returns, rows_of, says
from helpers import write_jsonl
from playwright.sync_api import expect


def test_the_account_and_a_rows_examples(tab, app_folder):
    chat = [asks("When is the fair?"), calls("Harvest"), returns("12 October"), says("In the autumn.", "Read it off.")]
    tab.path(write_jsonl(app_folder / "fair.jsonl", rows_of([chat]))).go("Tokenize").click("Columns and settings")
    tab.fill("Chat template", TEMPLATES["qwen3_5_think"] + " ").fill("Template variables", "enable_thinking: false")
    tab.shows("the prompt has", "1 of 1 reasoning blocks", "1 of 1 tool calls")
    tab.fill("Chat template", TEMPLATES["qwen3"])
    tab.page.keyboard.press("Escape")
    tab.shows("1 row became 2 examples", "This row became 2 examples")
    reading = tab.main.locator(".we-reading")
    expect(reading).not_to_contain_text("In the autumn.")
    tab.click("Later").page.reload()
    expect(reading).to_contain_text("In the autumn.")


def test_a_pasted_templates_fault_and_the_choice_of_no_template(tab, app_folder):
    rows = [{"prompt": "The capital of France is", "completion": " the city of Paris, on the Seine."}]
    tab.path(write_jsonl(app_folder / "plain.jsonl", rows)).go("Tokenize").shows("TRL would train on them as they are")
    tab.click("Train on them as they are")
    expect(tab.main.locator(".we-reading")).not_to_contain_text("assistant")
    tab.click("Columns and settings")
    tab.fill("Chat template", "{% for m in messages %}\n{{ m.role }}: {{ m.content }}<|im_end|>{% endfor %}")
    tab.shows("Line 2 of the template writes the assistant's header")

    # What changes while the menu is closed is what it shows next, and stays so.
    tab.page.keyboard.press("Escape")
    tab.click("Undo last change").click("Columns and settings")
    expect(tab.field("Chat template")).to_have_value("none")
    expect(tab.field("Column for completion")).to_have_value("completion")

"""From several sources to a trainer, and comparing two deliveries."""

import json
import zipfile

import pyarrow.parquet as pq
import yaml
from helpers import CHAT, hf_tokenizer, write_jsonl
from planting import sentence
from playwright.sync_api import expect


def test_two_layouts_are_mixed_split_cured_of_a_leak_and_exported_for_trl(tab, tmp_path):
    asked = [sentence(n) for n in range(90)]
    alpaca = [{"instruction": question, "input": "", "output": f"Noted as {n}."} for n, question in enumerate(asked)]
    # The last 40 come again, nearly the same, so a split by content parts some from their twins.
    chats = [
        {"conversations": [{"from": "human", "value": question}, {"from": "gpt", "value": f"Noted as {n}!"}]}
        for n, question in enumerate(asked)
    ][50:]
    tab.path(write_jsonl(tmp_path / "alpaca.jsonl", alpaca)).toggle("Add a source")
    adder = tab.main.get_by_test_id("stExpander").filter(has_text="Add a source")
    adder.locator("input[type=file]").set_input_files(write_jsonl(tmp_path / "sharegpt.jsonl", chats))
    tab.shows("90 (69.2%)", "40 (30.8%)", "Trained tokens").settle()
    tab.choose("Split into", "80 / 10 / 10").fill("Weight", 2)
    tab.go("Check").click("Training rows leak into evaluation").click("Apply the fix")
    expect(tab.main.get_by_role("button", name="Training rows leak into evaluation")).to_have_count(0)
    tab.go("Export").choose("Export for", "TRL")
    zipfile.ZipFile(tab.downloaded()).extractall(out := tmp_path / "out")
    tab.shows("trl sft --config sft.yaml")

    recipe = yaml.safe_load((out / "recipe.yaml").read_text())
    assert recipe["dataset"]["split_by"] == "content"
    assert [source.get("weight", 1) for source in recipe["dataset"]["mix"]] == [1, 2]
    provenance = json.loads((out / "dataset_card.json").read_bytes())["provenance"]
    assert "split-leakage" not in [finding["code"] for finding in provenance["findings"]]
    assert yaml.safe_load((out / "trainer/sft.yaml").read_text())["model_name_or_path"] == CHAT
    train, valid = (
        hf_tokenizer(CHAT).batch_decode(pq.read_table(out / f"trainer/data/{split}.parquet")["input_ids"].to_pylist())
        for split in ("train", "validation")
    )
    assert {train.count(chat) for chat in train if "!<|im_end|>" in chat} == {2}
    assert {train.count(chat) for chat in train if "!<|im_end|>" not in chat} == {1}
    assert not {chat.partition("Noted as")[0] for chat in train} & {chat.partition("Noted as")[0] for chat in valid}


def test_a_changed_row_opens_side_by_side_and_follows_the_file(opened, tmp_path):
    rows = [{"id": n, "text": sentence(n)} for n in range(30)]
    old = write_jsonl(tmp_path / "old.jsonl", rows[:-1])
    rows[3]["text"] += " **today**"
    tab = opened("explore", write_jsonl(tmp_path / "new.jsonl", rows)).toggle("Compare")
    tab.main.get_by_label("Compare with a source").fill(str(old))
    tab.main.get_by_test_id("stFormSubmitButton").get_by_role("button").click()
    tab.settle().in_sight("1 added, 0 removed, 1 changed", tab.main.locator("ins", has_text="**today**"))
    tab.toggle("Added 1").reload().shows("Added: row 29", rows[29]["text"])
    write_jsonl(old, rows)
    tab.reload().shows("0 added, 0 removed, 0 changed")

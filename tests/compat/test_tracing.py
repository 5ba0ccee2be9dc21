"""Traces of other environments and of launchers. These start too many processes for `make test`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import CHAT, REPOSITORY
from tracing import SCRIPTS, assert_first_epoch_equals, codes, recorded, trace, trace_script
from training_scripts import ANSWERS, QUESTIONS, chats

from wall_e_core import rows_at_step

OLD = REPOSITORY / ".venv/compat/llamafactory/bin"
NEW = Path(sys.executable).parent
# So that a script can import training_scripts.
IMPORTS = os.pathsep.join([str(Path(SCRIPTS).parent), os.environ.get("PYTHONPATH", "")])
# Runs a module as its command would, and writes down the batches that training draws.
WRITING_DOWN = """
import runpy, sys, training_scripts, transformers
transformers.Trainer.get_batch_samples = training_scripts.write_down_batches(transformers.Trainer, "real.json")
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""


def run(folder, *command, **variables):
    environment = os.environ | variables
    done = subprocess.run([*map(str, command)], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]


def real_batches(folder):
    return json.loads((folder / "real.json").read_text())


def manifest(folder):
    return json.loads((folder / "trace/trace.json").read_text())


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    """Saved by the older release, so that both read it."""
    assert OLD.exists(), "Run `make test-compat`, which builds the environment."
    folder = tmp_path_factory.mktemp("models")
    run(folder, OLD / "python", SCRIPTS, "checkpoint", "tiny-chat")
    return folder / "tiny-chat"


@pytest.mark.parametrize("name", ["plain", "streamed", "sft", "packed", "dpo"])
def test_on_transformers_4(name, checkpoint, tmp_path):
    done = trace(tmp_path, OLD / "python", SCRIPTS, name, checkpoint)
    assert codes(done) == set()
    assert manifest(tmp_path)["versions"]["transformers"] == "4.57.6"
    assert not (tmp_path / "trained").exists()
    run(tmp_path, OLD / "python", SCRIPTS, name, checkpoint, "real.json")
    assert_first_epoch_equals(tmp_path / "trace", real_batches(tmp_path))


@pytest.mark.parametrize("stage", ["sft", "dpo"])
def test_llama_factory_with_lora(stage, checkpoint, tmp_path):
    pairs = zip(QUESTIONS, ANSWERS, strict=True)
    rows = [{"instruction": asked, "input": "", "output": answer, "worse": "No idea."} for asked, answer in pairs]
    described = {"file_name": "rows.json"}
    if stage == "dpo":
        described |= {"ranking": True, "columns": {"prompt": "instruction", "chosen": "output", "rejected": "worse"}}
    settings = {
        "model_name_or_path": str(checkpoint),
        "stage": stage,
        "do_train": True,
        "finetuning_type": "lora",
        "dataset": "mine",
        "dataset_dir": ".",
        "template": "chatml",
        "output_dir": "run",
        "per_device_train_batch_size": 4,
        "num_train_epochs": 1,
    }
    files = {
        "rows.json": rows,
        "dataset_info.json": {"mine": described},
        "gpu.yaml": settings | {"bf16": True, "report_to": "tensorboard"},
        "cpu.yaml": settings | {"use_cpu": True, "report_to": "none"},
    }
    for name, content in files.items():
        (tmp_path / name).write_text(json.dumps(content))
    # It imports this even for text, and the real one does not load beside a torch without CUDA.
    (tmp_path / "torchaudio.py").touch()
    own = os.pathsep.join([str(tmp_path), IMPORTS])
    done = trace(tmp_path, OLD / "llamafactory-cli", "train", "gpu.yaml", PYTHONPATH=own)
    assert codes(done) == set()
    assert not list(tmp_path.glob("run/*"))
    run(tmp_path, OLD / "python", "-c", WRITING_DOWN, "llamafactory.cli", "train", "cpu.yaml", PYTHONPATH=own)
    assert_first_epoch_equals(tmp_path / "trace", real_batches(tmp_path))


def test_trls_command_with_settings_for_a_gpu(checkpoint, tmp_path):
    (tmp_path / "chats").mkdir()
    (tmp_path / "chats/train.jsonl").write_text("".join(json.dumps({"messages": chat}) + "\n" for chat in chats()))
    options = ["--model_name_or_path", checkpoint, "--dataset_name", "chats", "--output_dir", "run", "--packing"]
    options += ["--max_length", 64, "--per_device_train_batch_size", 2, "--num_train_epochs", 1]
    for_a_gpu = ["--attn_implementation", "flash_attention_2", "--tf32", "true", "--report_to", "wandb"]
    done = trace(tmp_path, NEW / "trl", "sft", *options, *for_a_gpu)
    assert codes(done) == set()
    assert "needs a GPU" in json.loads(done.stdout)["skipped"]["packing-leak"]
    assert {"attn_implementation", "tf32", "report_to"} <= {each["setting"] for each in manifest(tmp_path)["set_aside"]}
    run(tmp_path, sys.executable, "-c", WRITING_DOWN, "trl.scripts.sft", *options, "--use_cpu", PYTHONPATH=IMPORTS)
    assert_first_epoch_equals(tmp_path / "trace", real_batches(tmp_path))


def test_the_steps_of_two_processes_are_those_of_the_real_run(checkpoint, tmp_path):
    launcher = [NEW / "torchrun", "--nproc-per-node=2", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    launcher += ["--local-addr=127.0.0.1", SCRIPTS, "plain", checkpoint]
    loopback = {"GLOO_SOCKET_IFNAME": "lo"}
    assert codes(trace(tmp_path, *launcher, **loopback)) == set()
    run(tmp_path, *launcher, "real-{rank}.json", **loopback)
    rows = recorded(tmp_path / "trace").run.source.splits["train"]["input_ids"].to_pylist()
    for device in range(2):
        batches = json.loads((tmp_path / f"real-{device}.json").read_text())
        assert len(batches) == 4
        for step, batch in enumerate(batches, 1):
            real = [ids[: sum(mask)] for ids, mask in zip(batch["input_ids"], batch["attention_mask"], strict=True)]
            assert [rows[index] for index in rows_at_step(tmp_path / "trace", step).batches[device].indices] == real


GENERATES = """
import sys, datasets, training_scripts, trl
settings = trl.GRPOConfig("run", use_vllm=True, vllm_mode="colocate", per_device_train_batch_size=4, num_generations=2)
prompts = datasets.Dataset.from_dict({"prompt": training_scripts.QUESTIONS})
trl.GRPOTrainer(sys.argv[1], lambda **_: open("rewarded", "w"), settings, prompts).train()
"""


def test_a_trainer_that_generates_with_vllm_shows_its_prompts(checkpoint, tmp_path):
    done = trace_script(tmp_path, GENERATES, checkpoint, PYTHONPATH=IMPORTS)
    assert codes(done) == set()
    assert json.loads(done.stdout)["covers"] == "all 7 batches of train (28 draws from 14 rows)"
    assert "use_vllm" in {each["setting"] for each in manifest(tmp_path)["set_aside"]}
    assert not (tmp_path / "rewarded").exists()


ACCELERATED = """
import json, sys, accelerate, torch, training_scripts, transformers
from torch.utils.data import DataLoader

def evaluate(model, loader):
    for batch in loader:
        with torch.no_grad():
            model(**batch)

def main(folder, precision):
    accelerator = accelerate.Accelerator(mixed_precision=precision, gradient_accumulation_steps=2)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    torch.manual_seed(3)
    rows = [tokenizer(answer + tokenizer.eos_token) for answer in training_scripts.ANSWERS]
    collator = transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False)
    train_loader = DataLoader(rows[:11], batch_size=4, shuffle=True, collate_fn=collator)
    eval_loader = DataLoader(rows[11:], batch_size=4, collate_fn=collator)
    model, train_loader, eval_loader = accelerator.prepare(model, train_loader, eval_loader)
    evaluate(model, eval_loader)
    batches = [{name: value.tolist() for name, value in batch.items()} for batch in train_loader]
    json.dump(batches, open("real.json", "w"))

main(*sys.argv[1:])
"""


def test_a_loop_under_accelerate_that_evaluates_first(checkpoint, tmp_path):
    (tmp_path / "train.py").write_text(ACCELERATED)
    done = trace(tmp_path, NEW / "accelerate", "launch", "train.py", checkpoint, "fp16", PYTHONPATH=IMPORTS)
    assert codes(done) == set()
    assert [split["name"] for split in manifest(tmp_path)["splits"]] == ["train", "eval_loader"]
    assert manifest(tmp_path)["accumulation"] == 2
    run(tmp_path, sys.executable, "train.py", checkpoint, "no", PYTHONPATH=IMPORTS)
    assert_first_epoch_equals(tmp_path / "trace", real_batches(tmp_path))


LOOKS_AT_ITS_WEIGHTS = """
import sys, torch, transformers
model = transformers.AutoModelForCausalLM.from_pretrained(sys.argv[1])
model.model.layers[1].requires_grad_(False)
for batch in torch.utils.data.DataLoader([{"input_ids": torch.tensor([5, 6])}]):
    pass
"""


def test_a_script_that_needs_the_real_model_is_told_of_weights(checkpoint, tmp_path):
    done = trace_script(tmp_path, LOOKS_AT_ITS_WEIGHTS, checkpoint)
    assert done.returncode == 2 and "IndexError" in done.stderr and "add --weights" in done.stderr
    codes(trace_script(tmp_path, LOOKS_AT_ITS_WEIGHTS, checkpoint, options=("--json", "--weights")))
    assert manifest(tmp_path)["model"]["is_shrunken"] is False


LARGE = f"""
import sys, torch, transformers
transformers.AutoConfig.for_model(sys.argv[1]).save_pretrained("large")
tokenizer = transformers.AutoTokenizer.from_pretrained({CHAT!r})
quantized = transformers.BitsAndBytesConfig(load_in_4bit=True)
model = transformers.AutoModelForCausalLM.from_pretrained("large", quantization_config=quantized, device_map={{"": 0}})
settings = transformers.TrainingArguments("run", fp16=True, deepspeed="zero3.json", optim="paged_adamw_8bit")
rows = [{{"input_ids": [5, 6, 7 + row, 2], "labels": [5, 6, 7 + row, 2]}} for row in range(9)]
transformers.Trainer(model, settings, transformers.DataCollatorForSeq2Seq(tokenizer), rows).train()
"""


@pytest.mark.parametrize("model_type", ["llama", "deepseek_v3"])
def test_a_model_of_billions_needs_neither_weights_nor_a_gpu(model_type, tmp_path):
    assert codes(trace_script(tmp_path, LARGE, model_type)) == set()
    assert json.loads((tmp_path / "trace/tokenizer/config.json").read_text())["hidden_size"] >= 4096

"""`wall-e trace` as a command: what it runs, what it stops, and what it leaves."""

import json
import signal
import subprocess
import sys
import time

import psutil
import pytest
from helpers import COMMAND
from tracing import codes, recorded, trace, trace_script

from wall_e_core import WallEError
from wall_e_core.trace import launch

SECRET = "hf_Zx81Qw93Lk27"
LOOP = """
import io, os, sys, torch
from torch.utils.data import DataLoader

assert "TRANSFORMERS_VERBOSITY" not in os.environ
torch.manual_seed(3)

def collate(rows):
    if any(label == 7 for _, label in rows):
        raise ValueError(f"refused with {os.environ['MY_TOKEN']} and {sys.argv[-1]}")
    return torch.utils.data.default_collate(rows)

rows = [(torch.full((3, 8, 8), float(row)), row) for row in range(10)]
generator = torch.Generator().manual_seed(1)
loader = DataLoader(rows[:8], batch_size=2, shuffle=True, generator=generator, collate_fn=collate)
val_loader = DataLoader(rows[8:], batch_size=2)
assert torch.cuda.get_device_capability()[0] >= 8
torch.distributed.init_process_group("nccl", f"file://{os.environ['STORE']}", rank=0, world_size=1)
model = torch.nn.Linear(8, 2).to(torch.cuda.current_device())
model = torch.nn.parallel.DistributedDataParallel(model, device_ids=[0])
print(next(iter(DataLoader(rows)))[1].pin_memory().to("cuda"))
weights = torch.tensor([1.0, 2.0], device="cuda") * torch.ones(2, device=torch.device("cuda", 0))
saved = io.BytesIO()
torch.save(torch.ones_like(weights, device=0), saved)
assert torch.load(io.BytesIO(saved.getvalue()), map_location="cuda:0").tolist() == [1, 1]
with torch.device("cuda"):
    torch.nn.Linear(2, 2, device="cuda")(torch.zeros(2, pin_memory=True))
assert torch.cuda.get_device_properties(0).total_memory > torch.cuda.max_memory_reserved()

def run_epoch(batches, training):
    for pictures, labels in batches:
        if training:
            open("trained", "w")

run_epoch(val_loader, training=False)
run_epoch(loader, training=True)
"""
WAITS = """
import pathlib, subprocess, sys, time
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"], start_new_session=True)
pathlib.Path("partial").write_text(str(child.pid))
pathlib.Path("partial").rename("child")
time.sleep(300)
"""


def test_a_plain_loop_for_a_gpu_behind_a_shell(tmp_path, tmp_path_factory, monkeypatch):
    import torch

    monkeypatch.delenv("TRANSFORMERS_VERBOSITY", raising=False)
    (tmp_path / "train.py").write_text(LOOP)
    line = f'"{sys.executable}" train.py "$@"; touch next-command'
    variables = {"MY_TOKEN": SECRET, "STORE": str(tmp_path_factory.mktemp("group") / "store")}
    variables["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    done = trace(tmp_path, "sh", "-c", line, "sh", "--api-key", "sk-4471abcd", **variables)
    assert (done.returncode, codes(done)) == (1, {"forward-mismatch"})
    result = json.loads(done.stdout)
    assert set(result) == {"source", "covers", "findings", "passed", "skipped", "trace"}
    assert result["findings"][0]["rows"] == [7]
    assert "ValueError: refused with *** and ***" in result["findings"][0]["summary"]
    assert result["covers"] == "all 4 batches of train (8 rows) and the only batch of val_loader (2 rows)"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["trace", "train.py"]
    assert {path.suffix for path in (tmp_path / "trace").iterdir()} == {".arrow", ".json"}
    assert "sk-4471" not in (tmp_path / "trace/trace.json").read_text()
    real = torch.utils.data.DataLoader(range(8), batch_size=2, shuffle=True, generator=torch.Generator().manual_seed(1))
    batches = recorded(tmp_path / "trace")
    assert [batches.batch(index).indices for index in range(4)] == [batch.tolist() for batch in real]


PRINTED = """
import torch
rows = [{"input_ids": torch.tensor([5, 6, last, 2]), "labels": torch.tensor([-100, -100, last, 2])} for last in (7, 8)]
for batch in torch.utils.data.DataLoader(rows, batch_size=2):
    pass
"""


def test_the_report_shows_a_row_with_its_trained_tokens(tmp_path):
    done = trace_script(tmp_path, PRINTED, options=())
    assert done.returncode == 0, done.stderr
    assert "5 6 ⟦7 2 ⟧" in done.stdout and "the only batch of train (2 rows)" in done.stdout


def recording(folder, script, *options):
    (folder / "train.py").write_text(script)
    with launch.recording([sys.executable, *options, "train.py"], environment={}):
        pass


def test_a_command_that_fails_shows_its_own_last_output_and_keeps_the_earlier_trace(tmp_path):
    (tmp_path / "trace").mkdir()
    for name in ("trace.json", "rows-0.arrow"):
        (tmp_path / "trace" / name).write_text("earlier")
    done = trace_script(tmp_path, "for line in range(99): print('line', line)\nopen('missing.csv')")
    assert done.returncode == 2
    assert "line 98" in done.stderr and "line 3\n" not in done.stderr and "missing.csv" in done.stderr
    assert "failed with status 1" in json.loads(done.stdout)["error"]
    assert (tmp_path / "trace/trace.json").read_text() == "earlier"


def test_a_command_that_never_trains(tmp_path):
    with pytest.raises(WallEError, match=r"(?s)ended without training.*all done"):
        recording(tmp_path, "print('all done')")


def test_a_command_that_does_not_exist():
    with pytest.raises(WallEError, match="could not be started"), launch.recording(["no-such-thing"], environment={}):
        pass


def test_a_python_that_the_recorder_cannot_reach_is_stopped(tmp_path):
    script = "import time\nwhile time.process_time() < 20: pass\nopen('trained', 'w')"
    with pytest.raises(WallEError, match="cannot reach"):
        recording(tmp_path, script, "-I")
    assert not (tmp_path / "trained").exists()


def test_a_forked_worker_is_not_taken_for_one_out_of_reach(tmp_path, monkeypatch):
    monkeypatch.setattr(launch, "STARTUP_CPU_SECONDS", 0.5)
    script = "import os, time\nif os.fork():\n    os.wait()\n    print('mapped')\nelse:\n"
    script += "    while time.process_time() < 1: sum(range(10_000))"
    with pytest.raises(WallEError, match=r"(?s)ended without training.*mapped"):
        recording(tmp_path, script)


def test_no_step_is_taken_even_without_a_loader(tmp_path):
    script = "import torch\ntorch.optim.SGD([torch.zeros(1, requires_grad=True)]).step()\nopen('trained', 'w')"
    with pytest.raises(WallEError, match="without a Trainer or a DataLoader"):
        recording(tmp_path, script)
    assert not (tmp_path / "trained").exists()


def test_the_environments_own_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('their own')")
    recorder = launch.recording([sys.executable, "-c", ""], environment={"PYTHONPATH": str(tmp_path)})
    with pytest.raises(WallEError, match="their own"), recorder:
        pass


def test_nothing_is_pushed(tmp_path):
    script = "from huggingface_hub import create_repo, upload_file\nrepo = create_repo('me/model').repo_id\n"
    script += "upload_file(path_or_fileobj=b'x', path_in_repo='x', repo_id=repo)\nprint('went on with', repo)"
    (tmp_path / "train.py").write_text(script)
    # Offline, the client raises at any request.
    recorder = launch.recording([sys.executable, "train.py"], environment={"HF_HUB_OFFLINE": "1"})
    with pytest.raises(WallEError, match=r"(?s)ended without training.*went on with me/model"), recorder:
        pass


def test_a_folder_that_is_no_trace_is_left_alone_and_nothing_runs(tmp_path):
    (tmp_path / "trace").mkdir()
    (tmp_path / "trace/trace.json").write_text('{"traceEvents": []}')
    done = trace_script(tmp_path, "open('ran', 'w')")
    assert done.returncode == 2 and "is not a trace" in done.stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_the_command_and_its_children(tmp_path, sent):
    (tmp_path / "train.py").write_text(WAITS)
    with subprocess.Popen([COMMAND, "trace", "--", sys.executable, "train.py"], cwd=tmp_path) as tracing:
        while not (tmp_path / "child").exists():
            assert tracing.poll() is None
            time.sleep(0.1)
        child = psutil.Process(int((tmp_path / "child").read_text()))
        started = [child, child.parent()]
        tracing.send_signal(sent)
        assert tracing.wait(60) == 130
    _, alive = psutil.wait_procs(started, timeout=2)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []

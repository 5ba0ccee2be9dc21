"""A traced script that starts a real tracker reaches neither its server nor its folder of logs."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from helpers import REPOSITORY
from tracing import codes, trace

PYTHON = REPOSITORY / ".venv/compat/trackers/bin/python"
TRAINS = """
import torch
for batch in torch.utils.data.DataLoader(range(4), batch_size=2):
    pass
"""
SCRIPTS = {
    "wandb": """
import wandb
wandb.login(key="k" * 40, host=URL, verify=True)
run = wandb.init(project="lamps", mode="online", config={"rate": 2})
assert wandb.config.rate == 2
run.log({"loss": 1})
""",
    "swanlab": """
import swanlab
swanlab.login(api_key="k" * 21, host=URL)
swanlab.init(project="lamps", mode="online")
swanlab.log({"loss": 1})
""",
    "comet": """
import comet_ml
comet_ml.login(api_key="k" * 25)
comet_ml.start(api_key="k" * 25, project_name="lamps", online=True).log_metric("loss", 1)
comet_ml.Experiment(api_key="k" * 25, project_name="lamps").log_metric("loss", 1)
""",
    "trackio": """
import trackio
trackio.init(project="lamps", space_id="acme/lamps", webhook_url=URL)
trackio.log({"loss": 1})
""",
    "mlflow": """
os.environ["MLFLOW_TRACKING_URI"] = URL
import mlflow
mlflow.set_tracking_uri(URL)
mlflow.set_experiment("lamps")
mlflow.start_run()
mlflow.log_metric("loss", 1)
mlflow.MlflowClient(URL).create_experiment("ropes")
""",
    "tensorboard": """
import tensorboardX, torch.utils.tensorboard
for library in (tensorboardX, torch.utils.tensorboard):
    library.SummaryWriter().add_scalars("loss", {"train": 1})
    library.SummaryWriter("logs").add_hparams({"rate": 2}, {"loss": 1})
""",
}


@pytest.fixture
def server():
    class Refusing(BaseHTTPRequestHandler):
        def send_error(self, *_):
            listening.requests.append(self.requestline)
            super().send_error(403)

    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as listening:
        listening.requests = []
        threading.Thread(target=listening.serve_forever, daemon=True).start()
        yield listening
        listening.shutdown()


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_tracker_that_the_script_starts_stays_silent(name, server, tmp_path, tmp_path_factory):
    url = f"http://127.0.0.1:{server.server_port}"
    (tmp_path / "train.py").write_text(f"import os\nURL = {url!r}\n{SCRIPTS[name]}{TRAINS}")
    # As the proxy too, the server gets whatever is sent to any other host.
    addresses = ["WANDB_BASE_URL", "SWANLAB_API_HOST", "COMET_URL_OVERRIDE", "HF_ENDPOINT", "http_proxy", "https_proxy"]
    variables = dict.fromkeys([*addresses, "HTTP_PROXY", "HTTPS_PROXY"], url) | {"no_proxy": "", "NO_PROXY": ""}
    done = trace(tmp_path, PYTHON, "train.py", HOME=str(tmp_path_factory.mktemp("home")), **variables)
    assert codes(done) == set()
    assert server.requests == []
    assert sorted(path.name for path in tmp_path.iterdir()) == ["trace", "train.py"]
    assert json.loads((tmp_path / "trace/trace.json").read_text())["set_aside"]

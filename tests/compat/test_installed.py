"""Installed from a git URL, which builds the wheel, Wall-E works from another folder."""

import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import datasets
from driver import Tab, browsing, serving
from helpers import REPOSITORY

LOOP = """
from torch.utils.data import DataLoader

for batch in DataLoader(range(6), batch_size=2):
    pass
"""


def test_the_wheel_runs_the_app_the_main_job_and_a_trace(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)

    def run(*command, folder=tmp_path):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    clone, environment, elsewhere = tmp_path / "clone", tmp_path / "environment", tmp_path / "elsewhere"
    shutil.copytree(
        REPOSITORY, clone, ignore=shutil.ignore_patterns(".git", ".venv", ".*_cache", "__pycache__", "exports")
    )
    for arguments in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "."],
    ):
        run("git", *arguments, folder=clone)
    venv.create(environment)
    python = environment / Path(sys.executable).parent.name / Path(sys.executable).name
    # The dependencies are borrowed. A folder added this way does not pass on its link to the checkout.
    packages = Path(run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip())
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    run(
        python,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--ignore-installed",
        f"git+{clone.as_uri()}",
    )
    shutil.rmtree(clone, ignore_errors=True)
    assert run(python, "-c", "import wall_e_core; print(wall_e_core.__file__)").startswith(str(packages))

    elsewhere.mkdir()
    command = shutil.which("wall-e", path=python.parent)
    assert "12 rows" in run(command, "inspect", "sample:trace", folder=elsewhere)
    (elsewhere / "loop.py").write_text(LOOP)
    assert "all 3 batches" in run(command, "trace", "--", python, "loop.py", folder=elsewhere)

    with serving(elsewhere, "sample:translation", command=command) as url, browsing() as browser:
        tab = Tab(browser.new_page(), url).open("tokenize").shows("bakery")
        tab.go("Export").downloaded()
        colour = tab.main.get_by_test_id("stBaseButton-primary").evaluate("e => getComputedStyle(e).backgroundColor")
        assert int(colour.strip("rgb()").split(",")[0]) < 60, "the theme is missing"
    assert not tab.foreign_requests
    assert "labels" in datasets.load_from_disk(elsewhere / "exports/translation/dataset").column_names

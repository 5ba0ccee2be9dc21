"""Installed from a git URL, which builds the wheel, Wall-E works from another folder."""

import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import datasets
from driver import serving
from helpers import REPOSITORY


def test_the_wheel_runs_the_app_and_the_main_job(tmp_path, new_tab, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)

    def run(*command, folder=tmp_path):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    clone, environment, elsewhere = tmp_path / "clone", tmp_path / "environment", tmp_path / "elsewhere"
    shutil.copytree(
        REPOSITORY, clone, ignore=shutil.ignore_patterns(".git", ".venv", ".*_cache", "__pycache__", "exports")
    )
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "."],
    ):
        run("git", *command, folder=clone)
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
    with serving(elsewhere, "sample:translation", command=shutil.which("wall-e", path=python.parent)) as url:
        tab = new_tab(url).open("tokenize").shows("bakery")
        tab.go("Export").downloaded()
        colour = tab.main.get_by_test_id("stBaseButton-primary").evaluate("e => getComputedStyle(e).backgroundColor")
        assert int(colour.strip("rgb()").split(",")[0]) < 60, "the theme is missing"
    assert "labels" in datasets.load_from_disk(elsewhere / "exports/translation/dataset").column_names

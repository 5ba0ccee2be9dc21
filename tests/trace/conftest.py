import pytest
import training_scripts


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "tiny-chat"
    training_scripts.checkpoint(folder)
    return folder


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    """A Trainer makes its output folder where it runs."""
    monkeypatch.chdir(tmp_path)

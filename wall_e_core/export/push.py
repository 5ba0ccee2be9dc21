"""Uploading an export folder to the Hub."""

import warnings
from pathlib import Path

from wall_e_core.config.load_config import from_yaml, map_paths, to_yaml
from wall_e_core.errors import WallEError, WallEWarning

CARD = "dataset_card.json"


def push_folder(
    folder: Path, repo_id: str, *, private: bool = True, allow_public: bool = False, token: str | None = None
) -> str:
    """Upload a Parquet export in one commit, replacing an earlier one. Returns the dataset's URL."""
    import huggingface_hub as hf

    from wall_e_core.sources.hub import client

    files = _export_files(folder)
    token = (token or "").strip() or hf.get_token()
    if not token:
        raise WallEError("A push needs a Hub token with write access.", client.LOG_IN)
    api = hf.HfApi(token=token)
    try:
        # A bare name would be answered with someone else's dataset, so only create_repo can resolve it.
        repo = client.info(repo_id, token=token)
        exists = "/" in repo_id
    except client.NotOnHub:
        exists = False
    with client.explained(repo_id):
        if not exists:
            created = api.create_repo(repo_id, repo_type="dataset", private=private, exist_ok=True)
            repo = client.info(created.repo_id, token=token)
        _check_visibility(repo["id"], bool(repo.get("private")), private, allow_public)

        there = client.listing(repo["id"], repo["sha"], token=token) if repo.get("sha") else {}
        stale = [name for name in there if name not in files and _is_ours(name, was_export=CARD in there)]
        operations: list[hf.CommitOperation] = [hf.CommitOperationDelete(name, is_folder=False) for name in stale]
        operations += [hf.CommitOperationAdd(name, _shareable(name, path)) for name, path in files.items()]
        try:
            api.create_commit(
                repo["id"],
                operations,
                repo_type="dataset",
                commit_message="Upload with Wall-E",
                parent_commit=repo.get("sha"),
            )
        except (ValueError, RuntimeError) as error:
            # The client wraps a failed file upload, and a card that the Hub rejects.
            reason = " ".join(str(error).split())[:300]
            raise WallEError(f"The push to {repo['id']} failed: {reason}", "Nothing was committed.") from None
    return f"{api.endpoint}/datasets/{repo['id']}"


def _export_files(folder: Path) -> dict[str, Path]:
    """The folder's files by their path in the repository, without hidden ones such as .git or .env."""
    found = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}
    files = {name: path for name, path in found.items() if not any(part[0] == "." for part in name.split("/"))}
    if CARD not in files or not any(name.startswith("dataset/") and name.endswith(".parquet") for name in files):
        raise WallEError(f"{folder} is not a Parquet export.", "Export it with the format parquet first.")
    return files


def _shareable(name: str, path: Path) -> Path | bytes:
    """The recipe names its source by the way there, which spells out the user's folders. Only the last part goes."""
    if name != "recipe.yaml":
        return path
    recipe = from_yaml(path.read_bytes(), name)
    return to_yaml(map_paths(recipe, lambda way: f"./{Path(way).name}" if way.startswith("../") else way)).encode()


def _is_ours(name: str, was_export: bool) -> bool:
    """Whether a file in the repository would describe, or be loaded with, data that is being replaced."""
    if name.startswith("dataset/"):
        return not name.endswith("/")
    return was_export and "/" not in name and (name.endswith("_case.txt") or name == "recipe.yaml")


def _check_visibility(repo_id: str, is_private: bool, private: bool, allow_public: bool) -> None:
    # The Hub applies `private` only when it creates a repository.
    if not is_private and private and not allow_public:
        raise WallEError(
            f"{repo_id} already exists and is public, so the push would publish your data. Nothing was uploaded.",
            "Choose another name, make it private on the Hub, or allow a public push (allow_public=True).",
        )
    if is_private and not private:
        warnings.warn(f"{repo_id} stays private: change that in its settings on the Hub.", WallEWarning, stacklevel=3)

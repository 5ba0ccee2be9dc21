"""Keeping a traced script from saving models, reporting through Trainer and pushing to the Hub."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from wall_e_core.recorder.patching import wrap
from wall_e_core.recorder.session import Session

SKIPPED = "The trace skipped it."
HUB_WRITES = ("create_commit", "create_branch", "create_tag", "upload_file", "upload_folder", "upload_large_folder")
# By module and class. Above all, a stand-in must never be saved over a real model.
SKIPPED_METHODS = {
    ("transformers.modeling_utils", "PreTrainedModel"): ("save_pretrained", "push_to_hub"),
    ("transformers.utils.hub", "PushToHubMixin"): ("push_to_hub",),
    ("transformers.trainer", "Trainer"): ("save_model", "save_state", "save_metrics", "push_to_hub"),
    ("peft.peft_model", "PeftModel"): ("save_pretrained",),
    ("accelerate.accelerator", "Accelerator"): ("init_trackers", "save_state", "save_model"),
    ("datasets.arrow_dataset", "Dataset"): ("push_to_hub",),
    ("datasets.dataset_dict", "DatasetDict"): ("push_to_hub",),
    ("datasets.iterable_dataset", "IterableDataset"): ("push_to_hub",),
    ("huggingface_hub.hf_api", "HfApi"): HUB_WRITES,
}


def _skip_methods(class_name: str, names: tuple[str, ...], session: Session, module: Any) -> None:
    owner = getattr(module, class_name)
    for name in names:
        if hasattr(owner, name):
            wrap(owner, name, partial(_skipped, session, f"{class_name}.{name}()"))


def _skipped(session: Session, call: str, *_: Any, **__: Any) -> None:
    session.set_aside(call, "called", SKIPPED)


def _patch_hub(session: Session, module: Any) -> None:
    def create_repo(_: Any, api: Any, repo_id: str, **__: Any) -> Any:
        _skipped(session, "HfApi.create_repo()")
        return module.RepoUrl(repo_id if "/" in repo_id else f"user/{repo_id}")

    wrap(module.HfApi, "create_repo", create_repo)
    # The module's functions are methods that were bound before the class changed.
    for name in ("create_repo", *HUB_WRITES):
        if hasattr(module, name):
            setattr(module, name, getattr(module.api, name))


def _patch_training_arguments(session: Session, module: Any) -> None:
    def finish(original: Callable[[Any], None], arguments: Any) -> None:
        if arguments.push_to_hub:
            session.set_aside("push_to_hub", True, SKIPPED)
        if arguments.report_to not in (None, [], "none", ["none"]):
            session.set_aside("report_to", arguments.report_to, SKIPPED)
        arguments.push_to_hub, arguments.report_to = False, []
        original(arguments)
        folder = Path(arguments.output_dir).absolute()
        session.new_folders += [path for path in (folder, *folder.parents) if not path.exists()]

    wrap(module.TrainingArguments, "__post_init__", finish)


PATCHES: list[tuple[str, Callable[[Session, Any], None]]] = [
    *((module, partial(_skip_methods, class_name, names)) for (module, class_name), names in SKIPPED_METHODS.items()),
    ("huggingface_hub.hf_api", _patch_hub),
    ("transformers.training_args", _patch_training_arguments),
]

"""Finding a tokenizer: on the Hub, in a folder, or by training a small one."""

import functools
import json
import threading
from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path
from typing import Any

from wall_e_core.config.names import HUB_ID
from wall_e_core.errors import HubUnreachable, WallEError, first_line
from wall_e_core.storage.paths import confined
from wall_e_core.tokens.tokenizer import Tokenizer

TRAINED = "trained-on-data"
TRAINED_VOCABULARY = 4000
TRAINED_TEMPLATE = (
    "{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}</s>{{ '\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant{{ '\\n' }}{% endif %}"
)
WAIT_SECONDS = 6
# To a stranger, the Hub does not tell a missing repository from a private one.
MISSING = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)
_IMPORTING = threading.Lock()


class NoSuchTokenizer(WallEError):
    """The Hub, or its mirror, does not offer this name."""


def load(name: str, revision: str | None = None, *, only_local: bool = False) -> Tokenizer:
    """A tokenizer from a folder or the Hub. Code in its repository never runs."""
    path = confined(name)
    if path.exists():
        return _from_folder(path, _stamps(path))
    if not HUB_ID.fullmatch(name):
        raise WallEError(f"There is no tokenizer folder {name}.", "Check the path, or give a Hub id.")
    return _from_hub(name, revision, only_local=only_local)


def _stamps(path: Path) -> tuple[tuple[str, int, int], ...]:
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return tuple((file.name, file.stat().st_ctime_ns, file.stat().st_size) for file in files if file.is_file())


@functools.lru_cache(maxsize=8)
def _from_folder(path: Path, stamps: object) -> Tokenizer:
    """`stamps` is only for the cache's key, so that an edited tokenizer is loaded anew."""
    if path.is_file() and path.name != "tokenizer.json":
        raise WallEError(f"{path.name} is not a tokenizer.", "Give the folder that holds tokenizer.json.")
    folder = str(path if path.is_dir() else path.parent)
    return Tokenizer(_open(folder, local_files_only=True), folder, only_local=True)


@functools.lru_cache(maxsize=8)
def _from_hub(name: str, revision: str | None, *, only_local: bool) -> Tokenizer:
    offline = only_local or not _reachable(name, revision)
    if offline and not _downloaded_commit(name, revision):
        why = "Requests are switched off" if only_local else "The Hugging Face Hub cannot be reached"
        raise HubUnreachable(
            f"{why}, and the tokenizer {name} has not been downloaded.",
            f"Give a local folder, or use the tokenizer {TRAINED}: a small one trained on the loaded text.",
        )
    hf = _open(name, revision=revision, local_files_only=offline)
    return Tokenizer(hf, name, revision=_downloaded_commit(name, revision) or revision, only_local=offline)


def _downloaded_commit(name: str, revision: str | None) -> str | None:
    """The commit that the Hub's cache holds for this revision, if any."""
    from huggingface_hub import try_to_load_from_cache

    # Some models have no tokenizer_config.json.
    for file_name in ("tokenizer_config.json", "config.json"):
        file = try_to_load_from_cache(name, file_name, revision=revision)
        if isinstance(file, str):
            return Path(file).parent.name
    return None


def _reachable(name: str, revision: str | None) -> bool:
    """Ask once, briefly: `transformers` retries for minutes and then blames a local path."""
    from huggingface_hub import constants, get_session, get_token, hf_hub_url

    if constants.is_offline_mode():
        return False
    try:
        url = hf_hub_url(name, "tokenizer_config.json", revision=revision)
    except ValueError as error:
        raise WallEError(f"{name} is not a Hub id: {first_line(error)}", "Check the spelling.") from None
    headers = {}
    if token := get_token():
        headers["Authorization"] = f"Bearer {token}"
    try:
        answer = get_session().head(url, headers=headers, timeout=WAIT_SECONDS, follow_redirects=False)
    except Exception:
        return False
    code = answer.headers.get("X-Error-Code")
    if code == "GatedRepo":
        raise WallEError(f"{name} is gated.", "Accept its terms on the Hub, then log in with `hf auth login`.")
    if code == "RevisionNotFound":
        raise WallEError(f"{name} has no revision {revision}.", "Check it, or leave it out.")
    if answer.status_code in MISSING and code != "EntryNotFound":
        raise NoSuchTokenizer(
            f"There is no tokenizer {name}, on the Hub or as a folder.",
            "Check the spelling, such as google-bert/bert-base-uncased; for a private one, run `hf auth login`.",
        )
    # From here up, the Hub is busy or down.
    return answer.status_code < HTTPStatus.TOO_MANY_REQUESTS


def _transformers() -> Any:
    """Its lazy import is not safe in two threads at once, and the app starts a new one at every click."""
    with _IMPORTING:
        import transformers

        _ = transformers.AutoTokenizer
    return transformers


def _open(name: str, **options: Any) -> Any:
    transformers = _transformers()
    advice = "Choose one with a tokenizer.json; code from a repository is never run."
    try:
        hf = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False, **options)
    except Exception as error:
        raise WallEError(f"The tokenizer {name} could not be loaded: {first_line(error)}", advice) from error
    # Given only a model's config, transformers builds an empty tokenizer without complaint.
    if len(hf) <= len(hf.all_special_ids) + 1:
        raise WallEError(f"{name} has no vocabulary.", advice)
    return hf


@functools.lru_cache(maxsize=4)
def train(texts: Sequence[str]) -> Tokenizer:
    """A small byte-level BPE. The same texts give the same tokenizer, and no character is unknown to it.

    >>> tokenizer = train(("the cat", "the cat sat"))
    >>> [(ids, _)] = tokenizer.encode_with_offsets(["the cat 猫"])
    >>> tokenizer.readable(ids)
    ['the', ' cat', ' ', '猫', '', '']
    >>> tokenizer.frame(texts=2).specials
    ((1,), (2,), (2,))
    """
    import tokenizers

    specials = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>", "mask_token": "<mask>"}
    backend = tokenizers.Tokenizer(tokenizers.models.BPE())
    backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=TRAINED_VOCABULARY,
        min_frequency=2,
        special_tokens=list(specials.values()),
        initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    backend.train_from_iterator(texts, trainer)
    framing = [(token, backend.token_to_id(token)) for token in ("<s>", "</s>")]
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        single="<s> $A </s>", pair="<s> $A </s> $B </s>", special_tokens=framing
    )
    hf = _transformers().PreTrainedTokenizerFast(tokenizer_object=backend, chat_template=TRAINED_TEMPLATE, **specials)
    hf.model_input_names = ["input_ids", "attention_mask"]
    return Tokenizer(hf, TRAINED, only_local=True)


def save_portably(tokenizer: Tokenizer, folder: Path) -> None:
    """Save a tokenizer so that transformers 4.57 loads it too."""
    tokenizer.hf.save_pretrained(folder)
    file = folder / "tokenizer_config.json"
    config = json.loads(file.read_bytes())
    # Release 5 reads the older spelling of both.
    if config.get("tokenizer_class") == "TokenizersBackend":
        config["tokenizer_class"] = "PreTrainedTokenizerFast"
    if isinstance(config.get("extra_special_tokens"), list):
        config["additional_special_tokens"] = config.pop("extra_special_tokens")
    file.write_text(json.dumps(config, ensure_ascii=False, indent=2) + "\n", encoding="utf-8")


def model_config(tokenizer: Tokenizer) -> Any:
    """The checkpoint's model config; None if the tokenizer comes without a model."""
    return None if tokenizer.name == TRAINED else _model_config(tokenizer)


@functools.lru_cache(maxsize=8)
def _model_config(tokenizer: Tokenizer) -> Any:
    from transformers import AutoConfig

    try:
        return AutoConfig.from_pretrained(
            tokenizer.name, revision=tokenizer.revision, trust_remote_code=False, local_files_only=tokenizer.only_local
        )
    except (OSError, ValueError, KeyError):
        return None

"""Finding a tokenizer: on the Hub, in a folder, or by training a small one."""

import functools
import json
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from wall_e_core.config.names import HUB_ID
from wall_e_core.errors import HubUnreachable, WallEError, first_line
from wall_e_core.storage.paths import FileVersion, confined, file_version
from wall_e_core.tokens import kept
from wall_e_core.tokens.tokenizer import TRAINED, Tokenizer, import_transformers

# A repository that `AutoTokenizer` can load has at least one of these.
DESCRIBING_FILES = ("tokenizer_config.json", "config.json", "tokenizer.json")
MORE_TEMPLATES = "additional_chat_templates"
TRAINED_VOCABULARY = 4000
TRAINED_TEMPLATE = (
    "{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}</s>{{ '\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant{{ '\\n' }}{% endif %}"
)
WAIT_SECONDS = 6


class NoSuchTokenizer(WallEError):
    """The Hub, or its mirror, does not offer this name."""


class TokenizerUnreachable(HubUnreachable):
    """The tokenizer is neither here nor to be had now. One trained on the data can stand in."""


def load(name: str, revision: str | None = None, *, only_local: bool = False) -> Tokenizer:
    """A tokenizer from a folder or the Hub. Code in its repository never runs."""
    path = confined(name)
    if path.exists():
        return _from_folder(path, _stamps(path))
    if not HUB_ID.fullmatch(name):
        raise WallEError(f"There is no tokenizer folder {name}.", "Check the path, or give a Hub id.")
    return _from_hub(name, revision, only_local=only_local)


def _stamps(path: Path) -> tuple[tuple[str, FileVersion], ...]:
    folder = path if path.is_dir() else path.parent
    files = sorted([*folder.iterdir(), *folder.glob(f"{MORE_TEMPLATES}/*")])
    return tuple((file.name, file_version(file)) for file in files if file.is_file())


@functools.lru_cache(maxsize=8)
def _from_folder(path: Path, stamps: object) -> Tokenizer:
    """`stamps` is in the caches' keys, so that an edited tokenizer is loaded anew."""
    if path.is_file() and path.name != "tokenizer.json":
        raise WallEError(f"{path.name} is not a tokenizer.", "Give the folder that holds tokenizer.json.")
    folder = str(path if path.is_dir() else path.parent)
    files = folder, stamps
    open_hf = partial(_open, folder, local_files_only=True)
    tokenizer: Tokenizer
    if answers := kept.recall(files):
        tokenizer = kept.KeptTokenizer(answers, open_hf, folder, None, only_local=True)
    else:
        tokenizer = Tokenizer(open_hf(), folder, only_local=True)
        kept.keep(files, tokenizer)
    tokenizer.local_files = files
    return tokenizer


def _files_in(folder: Path) -> object:
    return str(folder), _stamps(folder)


@functools.lru_cache(maxsize=8)
def _from_hub(name: str, revision: str | None, *, only_local: bool) -> Tokenizer:
    newest = HubUnreachable("Requests are switched off.") if only_local else _newest_commit(name, revision)
    downloaded = _downloaded(name, revision)
    offline = isinstance(newest, WallEError)
    if isinstance(newest, WallEError) and not downloaded:
        raise _not_downloaded(name, newest)
    # It is in the key, so that an update on the Hub is downloaded.
    commit = None if offline else newest
    if downloaded and (answers := kept.recall((_files_in(downloaded), commit))):
        open_hf = partial(_open, name, revision=downloaded.name, local_files_only=offline)
        return kept.KeptTokenizer(answers, open_hf, name, downloaded.name, only_local=offline)

    hf = _open(name, revision=revision, local_files_only=offline)
    downloaded = _downloaded(name, revision)
    tokenizer = Tokenizer(hf, name, revision=downloaded.name if downloaded else revision, only_local=offline)
    if downloaded:
        kept.keep((_files_in(downloaded), commit), tokenizer)
    return tokenizer


def _downloaded(name: str, revision: str | None) -> Path | None:
    """Its folder in the Hub client's cache, which is named after the commit."""
    from huggingface_hub import try_to_load_from_cache

    for file in DESCRIBING_FILES:
        path = try_to_load_from_cache(name, file, revision=revision)
        if isinstance(path, str):
            return Path(path).parent
    return None


def _newest_commit(name: str, revision: str | None) -> str | WallEError | None:
    """Or why the Hub won't serve the tokenizer. `transformers` would retry for minutes, then blame a path."""
    import huggingface_hub as hf

    from wall_e_core import hub_errors

    def ask_for(file: str) -> str | None:
        with hub_errors.explained(name, "tokenizer"):
            url = hf.hf_hub_url(name, file, revision=revision)
            return hf.get_hf_file_metadata(url, timeout=WAIT_SECONDS).commit_hash

    for file in DESCRIBING_FILES:
        try:
            hub_errors.check_token()
            return hub_errors.patiently(partial(ask_for, file), longest_wait=WAIT_SECONDS)
        except (hub_errors.NoEntry, hub_errors.NotOnHub, hub_errors.Forbidden):
            # A mirror answers alike for a missing file and for a model that it does not carry.
            continue
        except WallEError as error:
            return error
    return NoSuchTokenizer(
        f"There is no tokenizer {name}, on the Hub or as a folder.",
        "Check the spelling, such as google-bert/bert-base-uncased; for a private one, run `hf auth login`.",
    )


def _not_downloaded(name: str, refusal: WallEError) -> WallEError:
    if not isinstance(refusal, HubUnreachable):
        return refusal
    other_ways = f"Give a local folder, or use the tokenizer {TRAINED}: a small one trained on the loaded text."
    return TokenizerUnreachable(
        f"{refusal.problem} The tokenizer {name} has not been downloaded.", f"{other_ways} {refusal.next_step}".strip()
    )


def _open(name: str, **options: Any) -> Any:
    transformers = import_transformers()
    advice = "Choose one with a tokenizer.json; code from a repository is never run."
    try:
        hf = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False, **options)
    except Exception as error:
        from wall_e_core import hub_errors

        refusal = hub_errors.explanation(error, name, "tokenizer")
        if isinstance(refusal, HubUnreachable):
            raise _not_downloaded(name, refusal) from None
        raise refusal or WallEError(f"The tokenizer {name} could not be loaded: {first_line(error)}", advice) from None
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
    transformers = import_transformers()
    hf = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, chat_template=TRAINED_TEMPLATE, **specials)
    hf.model_input_names = ["input_ids", "attention_mask"]
    return Tokenizer(hf, TRAINED, only_local=True)


def save_portably(tokenizer: Tokenizer, folder: Path) -> None:
    """Save a tokenizer so that transformers 4.57 loads it too."""
    if tokenizer.local_files is None:
        _save(tokenizer, folder)
    else:
        saved = kept.saved_copy(tokenizer.local_files, partial(_save, tokenizer))
        shutil.copytree(saved, folder, dirs_exist_ok=True)


def _save(tokenizer: Tokenizer, folder: Path) -> None:
    tokenizer.hf.save_pretrained(folder)
    file = folder / "tokenizer_config.json"
    config = json.loads(file.read_bytes())
    # Release 5 reads the older spelling of both.
    if config.get("tokenizer_class") == "TokenizersBackend":
        config["tokenizer_class"] = "PreTrainedTokenizerFast"
    if isinstance(config.get("extra_special_tokens"), list):
        config["additional_special_tokens"] = config.pop("extra_special_tokens")
    file.write_text(json.dumps(config, ensure_ascii=False, indent=2) + "\n", encoding="utf-8")

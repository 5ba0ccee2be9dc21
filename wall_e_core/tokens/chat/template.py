"""A chat template, rendered as `transformers` renders it."""

import dataclasses
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from wall_e_core.errors import WallEError, first_line
from wall_e_core.tokens.messages import BadConversation, Tools
from wall_e_core.tokens.tokenizer import Tokenizer

Turn = dict[str, Any]
NO_TEMPLATE = "none"
QUOTED_REFUSAL = 120
# Put around what generation tags cover. Letters and digits pass through any escaping.
TAG_OPENS = "Zq7tagO"
TAG_CLOSES = "Zq7tagC"
GENERATION = re.compile(r"(\{%[-+]?\s*)generation(\s*[-+]?%\})")
END_GENERATION = re.compile(r"(\{%[-+]?\s*)endgeneration(\s*[-+]?%\})")
# These come from the row, so chat_template_kwargs cannot set them.
RESERVED_VARIABLES = ("messages", "tools", "add_generation_prompt")
# What a control token looks like where the tokenizer does not know it, as with a pasted template.
TAG_LIKE = r"<[^<>\s]{1,40}>|\[/?[A-Z_]{3,40}\]"


@dataclass(frozen=True)
class Template:
    source: str
    variables: dict[str, Any]
    special_tokens: tuple[str, ...]
    now: datetime = field(default_factory=datetime.now)
    """Held still, so that two renderings of one conversation can be compared."""

    def with_variables(self, variables: dict[str, Any]) -> "Template":
        return dataclasses.replace(self, variables=self.variables | variables)

    @cached_property
    def has_tags(self) -> bool:
        """Whether it marks the assistant's text itself, with `{% generation %}`."""
        return bool(GENERATION.search(self.source))

    @cached_property
    def control_token(self) -> re.Pattern[str]:
        """Matches a token that structures the conversation, such as a header or a stop."""
        named = [value for value in self.variables.values() if isinstance(value, str)]
        used = [token for token in self.special_tokens if token.strip() and (token in self.source or token in named)]
        longest_first = sorted(used, key=len, reverse=True)
        return re.compile("|".join([*map(re.escape, longest_first), TAG_LIKE]))

    def render(self, turns: list[Turn], tools: Tools = None, *, prompt: bool = False, tags: bool = False) -> str:
        """What `apply_chat_template` gives. With `tags`, what generation tags cover is marked."""
        values = self.context(turns, tools, prompt=prompt, tags=tags)
        compiled = self.compiled
        try:
            # A shared context spares Jinja a slow copy of its globals for each conversation.
            return "".join(compiled.root_render_func(compiled.new_context(values, shared=True)))
        except Exception as error:
            reason = first_line(error)[:QUOTED_REFUSAL]
            raise BadConversation(f"The template refused the conversation: {reason}") from None

    def context(self, turns: list[Turn], tools: Tools, *, prompt: bool, tags: bool = False) -> dict[str, Any]:
        generated: Callable[..., str] = _between_tag_marks if tags else _as_it_is
        return {
            **self._constants,
            "messages": turns,
            "tools": tools,
            "add_generation_prompt": prompt,
            "wall_e_generated": generated,
        }

    @cached_property
    def traceable_source(self) -> str:
        """The source, with generation tags as calls that we can see."""
        opened = GENERATION.sub(r"\1call wall_e_generated()\2", self.source)
        return END_GENERATION.sub(r"\1endcall\2", opened)

    @cached_property
    def compiled(self) -> Any:
        from jinja2 import TemplateSyntaxError

        # Private, but the only way to its sandbox and filters that does not copy every conversation twice.
        from transformers.utils.chat_template_utils import _compile_jinja_template

        try:
            _compile_jinja_template(self.source)
            return _compile_jinja_template(self.traceable_source)
        except TemplateSyntaxError as error:
            problem = f"The chat template is not valid Jinja, in line {error.lineno}: {first_line(error).rstrip('.')}."
            raise WallEError(problem, "Correct it.") from None

    @cached_property
    def _constants(self) -> dict[str, Any]:
        return {**self.compiled.globals, "strftime_now": self._strftime_now, "documents": None, **self.variables}

    def _strftime_now(self, pattern: str) -> str:
        return self.now.strftime(pattern)

    def __reduce__(self) -> tuple[Any, ...]:
        # A compiled template cannot be pickled, and Ray sends presets to its workers.
        return Template, (self.source, self.variables, self.special_tokens, self.now)


def _as_it_is(caller: Callable[[], str]) -> str:
    return caller()


def _between_tag_marks(caller: Callable[[], str]) -> str:
    return TAG_OPENS + caller() + TAG_CLOSES


@dataclass(frozen=True)
class Templates:
    """A tokenizer's template, and the one that it has for rows with tools, if that is another."""

    default: Template
    tool_use: Template

    @staticmethod
    def of(tokenizer: Tokenizer, supplied: str | None = None) -> "Templates | None":
        """None if there is no template, or none is wanted."""
        sources = supplied or tokenizer.traits.chat_template
        if not sources or sources == NO_TEMPLATE:
            return None
        if isinstance(sources, str):
            sources = {"default": sources}
        if "default" not in sources:
            raise WallEError(
                f"{tokenizer.name} has several chat templates ({', '.join(sources)}), and none is the default.",
                "Supply the one that you want as `preset.chat_template`.",
            )
        special_tokens = tuple(tokenizer.pieces(sorted(tokenizer.special_ids)))
        default = Template(sources["default"], dict(tokenizer.traits.special_tokens_map), special_tokens)
        return Templates(default, dataclasses.replace(default, source=sources.get("tool_use", default.source)))

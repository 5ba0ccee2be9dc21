"""The signature that a batch must fit."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Forward:
    """
    >>> def forward(self, input_ids, label=None, **rest): ...
    >>> print(Forward.of(forward, "a model").renamed("label", "labels"))
    def forward(self, input_ids, labels=None, **kwargs)
    """

    owner: str
    """Whose signature it is."""
    parameters: tuple[str, ...]
    required: tuple[str, ...] = ()
    takes_kwargs: bool = False
    also_kept: tuple[str, ...] = ("label", "label_ids")
    """Columns that Trainer keeps although forward() does not name them."""

    @staticmethod
    def of(function: Callable[..., Any], owner: str) -> "Forward":
        every = [parameter for name, parameter in inspect.signature(function).parameters.items() if name != "self"]
        named = [p for p in every if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
        return Forward(
            owner,
            parameters=tuple(p.name for p in named),
            required=tuple(p.name for p in named if p.default is p.empty),
            takes_kwargs=any(p.kind is p.VAR_KEYWORD for p in every),
        )

    def keeps(self, column: str) -> bool:
        return column in self.parameters or column in self.also_kept

    def accepts(self, key: str) -> bool:
        return key in self.parameters or self.takes_kwargs

    @property
    def label_names(self) -> list[str]:
        """What Trainer takes for the labels when it evaluates."""
        spans = ("start_positions", "end_positions") if "QuestionAnswering" in self.owner else ()
        return [name for name in self.parameters if "label" in name or name in spans]

    def renamed(self, old: str, new: str) -> "Forward":
        def swapped(names: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(new if name == old else name for name in names)

        return replace(self, parameters=swapped(self.parameters), required=swapped(self.required))

    def __str__(self) -> str:
        written = ["self"]
        for name in self.parameters:
            if name not in self.required:
                written.append(f"{name}=None")
            elif written[-1].endswith("=None") and "*" not in written:
                # Only a keyword-only parameter may be required after one with a default.
                written += ["*", name]
            else:
                written.append(name)
        if self.takes_kwargs:
            written.append("**kwargs")
        return f"def forward({', '.join(written)})"

"""Chat templates: rendering a conversation, and finding what the assistant wrote in it.

No template is known by name. Each is asked what it does, with marks around the text that goes in.
"""

from wall_e_core.tokens.chat.layout import Example
from wall_e_core.tokens.chat.marks import PartKind
from wall_e_core.tokens.chat.masker import Masker
from wall_e_core.tokens.chat.planning import Loss, Masked
from wall_e_core.tokens.chat.template import Template, Templates

__all__ = ["Example", "Loss", "Masked", "Masker", "PartKind", "Template", "Templates"]

"""CodeFilter admits context for its effect on the task, not for its resemblance to it."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from codefilter.filtering.filter import Filter
    from codefilter.repository.cursor import Cursor
    from codefilter.retrieval.chunks import Chunk

__all__ = ["Chunk", "Cursor", "Filter"]
__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    """The exports are imported on first use, so that the denoiser starts without them."""
    if name not in __all__:
        raise AttributeError(f"module 'codefilter' has no attribute {name!r}")
    return getattr(import_module("codefilter.filtering.filter"), name)

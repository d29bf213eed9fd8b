"""Shortens a tool's output for a coding agent by leaving out whole spans. The original is always saved first."""

from codefilter.denoise.api import Denoised, denoise
from codefilter.denoise.settings import Settings
from codefilter.denoise.store import recover

__all__ = ["Denoised", "Settings", "denoise", "recover"]

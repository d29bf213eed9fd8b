"""The denoiser's parameters. Each is a field here, a `--flag` and a `CODEFILTER_*` variable."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from codefilter.errors import InputError

MODEL_JUDGES = ("openai", "jev", "luna")
JUDGES = ("local", "none", *MODEL_JUDGES)
# A shorter text has no room for a marker and a notice.
MIN_MAX_CHARS = 200


class Settings(NamedTuple):
    """The denoiser's settings. Lengths are in code points, not counting colour codes."""

    judge: str = "local"
    judge_url: str = ""
    judge_model: str = ""
    judge_timeout: float = 4.0
    threshold: float = 0.7
    request_budget: int = 48_000
    task_budget: int = 12_000
    block_size: int = 1_200
    min_test_length: int = 4_000
    min_generic_length: int = 6_000
    min_saving: int = 300
    min_saving_share: float = 0.1
    slow_ms: float = 300.0
    max_bytes: int = 128 * 2**20
    max_lines: int = 10_000_000
    keep_days: float = 7.0
    keep_bytes: int = 2**30
    max_chars: int = 0
    quiet_after: float = 3.0

    @property
    def min_length(self) -> int:
        """No shorter log of any kind is cut, unless it is over `max_chars`."""
        return min(self.min_test_length, self.min_generic_length)

    @classmethod
    def from_environment(cls, overrides: Mapping[str, str] | None = None) -> "Settings":
        """The defaults, changed by `CODEFILTER_<NAME>` variables and then by `overrides`."""
        values: dict[str, Any] = {}
        for name, default in cls._field_defaults.items():
            if text := (overrides or {}).get(name) or os.environ.get(f"CODEFILTER_{name.upper()}"):
                try:
                    values[name] = type(default)(text)
                except ValueError:
                    kind = "a whole number" if isinstance(default, int) else "a number"
                    raise _invalid(name, f"must be {kind}, not {text!r}") from None
        return cls(**values).checked()

    def checked(self) -> "Settings":
        for name, value in self._asdict().items():
            if not isinstance(value, str) and not 0 <= value < float("inf"):
                raise _invalid(name, f"must be 0 or more, not {value}")
            if name in ("threshold", "min_saving_share") and value > 1:
                raise _invalid(name, f"must be from 0 to 1, not {value}")
        if 0 < self.max_chars < MIN_MAX_CHARS:
            raise _invalid("max_chars", f"must be {MIN_MAX_CHARS} or more, or 0 for no limit, not {self.max_chars}")
        if self.judge not in JUDGES:
            raise _invalid("judge", f"must be one of {', '.join(JUDGES)}")
        if self.judge in MODEL_JUDGES and not self.judge_url.startswith(("http://", "https://")):
            raise _invalid("judge_url", f"must be an http or https address for the {self.judge} judge")
        if self.judge in MODEL_JUDGES and not self.judge_model:
            raise _invalid("judge_model", f"must name a model for the {self.judge} judge")
        return self


def _invalid(name: str, problem: str) -> InputError:
    return InputError(f"--{name.replace('_', '-')} (CODEFILTER_{name.upper()}) {problem}")

"""Where a user's own state is kept, outside any workspace."""

import os
from pathlib import Path


def home() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    return Path(os.environ.get("CODEFILTER_HOME") or f"{state}/codefilter").expanduser().absolute()

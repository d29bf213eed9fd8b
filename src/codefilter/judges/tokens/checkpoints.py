"""Checkpoints that a crash cannot leave half written."""

import os
import shutil
import time
from pathlib import Path
from typing import Any

import torch
from transformers import TrainerCallback

COMPLETE_MARKER = "whole"  # It is written last, so it vouches for the rest.


def latest_checkpoint(folder: Path) -> Path | None:
    complete = [marker.parent for marker in folder.glob(f"checkpoint-*/{COMPLETE_MARKER}")]
    return max(complete, key=lambda path: int(path.name.rpartition("-")[2]), default=None)


class TimedCheckpoints(TrainerCallback):
    """By the clock, since a step takes a second on one machine and minutes on another."""

    def __init__(self, minutes: float) -> None:
        self._seconds = 60 * minutes
        self._last = time.monotonic()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        due = torch.tensor(int(time.monotonic() - self._last >= self._seconds), device=args.device)
        if torch.distributed.is_initialized():
            torch.distributed.broadcast(due, 0)  # All processes save, or none.
        control.should_save = bool(due) and state.global_step < state.max_steps

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        newest = Path(args.output_dir) / f"checkpoint-{state.global_step}"
        if torch.distributed.is_initialized():
            torch.distributed.barrier()
        if state.is_world_process_zero:
            for path in filter(Path.is_file, newest.rglob("*")):
                with path.open("rb") as file:
                    os.fsync(file.fileno())
            (newest / COMPLETE_MARKER).touch()
            for older in set(newest.parent.glob("checkpoint-*")) - {newest}:
                shutil.rmtree(older)
        self._last = time.monotonic()

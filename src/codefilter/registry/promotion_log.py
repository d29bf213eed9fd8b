"""The log of the champion's moves, which is the truth; the alias follows it.

An MLflow alias is one overwritten row, with no history and no compare-and-swap. But MLflow does number a model's
versions in one order, for all machines. So each move is a version of a second registered model, and names the move
that it follows: of two that follow the same one, only the first counts. A move is made once its entry is written.
If its author dies before the alias has followed, whoever reads the log next sets the alias.
"""

import getpass
import json
import socket
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel

from codefilter.errors import BlockedError
from codefilter.registry.client import CHAMPION, Registry
from codefilter.runtime.progress import say
from codefilter.runtime.storage import FORMAT_VERSION, check_version

Action = Literal["promote", "rollback", "outside"]  # the last is a move made in MLflow itself

MOVE_TAG, CHECK_TAG, WRITER_TAG = "move", "check.", "writer."
WRITER_GONE_SECONDS = 600


class Move(BaseModel):
    number: int = 0
    follows: int  # the number of the move before it; 0 for the first
    action: Action
    who: str
    when: str
    source: int | None
    target: int | None
    reason: str | None = None
    overridden: bool = False
    after_a_gap: bool = False  # the entry before it has been deleted
    evidence: dict[str, Any] = {}
    checks: list[dict[str, Any]] = []


def champion(registry: Registry) -> int | None:
    """The champion's version. The whole log is read only if its newest entry does not settle that."""
    query = f"name = '{registry.log_model}'"
    for entry in registry.client.search_model_versions(query, max_results=1, order_by=["version_number DESC"]):
        move = _parse(registry, int(entry.version), entry.tags)
        # An entry that follows the one just before it cannot have lost a race.
        is_settled = move.follows == move.number - 1 and not any(tag.startswith(WRITER_TAG) for tag in entry.tags)
        if is_settled and move.target == registry.alias(CHAMPION):
            return move.target
    moves = history(registry)
    return moves[-1].target if moves else None


def history(registry: Registry) -> list[Move]:
    """The moves that count, oldest first. The last one's target is the champion, and the alias is made to agree."""
    from mlflow.exceptions import MlflowException

    while True:
        moves, writers = _read(registry)
        alias, champion = registry.alias(CHAMPION), moves[-1].target if moves else None
        if alias != champion and (_read(registry), registry.alias(CHAMPION)) != ((moves, writers), alias):
            continue  # someone is moving it right now
        if alias != champion and not writers:
            outside = _move(moves, "outside", alias).model_copy(update={"who": "someone, in MLflow"})
            try:
                return [*moves, _append(registry, outside)]
            except BlockedError:
                continue
            except MlflowException:  # a reader may have no right to write
                return [*moves, outside]
        with suppress(MlflowException):
            if alias != champion:
                registry.client.set_model_version_tag(registry.log_model, str(moves[-1].number), *(own := _writer()))
                _align_alias(registry, moves[-1].number, own[0])
            for (number, tag), since in writers.items():
                if time.time() - since > WRITER_GONE_SECONDS:
                    registry.client.delete_model_version_tag(registry.log_model, str(number), tag)
        return moves


def record(registry: Registry, seen: Sequence[Move], action: Action, target: int, **details: Any) -> Move:
    """Move the champion, unless it has moved since the log was `seen`."""
    from mlflow.exceptions import MlflowException

    writer = _writer()
    move = _append(registry, _move(seen, action, target).model_copy(update=details), writer)
    try:
        _align_alias(registry, move.number, writer[0])
    except MlflowException:
        say("The move is made, but MLflow failed to set the alias. The next command that reads the registry sets it.")
    return move


def champions(moves: Sequence[Move]) -> list[int | None]:
    """The champion last, and before it those that a rollback would return to."""
    line: list[int | None] = []
    for move in moves:
        if move.action == "rollback":
            line = line[:-1]
            while line and line.pop() != move.target:
                pass
        line.append(move.target)
    return line


def _writer() -> tuple[str, str]:
    """A tag that says someone may be about to write the alias. While one stands, a difference is no person's doing."""
    return WRITER_TAG + uuid.uuid4().hex[:12], str(time.time())


def _move(seen: Sequence[Move], action: Action, target: int | None) -> Move:
    return Move(
        follows=seen[-1].number if seen else 0,
        action=action,
        who=f"{getpass.getuser()}@{socket.gethostname()}",
        when=datetime.now(UTC).isoformat(timespec="seconds"),
        source=seen[-1].target if seen else None,
        target=target,
    )


def _append(registry: Registry, move: Move, *writers: tuple[str, str]) -> Move:
    log, about = registry.log_model, registry.numbered(move.target) if move.target else registry.versions()[-1]
    registry.ensure_model(log, f"The moves of {registry.model}'s champion, one a version. Do not edit.")
    # A tag holds a few thousand characters, so each check has its own. They are written in one transaction.
    tags = {MOVE_TAG: json.dumps({"format_version": FORMAT_VERSION, **move.model_dump(exclude={"number", "checks"})})}
    tags |= {f"{CHECK_TAG}{at:02}": json.dumps(check) for at, check in enumerate(move.checks)}
    tags |= dict(writers)
    number = int(registry.client.create_model_version(log, about.source, about.run_id, tags).version)
    if number not in [own.number for own in _read(registry)[0]]:
        raise BlockedError(
            "Someone else moved the champion meanwhile, so nothing was changed. See `codefilter models`."
        )
    return move.model_copy(update={"number": number})


def _read(registry: Registry) -> tuple[list[Move], dict[tuple[int, str], float]]:
    """The moves that count; and by entry and tag, since when each writer has been at work."""
    moves: list[Move] = []
    writers: dict[tuple[int, str], float] = {}
    entries = {int(entry.version): entry.tags for entry in registry.versions(registry.log_model)}
    for number, tags in entries.items():
        move, last = _parse(registry, number, tags), moves[-1].number if moves else 0
        # An entry that someone deleted leaves a gap, which must not take the later moves along.
        if move.follows == last or (move.follows > last and move.follows not in entries):
            moves.append(move.model_copy(update={"after_a_gap": move.follows != last}))
            writers |= {(number, name): float(tags[name]) for name in tags if name.startswith(WRITER_TAG)}
    return moves, writers


def _parse(registry: Registry, number: int, tags: dict[str, str]) -> Move:
    document = json.loads(tags.get(MOVE_TAG, "{}"))
    check_version(f"Entry {number} of {registry.log_model}", document.pop("format_version", None))
    checks = [json.loads(tags[name]) for name in sorted(tags) if name.startswith(CHECK_TAG)]
    return Move(**document, number=number, checks=checks)


def _align_alias(registry: Registry, entry: int, writer: str) -> None:
    """Until the log stands still: this write may land after a later move's."""
    written = None
    while (last := _read(registry)[0][-1]).number != written:
        if last.target is not None:
            registry.client.set_registered_model_alias(registry.model, CHAMPION, str(last.target))
        written = last.number
    registry.client.delete_model_version_tag(registry.log_model, str(entry), writer)

"""The promotion log, which says which version is the champion. MLflow's alias follows it.

An MLflow alias is one overwritten row, with no history and no compare-and-swap. But MLflow does number a model's
versions in one order, for all machines. So each entry is a version of a second registered model, and names the entry
that it follows: of two that follow the same one, only the first counts. An entry takes effect once it is written.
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

from codefilter.errors import BlockedError, InputError
from codefilter.registry.client import CHAMPION, Registry
from codefilter.runtime.progress import say
from codefilter.runtime.storage import FORMAT_VERSION, check_version

Action = Literal["promote", "rollback", "outside"]  # `outside` is a change that was made in MLflow itself.

ENTRY_TAG, CHECK_TAG, LEASE_TAG = "move", "check.", "writer."
LEASE_SECONDS = 600
MAX_REASON_CHARS = 500


class LogEntry(BaseModel):
    number: int = 0
    follows: int  # This is the number of the entry before it, or 0.
    action: Action
    who: str
    when: str
    source: int | None
    target: int | None
    reason: str | None = None
    overridden: bool = False
    after_a_gap: bool = False  # The entry before it has been deleted.
    evidence: dict[str, Any] = {}
    checks: list[dict[str, Any]] = []


def champion(registry: Registry) -> int | None:
    """The champion's version. The whole log is read only if its newest entry does not settle that."""
    if newest := registry.newest(registry.log_model):
        entry = _parse(registry, int(newest.version), newest.tags)
        # An entry that follows the one just before it cannot have lost a race.
        is_settled = entry.follows == entry.number - 1 and not any(tag.startswith(LEASE_TAG) for tag in newest.tags)
        if is_settled and entry.target == registry.alias(CHAMPION):
            return entry.target
    log = history(registry)
    return log[-1].target if log else None


def history(registry: Registry) -> list[LogEntry]:
    """The entries that count, oldest first. The last one's target is the champion, and the alias is made to agree."""
    while True:
        log, leases = _read(registry)
        alias, champion = registry.alias(CHAMPION), log[-1].target if log else None
        if alias == champion and not leases:
            return log
        from mlflow.exceptions import MlflowException

        if alias != champion and (_read(registry), registry.alias(CHAMPION)) != ((log, leases), alias):
            continue  # Someone is changing it right now.
        if alias != champion and not leases:
            outside = _new_entry(log, "outside", alias).model_copy(update={"who": "someone, in MLflow"})
            try:
                return [*log, _append(registry, outside)]
            except BlockedError:
                continue
            except MlflowException:  # A reader may have no right to write.
                return [*log, outside]
        with suppress(MlflowException):
            if alias != champion:
                lease = _new_lease()
                registry.client.set_model_version_tag(registry.log_model, str(log[-1].number), *lease)
                _align_alias(registry, log[-1].number, lease[0])
            for (number, tag), since in leases.items():
                if time.time() - since > LEASE_SECONDS:
                    registry.client.delete_model_version_tag(registry.log_model, str(number), tag)
        return log


def record(registry: Registry, seen: Sequence[LogEntry], action: Action, target: int, **details: Any) -> LogEntry:
    """Change the champion, unless it has changed since the log was `seen`."""
    from mlflow.exceptions import MlflowException

    lease = _new_lease()
    entry = _append(registry, _new_entry(seen, action, target).model_copy(update=details), lease)
    try:
        _align_alias(registry, entry.number, lease[0])
    except MlflowException:
        say("The move is made, but MLflow failed to set the alias. The next command that reads the registry sets it.")
    return entry


def champions(log: Sequence[LogEntry]) -> list[int | None]:
    """The champion last, and before it those that a rollback would return to."""
    stack: list[int | None] = []
    for entry in log:
        if entry.action == "rollback":
            stack = stack[:-1]
            while stack and stack.pop() != entry.target:
                pass
        stack.append(entry.target)
    return stack


def signature() -> dict[str, Any]:
    return {
        "who": f"{getpass.getuser()}@{socket.gethostname()}",
        "when": datetime.now(UTC).isoformat(timespec="seconds"),
    }


def check_reason(reason: str | None) -> None:
    if reason is not None and not 0 < len(reason.strip()) <= MAX_REASON_CHARS:
        raise InputError(f"Give a reason, of at most {MAX_REASON_CHARS} characters: it goes into the log.")


def _new_lease() -> tuple[str, str]:
    """A tag that says that the alias may be about to change. While one stands, a mismatch is not an outside change."""
    return LEASE_TAG + uuid.uuid4().hex[:12], str(time.time())


def _new_entry(seen: Sequence[LogEntry], action: Action, target: int | None) -> LogEntry:
    return LogEntry(
        follows=seen[-1].number if seen else 0,
        action=action,
        **signature(),
        source=seen[-1].target if seen else None,
        target=target,
    )


def _append(registry: Registry, entry: LogEntry, *leases: tuple[str, str]) -> LogEntry:
    model, version = registry.log_model, registry.numbered(entry.target) if entry.target else registry.versions()[-1]
    registry.ensure_model(model, f"The moves of {registry.model}'s champion, one a version. Do not edit.")
    # A tag holds a few thousand characters, so each check has its own. They are written in one transaction.
    tags = {ENTRY_TAG: json.dumps({"format_version": FORMAT_VERSION} | entry.model_dump(exclude={"number", "checks"}))}
    tags |= {f"{CHECK_TAG}{index:02}": json.dumps(check) for index, check in enumerate(entry.checks)}
    tags |= dict(leases)
    number = int(registry.client.create_model_version(model, version.source, version.run_id, tags).version)
    if number not in [counted.number for counted in _read(registry)[0]]:
        raise BlockedError(
            "Someone else moved the champion meanwhile, so nothing was changed. See `codefilter models`."
        )
    return entry.model_copy(update={"number": number})


def _read(registry: Registry) -> tuple[list[LogEntry], dict[tuple[int, str], float]]:
    """The entries that count, and when each lease was taken, by entry number and tag."""
    log: list[LogEntry] = []
    leases: dict[tuple[int, str], float] = {}
    entries = {int(version.version): version.tags for version in registry.versions(registry.log_model)}
    for number, tags in entries.items():
        entry, last = _parse(registry, number, tags), log[-1].number if log else 0
        # An entry that someone deleted leaves a gap, which must not take the later entries along.
        if entry.follows == last or (entry.follows > last and entry.follows not in entries):
            log.append(entry.model_copy(update={"after_a_gap": entry.follows != last}))
            leases |= {(number, name): float(tags[name]) for name in tags if name.startswith(LEASE_TAG)}
    return log, leases


def _parse(registry: Registry, number: int, tags: dict[str, str]) -> LogEntry:
    document = json.loads(tags.get(ENTRY_TAG, "{}"))
    check_version(f"Entry {number} of {registry.log_model}", document.pop("format_version", None))
    checks = [json.loads(tags[name]) for name in sorted(tags) if name.startswith(CHECK_TAG)]
    return LogEntry(**document, number=number, checks=checks)


def _align_alias(registry: Registry, number: int, lease_tag: str) -> None:
    """Set the alias until the log stands still, since one write may land after a later entry's. Then end the lease."""
    written = None
    while (last := _read(registry)[0][-1]).number != written:
        if last.target is not None:
            registry.client.set_registered_model_alias(registry.model, CHAMPION, str(last.target))
        written = last.number
    registry.client.delete_model_version_tag(registry.log_model, str(number), lease_tag)

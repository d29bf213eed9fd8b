"""A three-way merge of `dvc.yaml`: what an earlier release wrote, what the user made of it, and what is written today.

The earlier release's side is known only by its record, the hashes of its entries.
"""

import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from codefilter.dependencies import PACKAGE
from codefilter.errors import InputError
from codefilter.pipeline import dvc_yaml
from codefilter.pipeline.dvc_yaml import CODE_PREFIX, EntryKey, entries, entry_hash, item_name

COMMENT = re.compile(r"(?<!\S)#.*\S")


def merge(text: str, base_hashes: Mapping[str, str]) -> str:
    """Return `text` with this release's entries and record. `base_hashes` has the earlier release's, by stage."""
    document, latest = _yaml().load(text), _yaml().load(dvc_yaml.render())
    stages = document["stages"]
    conflicts = []
    for name, definition in latest["stages"].items():
        if name in base_hashes and isinstance(stages.get(name), Mapping):
            conflicts += _merge_stage(name, stages[name], definition, base_hashes[name].split())
        elif name in stages and stages[name] != definition:
            conflicts.append(f"this release has its own stage {name}: rename yours")
        elif name not in base_hashes:  # A stage that was there before and is gone now was deleted by the user.
            stages[name] = definition
    for name in [name for name in base_hashes if name in stages and name not in latest["stages"]]:
        if all(entry_hash(*entry) in base_hashes[name] for entry in entries(stages[name]).items()):
            del stages[name]
        else:
            conflicts.append(f"this release has no stage {name}, which you changed: rename or delete it")
    conflicts += _missing_code(stages)
    if conflicts:
        raise InputError(
            "Your edits to dvc.yaml conflict with this release, so nothing was changed:\n"
            + "".join(f"  - {conflict}\n" for conflict in conflicts)
            + "Edit dvc.yaml, and run this again."
        )
    _replace_record(document, latest["vars"][-1])
    merged = io.StringIO()
    _yaml().dump(document, merged)
    return _with_lost_comments(text, merged.getvalue())


def _merge_stage(name: str, stage: Any, definition: Any, base_hashes: list[str]) -> list[str]:
    """Change `stage` in place, and return the conflicts."""
    current, incoming = entries(stage), entries(definition)
    conflicts = []
    for key, value in incoming.items():
        if entry_hash(key, value) in base_hashes or current.get(key) == value:
            continue  # This release changes nothing here, so the user's version stands.
        if key not in current or entry_hash(key, current[key]) in base_hashes:
            _put(stage, key, value, list(incoming))
        elif key != ("desc",):
            conflicts.append(
                f"you changed {' '.join(key)} of the stage {name}, and so does this release: set it to "
                f"`{dvc_yaml.render_item(value)}`, and edit it again after the upgrade"
            )
    for key, value in current.items():
        if key not in incoming and entry_hash(key, value) in base_hashes:
            _remove(stage, key)
    return conflicts


def _put(stage: Any, key: EntryKey, value: Any, order: list[EntryKey]) -> None:
    """A new item of a list goes after the one that precedes it in `order`."""
    field, *name = key
    if not name:
        stage[field] = value
        return
    if not isinstance(stage.get(field), list):
        stage[field] = CommentedSeq()
    present = [(field, item_name(item)) for item in stage[field]]
    if key in present:
        stage[field][present.index(key)] = value
    else:
        earlier = [present.index(other) for other in order[: order.index(key)] if other in present]
        stage[field].insert(earlier[-1] + 1 if earlier else 0, value)


def _remove(stage: Any, key: EntryKey) -> None:
    field, *name = key
    if name:
        del stage[field][list(map(item_name, stage[field])).index(name[0])]
    if not name or not stage[field]:
        del stage[field]


def _missing_code(stages: Mapping[str, Any]) -> Iterator[str]:
    for name, stage in stages.items():
        for key in entries(stage):
            is_code = key[0] == "deps" and key[-1].startswith(CODE_PREFIX) and key[-1].count("${") == 1
            if is_code and not (PACKAGE / key[-1].removeprefix(CODE_PREFIX)).exists():
                yield f"the stage {name} depends on {key[-1]}, which this release does not have: change or delete it"


def _replace_record(document: Any, record: Any) -> None:
    variables = document.setdefault("vars", CommentedSeq())
    for position, variable in enumerate(variables):
        if dvc_yaml.is_record(variable):
            variables[position] = record
            return
    variables.append(CommentedMap(record))
    variables.yaml_set_comment_before_after_key(len(variables) - 1, dvc_yaml.RECORD_COMMENT, indent=2)
    document.move_to_end("vars")


def _with_lost_comments(before: str, after: str) -> str:
    """Restore the comments that were dropped with a removed entry, each at the top of its stage."""
    lost = Counter(COMMENT.findall(before)) - Counter(COMMENT.findall(after))
    old_starts, new_starts = _stage_starts(before), _stage_starts(after)
    lines = ["", *after.splitlines(keepends=True)]
    stage = None
    for number, line in enumerate(before.splitlines(), 1):
        stage = next((name for name, start in old_starts.items() if start == number), stage)
        for comment in COMMENT.findall(line):
            if lost[comment]:
                lost[comment] -= 1
                lines[new_starts.get(stage, 0)] += f"    {comment}\n"
    return "".join(lines)


def _stage_starts(text: str) -> dict[str | None, int]:
    """The line number of each stage, from 1."""
    return {name: place[0] + 1 for name, place in (_yaml().load(text)["stages"].lc.data or {}).items()}


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 100_000
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml

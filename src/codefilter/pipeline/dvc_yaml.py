"""`dvc.yaml`, written from the table of stages. Run as a module, it prints the file."""

import json
import sys
from collections.abc import Mapping
from typing import Any

from codefilter import __version__
from codefilter.dependencies import STAGES, Stage
from codefilter.runtime.storage import digest

HEADER = """\
# The pipeline's only graph. `codefilter run` runs it as a Prefect flow; plain `dvc repro` works too, gates included.
#
# .codefilter/stage and .codefilter/src lead to the installed package, so a stage reruns when its code changes.
# Outputs that quote source code have `push: false`: remove it to send them to your DVC remote.
"""
RECORD_COMMENT = "A hash of each entry that codefilter wrote above, by which an upgrade tells your edits from its own."
COMMAND = ".codefilter/stage {0}"
FIRST_COMMAND = f'test -e .codefilter/stage && exec {COMMAND} || exec "$DVC_ROOT"/{COMMAND}'
CODE_PREFIX = "${src}/"
LIST_FIELDS = ("params", "deps", "outs", "metrics", "plots")

# An entry is one field of a stage, ("cmd",), or one item of a list, ("deps", "data/tasks").
EntryKey = tuple[str, ...]


def definitions() -> dict[str, dict[str, Any]]:
    """Each stage as DVC reads it."""
    return {name: _definition(name, stage) for name, stage in STAGES.items()}


def entries(definition: Any) -> dict[EntryKey, Any]:
    flat: dict[EntryKey, Any] = {}
    for field, value in definition.items() if isinstance(definition, Mapping) else ():
        if field in LIST_FIELDS and isinstance(value, list):
            flat.update({(field, item_name(item)): item for item in value})
        else:
            flat[(field,)] = value
    return flat


def item_name(item: Any) -> str:
    """The name of a list item. An item with options is a mapping from its name to them."""
    return str(next(iter(item), "") if isinstance(item, Mapping) else item)


def entry_hash(key: EntryKey, value: Any) -> str:
    return digest(key[0], json.dumps(value, sort_keys=True, default=str))[:6]


def entry_hashes(stages: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    return {
        name: " ".join(entry_hash(key, value) for key, value in entries(definition).items())
        for name, definition in stages.items()
    }


def record() -> dict[str, Any]:
    """The hashes of what this release writes. They are stored in `dvc.yaml` itself, so git keeps the two in step."""
    return {"release": __version__, "entries": entry_hashes(definitions())}


def is_record(variable: Any) -> bool:
    return isinstance(variable, Mapping) and "codefilter" in variable


def render_record() -> str:
    lines = ["  - codefilter:", f"      release: {__version__}", "      entries:"]
    lines += [f"        {name}: {hashes}" for name, hashes in record()["entries"].items()]
    return "\n".join(lines) + "\n"


def render() -> str:
    stages = "\n".join(_render_stage(name, definition) for name, definition in definitions().items())
    return f"{HEADER}stages:\n{stages}\nvars:\n  - src: .codefilter/src\n  # {RECORD_COMMENT}\n{render_record()}"


def _definition(name: str, stage: Stage) -> dict[str, Any]:
    fields = {
        "desc": stage.description,
        # An experiment's copy of the workspace has no launcher until the first stage has run.
        "cmd": (FIRST_COMMAND if stage.always_runs else COMMAND).format(name),
        "always_changed": stage.always_runs,
        "params": list(stage.params),
        "deps": [*stage.inputs, *(CODE_PREFIX + path for path in stage.code)],
        "outs": [{path: dict(options)} if options else path for path, options in stage.outputs.items()],
        "metrics": list(stage.metrics),
        "plots": [{path: dict(options)} for path, options in stage.plots.items()],
    }
    return {field: value for field, value in fields.items() if value}


def _render_stage(name: str, definition: Mapping[str, Any]) -> str:
    lines = [f"  {name}:"]
    for field, value in definition.items():
        if isinstance(value, list) and field != "params":
            lines += [f"    {field}:", *(f"      - {render_item(item)}" for item in value)]
        else:
            lines.append(f"    {field}: {_inline(value)}")
    return "\n".join(lines) + "\n"


def render_item(item: Any) -> str:
    return f"{item_name(item)}: {_inline(item[item_name(item)])}" if isinstance(item, dict) else _inline(item)


def _inline(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value).replace('"', "")


if __name__ == "__main__":
    sys.stdout.write(render())

"""A script that release 0.1.0 runs, with its own test helpers: it makes a workspace and records its answers."""

import json
import os
import shutil
import sys
from pathlib import Path

from support.services import registered
from support.workspaces import make_workspace, run_stages

from codefilter import api
from codefilter.denoise import denoise


def main(folder, model, *repositories):
    folder = Path(folder)
    answers = {"scores": api.score(folder / "tasks.jsonl", model, ["generator.precision=fp32", "runtime.workers=1"])}
    answers["log"] = denoise((folder / "build.log").read_bytes(), task="Why does the build fail?").handle

    workspace = make_workspace(folder / "workspace", repositories, model, "train.judges=[light]")
    os.chdir(workspace.root)
    registered(run_stages(workspace))
    learned = [entry["name"] for entry in api.trace("1")["repositories"] if entry["split"] == "train"]
    answers["forgotten"] = learned[0]
    api.forget(learned[0], delete=True)
    api.run(settings=["train.judges=[light, tokens]"])
    api.promote("2", override="A toy's figures are noise.")

    answers["trace"] = api.trace("2")
    answers["selections"] = {line: api.select(repositories[0], "m1.py", line, 8) for line in (3, 4, 5, 6, 9, 10, 11)}
    for name in ("data/scores", "data/labels", "reports"):
        shutil.copytree(name, folder / "tables" / name)
    (folder / "answers.json").write_text(json.dumps(answers))


if __name__ == "__main__":
    main(*sys.argv[1:])

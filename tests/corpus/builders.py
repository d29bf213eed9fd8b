"""Small repositories, wheels and workspaces for the corpus tests."""

import json
import random
import subprocess
import threading
import zipfile
from contextlib import contextmanager
from http.server import ThreadingHTTPServer

from codefilter.corpus.resolve import resolve_corpus
from codefilter.corpus.sources import expand_specs, write_sources
from codefilter.params.schema import Params
from codefilter.stages import dedup, ingest, leakage, split
from codefilter.workspace import Workspace

TOKEN = "ghp_" + "a1B2c3D4" * 5  # It is in two parts, so that this file holds no secret.


def code(seed, functions=12):
    """Source that has almost nothing in common with that of another seed."""
    rng = random.Random(str(seed))
    names = [[f"name_{rng.randrange(10**6)}" for _ in range(5)] for _ in range(functions)]
    return "".join(f"def {f}({a}, {b}):\n    {c} = {g}({a}) + {b}\n    return {c} * {a}\n\n" for f, a, b, c, g in names)


def project(name, files=3):
    return {f"pkg/module_{number}.py": code((name, number)) for number in range(files)}


def forked(files):
    return {f"renamed/{path}": f"# A fork\n{text}EDITED = True\n" for path, text in files.items()}


def write_folder(root, files):
    root.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def write_lines(path, records):
    path.write_text("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records), encoding="utf-8")
    return path


def git(root, *arguments):
    command = ["git", "-C", root, "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit(root, files):
    write_folder(root, files)
    git(root, "init", "--initial-branch=main")
    git(root, "add", ".")
    git(root, "commit", "-m", "Change")
    return git(root, "rev-parse", "HEAD")


def write_wheel(folder, name, files):
    folder.mkdir(exist_ok=True)
    path, info = folder / f"{name}-1.0-py3-none-any.whl", f"{name}-1.0.dist-info"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.4\nName: {name}\nVersion: 1.0\nLicense: MIT\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        for member, text in files.items():
            wheel.writestr(member, text)
    return path


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def workspace_of(root, repositories, *specs):
    """A workspace whose sources are a folder for each of `repositories`, and `specs`."""
    workspace = Workspace(root / "workspace")
    folders = [str(write_folder(root / name, files)) for name, files in repositories.items()]
    write_sources(workspace.sources, expand_specs([*folders, *map(str, specs)], root))
    return workspace


def three_projects():
    return {name: project(name) for name in ("one", "two", "three")}


def run_until(last, workspace, **sections):
    params = Params.model_validate(sections)
    resolve_corpus(workspace, params)
    stages = [ingest, dedup, split, leakage]
    for stage in stages[: stages.index(last) + 1] if last else []:
        stage.run(workspace, params)


def all_bytes(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

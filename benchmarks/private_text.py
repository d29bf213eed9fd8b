"""Both errors of recognising private text, on real code: public text refused or altered, and private text passed.

python benchmarks/private_text.py [--requests 300] [--environment]

The working copy tracks click and ignores copies of werkzeug and jinja2. New public code comes from httpx, uvicorn and
requests. With --environment, an ignored environment holds several large packages too.
"""

import argparse
import random
import shutil
import tempfile
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

from codefilter.params.schema import IngestParams
from codefilter.repository.private_text import KnownFiles, PrivateTextError, TextMatch
from codefilter.repository.watcher import FileWatcher
from codefilter.repository.working_copy import WorkingCopy

TRACKED, IGNORED, NEW = ("click",), ("werkzeug", "jinja2"), ("httpx", "uvicorn", "requests")
INSTALLED = ("dvc", "prefect", "great_expectations", "mlflow")


def package_folder(name: str) -> Path:
    return Path(find_spec(name).origin).parent


def sources(packages: tuple[str, ...]) -> list[list[str]]:
    paths = sorted(path for name in packages for path in package_folder(name).rglob("*.py"))
    return [path.read_text(encoding="utf-8").split("\n") for path in paths if path.stat().st_size > 2000]


def outcome(known: KnownFiles, prefix: str, suffix: str = "", is_public: bool = False) -> str:
    try:
        return "altered" if TextMatch([prefix, suffix], known).private_rows(is_public) else "unchanged"
    except PrivateTextError:
        return "refused"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--requests", type=int, default=300, help="of each kind")
    parser.add_argument("--environment", action="store_true")
    options, draws = parser.parse_args(), random.Random(0)
    places = {"": TRACKED, "scratch": IGNORED, "venv/site-packages": INSTALLED if options.environment else ()}
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, ".gitignore").write_text("scratch/\nvenv/\n")
        for folder, packages in places.items():
            for name in packages:
                shutil.copytree(package_folder(name), Path(scratch, folder, name), ignore=lambda *_: ["__pycache__"])
        copy = WorkingCopy(Path(scratch), IngestParams())
        watcher = FileWatcher(lambda: [copy])
        watcher.poll_bulk()
    known, (tracked, ignored, new) = watcher.known, map(sources, (TRACKED, IGNORED, NEW))

    def window(files: list[list[str]], length: int) -> str:
        lines = draws.choice(files)
        start = draws.randrange(max(len(lines) - length, 1))
        return "\n".join(lines[start : start + length]) + "\n"

    def opening(files: list[list[str]]) -> str:
        return "\n".join(draws.choice(files)[: draws.randint(3, 40)])

    kinds = {
        "public: a new file's first 3 to 40 lines, no path": lambda: outcome(known, opening(new)),
        "public: 40 unsaved lines in a tracked file, no path": lambda: outcome(
            known, window(tracked, 200) + window(new, 40)
        ),
        "public: the same, with its path": lambda: outcome(known, window(tracked, 200) + window(new, 40), "", True),
        "private: 60 lines, an unsaved line, no path": lambda: outcome(known, window(ignored, 60) + window(new, 1)),
        "private: a snippet of 10 lines": lambda: outcome(known, window(ignored, 10)),
        "private: 20 lines pasted into a tracked file, with its path": lambda: outcome(
            known, window(tracked, 200) + window(ignored, 20), "", True
        ),
    }
    for kind, request in kinds.items():
        counts = Counter(request() for _ in range(options.requests))
        print(f"{kind}: " + ", ".join(f"{counts[name]} {name}" for name in ("unchanged", "altered", "refused")))


if __name__ == "__main__":
    main()

"""Repositories that must stay out of every later run, and recognising their forks without keeping their text."""

from collections.abc import Iterable, Sequence
from hashlib import blake2b
from pathlib import Path

from pydantic import BaseModel

from codefilter.params.yaml_file import validate
from codefilter.repository.files import Dropped, SourceFile
from codefilter.repository.shingles import code_of
from codefilter.repository.sketches import MIN_SHARED, Sketch, SketchIndex
from codefilter.runtime.storage import read_json, write_json

LINE_SKETCH_SIZE = 256
MIN_LINE_BYTES = 16  # Shorter lines are in every repository.


class Forgotten(BaseModel):
    name: str
    project: str
    word_sketch: str = ""  # It is an encoded `Sketch`.
    sketch: str = ""  # An earlier release stored the lowest hashes of the lines here.

    who: str = ""
    when: str = ""
    reason: str | None = None

    @property
    def has_sketch(self) -> bool:
        return bool(self.word_sketch or self.sketch)

    def record(self) -> dict[str, str | None]:
        return self.model_dump(include={"name", "who", "when", "reason"})


class _Record(BaseModel):
    repositories: list[Forgotten]


def read_forgotten(path: Path) -> list[Forgotten]:
    return validate(_Record, read_json(path), str(path)).repositories if path.exists() else []


def write_forgotten(path: Path, repositories: Iterable[Forgotten]) -> None:
    ordered = sorted(repositories, key=lambda entry: (entry.name, entry.project))
    write_json(path, _Record(repositories=ordered).model_dump())


def forgotten_as(
    project: str, files: Sequence[SourceFile], forgotten: Sequence[Forgotten], fork_share: float
) -> str | None:
    """The name of the forgotten repository that this one is, or is a fork of."""
    if not forgotten:
        return None
    index = SketchIndex({entry.project: Sketch.decode(entry.word_sketch) for entry in forgotten})
    projects = {project, *index.matches(Sketch.of(file.text for file in files), fork_share)}
    lines = _line_hashes(files) if any(entry.sketch for entry in forgotten) else set()
    found = (entry for entry in forgotten if entry.project in projects or _shares_lines(lines, entry, fork_share))
    return next((entry.name for entry in found), None)


def dropped_as(name: str) -> Dropped:
    return Dropped("", f"forgotten: {name}, or a fork of it")


def _shares_lines(hashes: set[str], entry: Forgotten, fork_share: float) -> bool:
    sample = entry.sketch.split()
    # Among the hashes that the sketch would have held, the two can be compared exactly.
    comparable = {value for value in hashes if len(sample) < LINE_SKETCH_SIZE or value <= sample[-1]}
    return len(comparable.intersection(sample)) >= max(fork_share * min(len(comparable), len(sample)), MIN_SHARED)


def _line_hashes(files: Iterable[SourceFile]) -> set[str]:
    lines = {b"".join(line.split()) for file in files for line in code_of(file.text).split(b"\n")}
    return {blake2b(line, digest_size=5).hexdigest() for line in lines if len(line) >= MIN_LINE_BYTES}

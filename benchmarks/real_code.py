"""Real Python for the benchmarks: the source of packages that the product's own environment holds."""

import ast
import random
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from codefilter.params.schema import IngestParams
from codefilter.repository.files import SourceFile, read_folder

PACKAGES = ("dvc", "prefect", "great_expectations", "mlflow", "torch", "pandas", "scipy", "transformers")
LINES_ABOVE = 150


def installed_source(package: str, lines: int) -> list[SourceFile]:
    """The package's first files, as far as `lines` go."""
    root = Path(find_spec(package).origin).parent
    files = []
    for file in read_folder(root, IngestParams())[0]:
        if lines > 0:
            files.append(file)
            lines -= file.text.count("\n")
    return files


@dataclass(frozen=True)
class Position:
    lines: list[str]
    row: int
    column: int

    def texts(self, typed: int = 0) -> tuple[str, str]:
        above, line = self.lines[max(self.row - 256, 0) : self.row], self.lines[self.row][: self.column + typed]
        return "\n".join([*above, line]), "\n".join(["", *self.lines[self.row + 1 : self.row + 65]])


def cut_repository(root: Path, lines: int) -> list[SourceFile]:
    files = []
    for package in PACKAGES:
        for file in read_folder(Path(find_spec(package).origin).parent, IngestParams())[0]:
            (root / package / file.path).parent.mkdir(parents=True, exist_ok=True)
            (root / package / file.path).write_text(file.text, encoding="utf-8")
            files.append(file)
            if (lines := lines - file.text.count("\n")) <= 0:
                return files
    raise SystemExit("The installed packages have too few lines.")


def sample_positions(files: list[SourceFile], count: int, keystrokes: int) -> list[Position]:
    """Inside simple statements, far enough down a file to fill the in-file budget."""
    rng, positions = random.Random(0), []
    files = [file for file in files if file.text.count("\n") > LINES_ABOVE]
    while len(positions) < count:
        text = rng.choice(files).text
        simple = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Assign | ast.Return | ast.Raise)]
        if nodes := [node for node in simple if node.lineno > LINES_ABOVE]:
            node, lines = rng.choice(nodes), text.split("\n")
            if columns := range(node.col_offset, len(lines[node.lineno - 1]) - keystrokes):
                positions.append(Position(lines, node.lineno - 1, rng.choice(columns)))
    return positions

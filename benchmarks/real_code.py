"""Real Python for the benchmarks: the source of packages that the product's own environment holds."""

from importlib.util import find_spec
from pathlib import Path

from codefilter.params.schema import IngestParams
from codefilter.repository.files import SourceFile, read_folder


def installed_source(package: str, lines: int) -> list[SourceFile]:
    """The package's first files, as far as `lines` go."""
    root = Path(find_spec(package).origin).parent
    files = []
    for file in read_folder(root, IngestParams())[0]:
        if lines > 0:
            files.append(file)
            lines -= file.text.count("\n")
    return files

"""What a corpus and a bundle's provenance record of a repository."""

from dataclasses import asdict, dataclass, field
from typing import Any

from codefilter.params.schema import Split

PART_MARK = "+"  # A part's name is its repository's, this, and its folder's. No source's name holds it.
UNKNOWN_LICENCE = "unknown"


def whole_name(name: str) -> str:
    """The name of a part's repository, or the name itself."""
    return name.partition(PART_MARK)[0]


@dataclass(frozen=True)
class Origin:
    name: str  # It is safe as a file name.
    origin: str
    revision: str  # It is a commit or a version, or empty for a folder.
    content_hash: str
    licence: str
    part: str = field(default="", kw_only=True)  # It is the folder, if this is one part of a divided repository.

    @property
    def whole_name(self) -> str:
        return whole_name(self.name)

    def overlaps(self, other: "Origin") -> bool:
        """Whether two records of one project may hold the same files: only its different parts do not."""
        return self.part == other.part or not (self.part and other.part)


@dataclass(frozen=True)
class Repository(Origin):
    split: Split
    cluster: str  # Forks share it.
    files: int

    def record(self) -> dict[str, Any]:
        """For provenance: only a part has the key `part`, so an earlier release's record reads as it was written."""
        return {key: value for key, value in asdict(self).items() if key != "part" or value}

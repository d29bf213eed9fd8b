"""What a corpus and a bundle's provenance record of a repository."""

from dataclasses import dataclass

from codefilter.params.schema import Split


@dataclass(frozen=True)
class Origin:
    name: str  # It is safe as a file name.
    origin: str
    revision: str  # It is a commit or a version, or empty for a folder.
    content_hash: str
    licence: str


@dataclass(frozen=True)
class Repository(Origin):
    split: Split
    cluster: str  # Forks share it.
    files: int

"""Dividing one repository into parts, by its packages or top folders, so that it can fill every split.

A part is named by its folder, with a final slash. A file belongs to the innermost part around it.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from codefilter.repository.patterns import lineage, parent

ROOT = "./"
MIN_FILES = 2  # A task needs another file to retrieve from.
# A part holds this share of its repository or this much source, so that no split is left with a few scripts.
MIN_SHARE, MIN_BYTES = 0.02, 20_000
MAX_SHARE = 0.5  # A folder with more is divided further, unless it is a package.

_MANIFEST = re.compile(
    r"/(?:pyproject\.toml|setup\.py|package\.json|go\.mod|Cargo\.toml|pom\.xml|build\.gradle(?:\.kts)?|[^/]+\.csproj)$"
)

Groups = dict[str, list[str]]


def find_parts(sizes: Mapping[str, int], listed: Iterable[str], needed: int, earlier: Sequence[str] = ()) -> list[str]:
    """The parts of a repository, which are `needed` or more if its folders allow.

    `sizes` has its source files, and `listed` all its paths. The `earlier` parts stay as they are, because dividing
    them anew would move code that a model has learned from into the test split.
    """
    packages, total = {parent(path) for path in listed if _MANIFEST.search(path)}, sum(sizes.values())

    def size(paths: Iterable[str]) -> int:
        return sum(sizes[path] for path in paths)

    def is_enough(paths: Collection[str]) -> bool:
        return len(paths) >= MIN_FILES and size(paths) >= max(min(MIN_SHARE * total, MIN_BYTES), 1)

    groups, divided = {ROOT: sorted(sizes)}, set()
    while True:
        parts = [folder for folder, paths in groups.items() if is_enough(paths)]
        divisible = [
            folder
            for folder in parts
            if folder not in divided
            and (len(parts) < needed or (folder not in packages and size(groups[folder]) > MAX_SHARE * total))
        ]
        if not divisible:
            break
        largest = max(divisible, key=lambda folder: size(groups[folder]))
        divided.add(largest)
        for folder, paths in _divide(largest, groups.pop(largest), packages, is_enough).items():
            groups.setdefault(folder, []).extend(paths)

    kept = set(earlier)
    added = [folder for folder in parts if kept.isdisjoint(lineage(folder)) and not (kept and folder == ROOT)]
    return [*earlier, *sorted(added, key=lambda folder: (folder != ROOT, folder))]


def group_by_part(paths: Iterable[str], parts: Sequence[str]) -> Groups:
    """The paths of each part that has any. The first part takes those that lie in none."""
    groups: Groups = {part: [] for part in parts}
    for path in paths:
        groups[next((folder for folder in reversed(lineage(path)) if folder in groups), parts[0])].append(path)
    return {part: members for part, members in groups.items() if members}


def _divide(folder: str, paths: list[str], packages: set[str], is_enough: Callable[[list[str]], bool]) -> Groups:
    """The outermost packages inside a folder, then its other subfolders, and then the rest under its own name."""
    depth = 0 if folder == ROOT else folder.count("/")
    groups: Groups = {}
    for is_boundary in (packages.__contains__, bool):
        found: Groups = {}
        for path in paths:
            found.setdefault(next(filter(is_boundary, lineage(path)[depth:-1]), folder), []).append(path)
        paths = found.pop(folder, [])
        for inner, members in found.items():
            if is_enough(members):
                groups[inner] = members
            else:
                paths += members
    return groups | {folder: paths}

"""The names of the files inside private folders. None of the files is opened."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from codefilter.repository.working_copy import Stamp, stamp

MAX_NAMES = 500_000  # the shallowest come first
CHECKS_PER_REFRESH = 500  # folders; a large environment is gone through over several refreshes


@dataclass(frozen=True)
class _Entries:
    stamp: Stamp
    files: tuple[str, ...]
    folders: tuple[str, ...]


class PrivateNames:
    """Call `refresh` from one thread, and `called` from any."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._tops: list[str] = []
        self._entries: dict[str, _Entries] = {}
        self._unchecked: deque[str] = deque()
        self._folders_of: dict[str, list[str]] = {}

    def called(self, name: str) -> list[str]:
        """The paths of the files that have this name."""
        return [folder + name for folder in self._folders_of.get(name, ())]

    def refresh(self, tops: Iterable[str]) -> None:
        """Follow the private folders `tops`, each with a final slash. Only changed folders are listed again."""
        tops = list(tops)
        changed = {folder for folder in self._due() if stamp(f"{self._root}/{folder}") != self._entries[folder].stamp}
        if not changed and tops == self._tops:
            return
        entries: dict[str, _Entries] = {}
        folders_of: dict[str, list[str]] = {}
        pending, count = deque(tops), 0
        while pending and count < MAX_NAMES:
            folder = pending.popleft()
            known = None if folder in changed else self._entries.get(folder)
            found = entries[folder] = known or self._list(folder)
            pending += found.folders
            count += len(found.files) + 1
            for name in found.files:
                folders_of.setdefault(name, []).append(folder)
        self._tops, self._entries, self._folders_of = tops, entries, folders_of

    def _due(self) -> Iterator[str]:
        """The shallowest folders every time, and the others in turn."""
        folders = list(self._entries)
        yield from folders[:CHECKS_PER_REFRESH]
        self._unchecked = self._unchecked or deque(folders[CHECKS_PER_REFRESH:])
        for _ in range(min(CHECKS_PER_REFRESH, len(self._unchecked))):
            if (folder := self._unchecked.popleft()) in self._entries:
                yield folder

    def _list(self, folder: str) -> _Entries:
        place = f"{self._root}/{folder}"
        listed = stamp(place)
        try:
            with os.scandir(place) as scan:
                is_folder = {entry.name: entry.is_dir(follow_symlinks=False) for entry in scan if entry.name != ".git"}
        except OSError:
            is_folder = {}
        files = tuple(name for name in is_folder if not is_folder[name])
        return _Entries(listed, files, tuple(f"{folder}{name}/" for name in is_folder if is_folder[name]))

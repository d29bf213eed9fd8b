"""What a request may pass on. The filter, the shadow and the generator get only a question that was cleared here."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from codefilter.errors import InputError
from codefilter.languages import normalize_newlines
from codefilter.repository.egress import clear
from codefilter.repository.folder import Contents
from codefilter.repository.line_hashes import LineHashes
from codefilter.repository.private_text import KnownLines, PrivateTextError
from codefilter.repository.working_copy import WorkingCopy
from codefilter.retrieval.index import Index
from codefilter.serving.options import MAX_SNIPPETS
from codefilter.serving.question import Question, RequestError, Snippet

PACKAGE_WAIT_SECONDS = 2  # at the start; more packages than that are read while requests are answered
# A look at the files is followed by a rest of so many times its duration, so that large folders cost little.
FILE_REST, PACKAGE_REST = 4, 50


@dataclass(frozen=True)
class ClearedQuestion(Question):
    """Its path is resolved, and its text has LF line ends, no secret and no private line."""

    withheld: int = 0  # snippets that were left out
    known: KnownLines = field(default_factory=KnownLines)


def cleared(question: Question, indexes: Mapping[str, Index], known: KnownLines) -> ClearedQuestion:
    """It refuses an ignored or denied file, by its path or by its text. This holds with the filter off too."""
    try:
        path, repositories, is_public = _resolve_path(question, indexes)
        texts = [normalize_newlines(question.prefix), normalize_newlines(question.suffix)]
        prefix, suffix = clear(texts, known, is_public)
    except PrivateTextError as error:
        raise RequestError(403, str(error)) from None
    snippets = []
    for snippet in question.snippets[-MAX_SNIPPETS:]:
        with suppress(PrivateTextError):
            snippets.append(Snippet(snippet.name, *clear([normalize_newlines(snippet.text)], known)))
    allowed = replace(
        question, prefix=prefix, suffix=suffix, path=path, repositories=repositories, snippets=tuple(snippets)
    )
    return ClearedQuestion(**vars(allowed), withheld=len(question.snippets) - len(snippets), known=known)


def _resolve_path(question: Question, indexes: Mapping[str, Index]) -> tuple[str, tuple[str, ...], bool]:
    """The edited file's path from the root, the repositories that it may be in, and whether it is surely public."""
    if not question.path:
        return "", question.repositories, False
    places: dict[str, tuple[Contents, str]] = {}
    for name in question.repositories:
        contents = indexes[name].snapshot.contents
        if path := question.path if question.path in contents.files else contents.folder.inside(question.path):
            places[name] = contents, path
    is_cut = question.names_are_cut
    if not places:
        if is_cut:  # the editor chose the name, and its user cannot correct it
            return "", question.repositories, False
        raise RequestError(400, "`path` must name a file inside the repository.")
    found = [(name, path) for name, (contents, path) in places.items() if path in contents.files and not is_cut]
    if not (is_public := bool(found)):
        found = [(name, full) for name, (contents, path) in places.items() for full in contents.named(path)]
        if any(contents.is_private(path, is_cut) for contents, path in places.values()):
            # The end of a path may fit both a public and a private file. Then only the public one's text passes.
            found = [(name, path) for name, path in found if _is_text_of(question, places[name][0], path)]
            if not found:
                raise PrivateTextError
    names, paths = zip(*(found or [(name, path) for name, (_, path) in places.items()]), strict=True)
    # A name that fits several files says nothing: the text will tell.
    return paths[0] if len(set(paths)) == 1 else "", tuple(dict.fromkeys(names)), is_public


def _is_text_of(question: Question, contents: Contents, path: str) -> bool:
    """Whether most of the question's whole lines are in this indexed file."""
    if path not in contents.files:
        return False
    lines = {line.strip() for line in question.prefix.split("\n")[:-1] + question.suffix.split("\n")[1:]} - {""}
    return 2 * len(lines.intersection(map(str.strip, contents.files[path].text.split("\n")))) > len(lines)


class LineWatcher:
    """Keeps the known lines in step with the served folders. Each kind of refresh has a thread of its own."""

    def __init__(self, indexes: Callable[[], Mapping[str, Index]]) -> None:
        self._indexes = indexes
        self._files, self._packages = KnownLines(), LineHashes()
        self._due = {"files": 0.0, "packages": 0.0}
        self._reading_packages = threading.Lock()
        self._files = self._files.updated(self._copies())
        reader = threading.Thread(target=self.refresh_packages, daemon=True)
        reader.start()
        reader.join(PACKAGE_WAIT_SECONDS)

    @property
    def known(self) -> KnownLines:
        return replace(self._files, packages=self._packages)

    def refresh(self) -> None:
        """Call it from the thread that refreshes the indexes."""
        if (started := time.monotonic()) >= self._due["files"]:
            with suppress(InputError, OSError):  # the index reports a folder that cannot be read
                for copy in self._copies():
                    copy.refresh()
                self._files = self._files.updated(self._copies())
            self._due["files"] = time.monotonic() + FILE_REST * (time.monotonic() - started)

    def refresh_packages(self) -> None:
        with self._reading_packages:
            if (started := time.monotonic()) >= self._due["packages"]:
                with suppress(InputError, OSError):
                    self._packages = self.known.current_packages(self._copies())
                self._due["packages"] = time.monotonic() + PACKAGE_REST * (time.monotonic() - started)

    def _copies(self) -> list[WorkingCopy]:
        return [index.snapshot.contents.folder.working_copy for index in self._indexes().values()]

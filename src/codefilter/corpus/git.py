"""One commit of a git repository, kept bare: nothing is checked out, so no hook or filter runs."""

import io
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from codefilter.corpus.sources import GIT_SCHEMES
from codefilter.errors import InputError
from codefilter.languages import language_of
from codefilter.repository.programs import run_git
from codefilter.repository.selection import Dropped, Listing, printable
from codefilter.runtime.storage import digest

ANSWER_SECONDS = 60
TRANSFER_SECONDS = 1800

_COMMIT = re.compile(r"[0-9a-f]{7,40}")
_NEVER_PROMPT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_ALLOW_PROTOCOL": ":".join(GIT_SCHEMES),
}


def fetch_commit(url: str, revision: str | None, cache: Path) -> Path:
    """A bare repository, named for the commit that `revision` means now. A cached commit needs no network."""
    home, revision = cache / "git" / digest(url)[:16], revision or "HEAD"
    if len(revision) == 40 and _COMMIT.fullmatch(revision) and (home / revision).is_dir():
        return home / revision
    wanted = _advertised(url, revision)
    if not wanted and not _COMMIT.fullmatch(revision.lower()):
        raise InputError("has no commits." if revision == "HEAD" else f"has no branch or tag {revision}.")
    wanted = wanted or revision.lower()
    home.mkdir(parents=True, exist_ok=True)
    if cached := sorted(home.glob(f"{wanted}*")):
        return cached[0]
    with tempfile.TemporaryDirectory(dir=home, prefix=".draft") as scratch:
        draft = Path(scratch, "bare")
        _git("init", "--quiet", "--bare", "--template=", "--", str(draft))
        fetch = (f"--git-dir={draft}", "-c", "gc.auto=0", "fetch", "--quiet", "--no-tags", "--no-write-fetch-head")
        try:
            _git(*fetch, "--depth=1", "--", url, wanted)
        except InputError:  # a shortened commit, or a server that gives only whole histories
            _git(*fetch, "--", url, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
        try:
            commit = _git(f"--git-dir={draft}", "rev-parse", "--verify", f"{wanted}^{{commit}}").decode().strip()
        except InputError:
            raise InputError(f"has no commit {revision}.") from None
        try:
            draft.rename(home / commit)
        except OSError:
            if not (home / commit).is_dir():  # otherwise another source has just fetched the same commit
                raise
    return home / commit


def list_commit(bare: Path) -> Listing:
    blobs, sizes, dropped = {}, {}, []
    for row in _git(f"--git-dir={bare}", "ls-tree", "-r", "-l", "-z", bare.name).split(b"\0")[:-1]:
        details, _, path = row.decode(errors="surrogateescape").partition("\t")
        mode, kind, blob, size = details.split()
        if kind == "commit":
            dropped.append(Dropped(printable(path + "/"), "vendored"))
        elif mode != "120000":
            blobs[path], sizes[path] = blob, int(size)
        elif language_of(path):
            dropped.append(Dropped(printable(path), "link"))

    def read(paths: Sequence[str]) -> Iterator[bytes]:
        request = "".join(f"{blobs[path]}\n" for path in paths).encode()
        stream = io.BytesIO(_git(f"--git-dir={bare}", "cat-file", "--batch", stdin=request) if paths else b"")
        for path in paths:
            stream.readline()
            yield stream.read(sizes[path] + 1)[:-1]

    return Listing(sizes, read, dropped)


def _advertised(url: str, revision: str) -> str | None:
    """The commit of a branch or tag, looked up in git's own order."""
    listing = _git("ls-remote", "--", url, revision, f"{revision}^{{}}", seconds=ANSWER_SECONDS)
    commits = {name: commit for commit, name in map(str.split, listing.decode(errors="replace").splitlines())}
    names = [f"{prefix}{revision}{peel}" for prefix in ("", "refs/tags/", "refs/heads/") for peel in ("^{}", "")]
    return next((commits[name] for name in names if name in commits), None)


def _git(*arguments: str, stdin: bytes = b"", seconds: float = TRANSFER_SECONDS) -> bytes:
    return run_git(arguments, _NEVER_PROMPT, seconds, stdin)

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

LOOKUP_SECONDS = 60
TRANSFER_SECONDS = 1800
SYMLINK_MODE = "120000"

_COMMIT = re.compile(r"[0-9a-f]{7,40}")
_NEVER_PROMPT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_ALLOW_PROTOCOL": ":".join(GIT_SCHEMES),
}


def fetch_commit(url: str, revision: str | None, cache: Path) -> Path:
    """Return a bare repository named after the commit that `revision` points to. A cached commit needs no network."""
    folder = cache / "git" / digest(url)[:16]
    revision = revision or "HEAD"
    if len(revision) == 40 and _COMMIT.fullmatch(revision) and (folder / revision).is_dir():
        return folder / revision
    remote_commit = _remote_commit(url, revision)
    if not remote_commit and not _COMMIT.fullmatch(revision.lower()):
        raise InputError("has no commits." if revision == "HEAD" else f"has no branch or tag {revision}.")
    sha = remote_commit or revision.lower()  # It may be abbreviated.
    folder.mkdir(parents=True, exist_ok=True)
    if cached := sorted(folder.glob(f"{sha}*")):
        return cached[0]
    with tempfile.TemporaryDirectory(dir=folder, prefix=".draft") as scratch:
        draft = Path(scratch, "bare")
        _git("init", "--quiet", "--bare", "--template=", "--", str(draft))
        fetch = (f"--git-dir={draft}", "-c", "gc.auto=0", "fetch", "--quiet", "--no-tags", "--no-write-fetch-head")
        try:
            _git(*fetch, "--depth=1", "--", url, sha)
        except InputError:  # The commit is abbreviated, or the server allows no shallow fetch.
            _git(*fetch, "--", url, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
        try:
            commit = _git(f"--git-dir={draft}", "rev-parse", "--verify", f"{sha}^{{commit}}").decode().strip()
        except InputError:
            raise InputError(f"has no commit {revision}.") from None
        try:
            draft.rename(folder / commit)
        except OSError:
            if not (folder / commit).is_dir():  # If it exists, another source has just fetched the same commit.
                raise
    return folder / commit


def list_commit(bare: Path) -> Listing:
    blobs, sizes, dropped = {}, {}, []
    for row in _git(f"--git-dir={bare}", "ls-tree", "-r", "-l", "-z", bare.name).split(b"\0")[:-1]:
        details, _, path = row.decode(errors="surrogateescape").partition("\t")
        mode, kind, blob, size = details.split()
        if kind == "commit":
            dropped.append(Dropped(printable(path + "/"), "vendored"))
        elif mode != SYMLINK_MODE:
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


def _remote_commit(url: str, revision: str) -> str | None:
    """The commit of a branch or tag, looked up in git's own order."""
    listing = _git("ls-remote", "--", url, revision, f"{revision}^{{}}", seconds=LOOKUP_SECONDS)
    commits = {name: commit for commit, name in map(str.split, listing.decode(errors="replace").splitlines())}
    names = [f"{prefix}{revision}{peel}" for prefix in ("", "refs/tags/", "refs/heads/") for peel in ("^{}", "")]
    return next((commits[name] for name in names if name in commits), None)


def _git(*arguments: str, stdin: bytes = b"", seconds: float = TRANSFER_SECONDS) -> bytes:
    return run_git(arguments, _NEVER_PROMPT, seconds, stdin)

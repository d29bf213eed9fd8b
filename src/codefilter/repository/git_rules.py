"""Asking git which paths it ignores, and which ones .gitattributes calls vendored or generated."""

import os
import tempfile
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from codefilter.errors import InputError
from codefilter.repository.patterns import lineage, parent
from codefilter.repository.programs import run_git

ANSWER_SECONDS = 60
ATTRIBUTES = ("vendored", "generated")

Attributes = dict[str, dict[str, bool]]  # It says which of ATTRIBUTES a path has set or unset.

_SUBMODULE_MODE = "160000"
# With its index, check-ignore takes quadratic time and reads the brackets in a name as wildcards.
_CHECK_IGNORE = ("check-ignore", "--no-index", "--stdin", "-z")
# A repository's configuration can name programs: a file system monitor, and the transport of a partial clone.
_NO_MONITOR = ("-c", "core.fsmonitor=")
_ENVIRONMENT = {"GIT_ALLOW_PROTOCOL": "", "GIT_FLUSH": "0", "GIT_DISCOVERY_ACROSS_FILESYSTEM": "1"}


class GitRules:
    """The rules for the paths under one folder.

    A folder outside git is taken as the working tree of an empty repository, so its .gitignore files and the global
    one hold. So is a folder that its repository ignores whole, such as a package in `.venv`.
    """

    def __init__(self, folder: Path, standalone: bool = False, watch: Callable[[Path], None] | None = None) -> None:
        """`watch` is told of each file outside the folder that the answers depend on, before that file is read."""
        self._folder = folder
        self._tracked: set[str] = set()
        self.top = None if standalone else repository_top(folder)  # It stays only if the repository's rules hold.
        self.settings_file: Path | None = None  # It may hold the credentials of a remote.
        try:
            if watch:
                for name in self._configured_files():
                    watch((self.top or folder) / os.path.expanduser(name))  # noqa: PTH111 - It keeps an unknown ~name.
            if self.top:
                self._read_repository(watch or (lambda _: None))
        except InputError as error:
            advice = ". If you trust it, list it under git's safe.directory." if "ownership" in str(error) else ""
            raise InputError(f"cannot tell which files are ignored: {error}{advice}") from None

    def ignored(self, paths: Iterable[str]) -> set[str]:
        """Those of `paths` that git ignores, saved or not. A folder's ends with a slash. What git tracks counts."""
        # Without `./`, git would read a leading colon as an instruction.
        asked = {f"./{path.rstrip('/')}": path for path in paths if path not in self._tracked}
        answer = self._ask(*_CHECK_IGNORE, paths=asked) if asked else []
        return {asked[path] for path in answer}

    def tracks(self, path: str) -> bool:
        return path in self._tracked

    def attributes(self, paths: Collection[str]) -> Attributes:
        """A attribute on a folder holds for its files, as those who write `vendor/ linguist-vendored` mean it to."""
        asked = {place for path in paths for place in lineage(path)}
        names = [f"linguist-{attribute}" for attribute in ATTRIBUTES]
        answer = self._ask("check-attr", "--stdin", "-z", *names, paths=asked) if asked else []
        given: Attributes = {}
        for path, name, value in zip(answer[::3], answer[1::3], answer[2::3], strict=True):
            if value != "unspecified":
                given.setdefault(path, {})[name.removeprefix("linguist-")] = value not in ("unset", "false")
        return {
            path: {attribute: is_set for place in lineage(path) for attribute, is_set in given.get(place, {}).items()}
            for path in (paths if given else ())
        }

    def _configured_files(self) -> list[str]:
        """Git's settings, and the global rules that they name, whether or not the files exist yet."""
        home = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
        names = [f"{home}/git/{name}" for name in ("ignore", "attributes", "config")]
        names.append(os.environ.get("GIT_CONFIG_GLOBAL") or "~/.gitconfig")
        settings = self._ask("config", "--list", "--show-origin", "-z")
        for origin, setting in zip(settings[::2], settings[1::2], strict=True):
            key, _, value = setting.partition("\n")
            if origin.startswith("file:"):
                names.append(origin.removeprefix("file:"))
            if key in ("core.excludesfile", "core.attributesfile"):
                names.append(value)
        return names

    def _read_repository(self, watch: Callable[[Path], None]) -> None:
        files = ("index", "info/exclude", "info/attributes", "config")
        options = [word for name in files for word in ("--git-path", name)]
        is_inside, *places = self._run("rev-parse", "--is-inside-work-tree", *options, "--show-cdup").split("\n")
        if is_inside != "true":  # The folder is beside or inside a bare repository.
            self.top = None
            return
        above = self._folder.parents[: places[len(files)].count("../")]
        for place in places[: len(files)]:
            watch(self._folder / place)
        self.settings_file = self._folder / places[len(files) - 1]
        for folder in above:
            watch(folder / ".gitignore")
            watch(folder / ".gitattributes")
        for details, _, path in (row.partition("\t") for row in self._ask("ls-files", "--stage", "-z")):
            self._tracked.add(f"{path}/" if details.startswith(_SUBMODULE_MODE) else path)
        self._tracked |= {place for folder in set(map(parent, self._tracked)) if folder for place in lineage(folder)}
        if above and not self._tracked:
            name = f"./{self._folder.relative_to(above[-1])}"
            if self._ask("-C", str(above[-1]), *_CHECK_IGNORE, paths=[name]):
                self.top = None

    def _ask(self, *arguments: str, paths: Iterable[str] = ()) -> Sequence[str]:
        stdin = b"".join(os.fsencode(path) + b"\0" for path in paths)
        if self.top:
            return self._run(*arguments, stdin=stdin).split("\0")[:-1]
        with tempfile.TemporaryDirectory(prefix="codefilter-") as empty:
            Path(empty, "objects").mkdir()
            Path(empty, "refs").mkdir()
            Path(empty, "HEAD").write_text("ref: refs/heads/main\n")
            return self._run(f"--git-dir={empty}", "--work-tree=.", *arguments, stdin=stdin).split("\0")[:-1]

    def _run(self, *arguments: str, stdin: bytes = b"") -> str:
        command = ["-C", str(self._folder), *_NO_MONITOR, *arguments]
        statuses = (0, 1) if "check-ignore" in arguments else (0,)  # Status 1 says that no path is ignored.
        return os.fsdecode(run_git(command, _ENVIRONMENT, ANSWER_SECONDS, stdin, statuses))


def repository_top(folder: Path) -> Path | None:
    return next(filter(_holds_repository, (folder, *folder.parents)), None)


def _holds_repository(folder: Path) -> bool:
    """An empty `.git` folder is none. A damaged repository is one, so that git's refusal is reported."""
    git = f"{folder}/.git"
    if os.path.isdir(git):  # noqa: PTH112 - Unlike Path's, these do not raise where access is denied.
        return not os.access(git, os.R_OK) or bool(os.listdir(git))  # noqa: PTH208
    return os.path.lexists(git)

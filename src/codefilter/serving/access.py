"""Access control: keys, and checks against other sites' pages. A judge never decides what a caller may see."""

import base64
import hashlib
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from codefilter.errors import InputError
from codefilter.serving.options import KEY_VARIABLE, ServeOptions
from codefilter.serving.requests import RequestError

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
MIN_KEY_CHARACTERS = 16


@dataclass(frozen=True)
class Grant:
    repositories: tuple[str, ...]
    is_admin: bool  # It may also read the metrics and use the switch.


class Access:
    def __init__(self, options: ServeOptions, repositories: Collection[str], is_loopback: bool) -> None:
        self._admin = Grant(tuple(repositories), is_admin=True)
        self._grants: dict[bytes, Grant] = {}  # Keyed by hash, so that a look-up's time says nothing of a key.
        for number, entry in enumerate(options.keys, 1):
            self._add_key(entry, f"--key number {number}")  # The entry is not shown: it may be the key itself.
        if os.environ.get(KEY_VARIABLE):
            self._add_key(KEY_VARIABLE, KEY_VARIABLE)
        if not (is_loopback or self._grants):
            raise InputError(f"Listening beyond loopback needs a key: put one in {KEY_VARIABLE}, or use --key.")
        # Beyond loopback the server has names that it cannot know, and a page that borrows one still lacks the key.
        names = (*LOOPBACK_NAMES, options.host, *options.allow_hosts)
        self._hosts = {_host_name(name) or name for name in names} if is_loopback else None

    def check_browser(self, headers: Mapping[str, str]) -> None:
        """A page can point its own name at 127.0.0.1 (Host), or send a request there from anywhere (Origin)."""
        host = headers.get("host", "").lower()
        if self._hosts is not None and _host_name(host) not in self._hosts:
            raise RequestError(403, "This server does not go by that name. If it should, add it with --allow-host.")
        if headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
            raise RequestError(403, "Requests from other sites' pages are refused.")

    def grant(self, headers: Mapping[str, str]) -> Grant:
        """Editors send a key as a bearer token; a browser sends it as the password, with any user name."""
        if not self._grants:
            return self._admin
        scheme, _, credentials = headers.get("authorization", "").partition(" ")
        key = credentials.strip().encode()
        if scheme.lower() == "basic":
            try:
                key = base64.b64decode(key).partition(b":")[2]
            except ValueError:
                key = b""
        if grant := self._grants.get(hashlib.sha256(key).digest()):
            return grant
        raise RequestError(401, "This server needs a key, sent as `Authorization: Bearer KEY`.")

    def _add_key(self, entry: str, title: str) -> None:
        variable, is_limited, listed = entry.partition("=")
        key, names = os.environ.get(variable, "").strip(), tuple(name.strip() for name in listed.split(","))
        if len(key) < MIN_KEY_CHARACTERS or not (key.isascii() and key.isprintable()):
            raise InputError(
                f"{title}: the environment variable must hold a key of {MIN_KEY_CHARACTERS} or more ASCII characters."
            )
        if is_limited and not set(names) <= set(self._admin.repositories):
            raise InputError(f"{title}: after `=`, list some of {', '.join(self._admin.repositories)}.")
        grant = Grant(names, is_admin=False) if is_limited else self._admin
        if self._grants.setdefault(hashlib.sha256(key.encode()).digest(), grant) != grant:
            raise InputError(f"{title}: another variable holds the same key, for other repositories.")


def _host_name(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None

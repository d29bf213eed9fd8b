"""Detecting a repository's licence. It is what the repository declares, not legal advice."""

import re
from email.parser import BytesHeaderParser

from codefilter.repository.record import UNKNOWN_LICENCE
from codefilter.repository.selection import Listing

MAX_LICENCE_BYTES = 500_000

_LICENCE_FILE = re.compile(r"(?:[^/]+\.dist-info/(?:licenses/)?)?(?:(?:un)?licen[sc]e|copying)[^/]*", re.IGNORECASE)
_METADATA_FILE = re.compile(r"[^/]+\.dist-info/METADATA")
# The phrase that comes first wins, since licences name one another further down.
_PHRASES = {
    "AGPL-3.0": "gnu affero general public license version 3",
    "LGPL-3.0": "gnu lesser general public license version 3",
    "LGPL-2.1": "gnu lesser general public license version 2 1",
    "GPL-3.0": "gnu general public license version 3",
    "GPL-2.0": "gnu general public license version 2",
    "MPL-2.0": "mozilla public license (?:version|v) 2 0",
    "Apache-2.0": "apache license version 2 0",
    "MIT": "permission is hereby granted free of charge to any person obtaining a copy of this software|^mit license",
    "ISC": "permission to use copy modify and (?:or )?distribute this software for any purpose with or without fee",
    "BSD-3-Clause": "redistribution and use in source and binary forms.{0,1200}endorse or promote",
    "BSD-2-Clause": "redistribution and use in source and binary forms",
    "Unlicense": "free and unencumbered software released into the public domain",
}


def find_licence(listing: Listing) -> str:
    paths = sorted(path for path, size in listing.sizes.items() if size <= MAX_LICENCE_BYTES)
    metadata_files = [path for path in paths if _METADATA_FILE.fullmatch(path)]
    licence_files = [path for path in paths if _LICENCE_FILE.fullmatch(path)]
    metadata = BytesHeaderParser().parsebytes(b"".join(listing.read(metadata_files)))
    if expression := metadata["License-Expression"]:
        return str(expression)
    licences = set(map(_recognise, listing.read(licence_files))) - {UNKNOWN_LICENCE}
    classifiers = map(str, metadata.get_all("Classifier", []))
    licences = licences or {line.rpartition(" :: ")[2] for line in classifiers if line.startswith("License ::")}
    return ", ".join(sorted(licences)) or str(metadata["License"] or UNKNOWN_LICENCE).partition("\n")[0][:100]


def _recognise(content: bytes) -> str:
    words = " ".join(re.findall(r"[a-z0-9]+", content[:20_000].decode("ascii", "replace").lower()))
    starts = {name: match.start() for name, phrase in _PHRASES.items() if (match := re.search(phrase, words))}
    return min(starts, key=starts.__getitem__, default=UNKNOWN_LICENCE)

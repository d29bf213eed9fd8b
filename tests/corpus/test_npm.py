import io
import tarfile

import pytest

from codefilter.corpus.npm import package_folder
from codefilter.corpus.origins import open_source
from codefilter.corpus.sources import parse_source, project_of
from codefilter.errors import InputError
from codefilter.params.schema import IngestParams
from codefilter.repository.selection import select_files

PARAMS = IngestParams(languages=["typescript"])


def source_of(spec, cache):
    [found] = [
        dict(zip(paths := select_files(one.listing, one.rules).paths, one.listing.read(paths), strict=True))
        for one in open_source(parse_source(spec, cache), PARAMS, cache)
    ]
    return found


def test_a_package_is_pinned_and_its_versions_are_one_project(tmp_path):
    source = parse_source(" npm:@acme/cart@1.2.3-rc.1 ", tmp_path)
    assert (source.name, source.kind, project_of(source)) == ("acme--cart", "npm", "npm:@acme/cart")
    for spec in ("npm:cart", "npm:cart@^1.2.3", "npm:--registry=x@1.0.0", "npm:cart@1.0.0/../x"):
        with pytest.raises(InputError, match="one exact version"):
            parse_source(spec, tmp_path)


def test_compiled_copies_of_its_source_are_left_out(tmp_path):
    (folder := package_folder("cart", tmp_path)).mkdir(parents=True)
    with tarfile.open(folder / "1.0.0.tgz", "w:gz") as archive:
        for path in ("src/b.ts", "lib/a.js", "types/a.d.ts", "src/a.ts"):
            member = tarfile.TarInfo(f"package/{path}")
            member.size = len(path)
            archive.addfile(member, io.BytesIO(path.encode()))
    assert source_of("npm:cart@1.0.0", tmp_path) == {"src/a.ts": b"src/a.ts", "src/b.ts": b"src/b.ts"}
    (folder / "1.0.0.tgz").write_bytes(b"half a download")
    with pytest.raises(InputError, match="is damaged"):
        source_of("npm:cart@1.0.0", tmp_path)


@pytest.mark.slow
def test_npm_fetches_a_package(tmp_path):
    assert list(source_of("npm:is-number@7.0.0", tmp_path)) == ["index.js"]
    with pytest.raises(InputError, match="npm says"):
        source_of("npm:is-number@0.0.99", tmp_path)

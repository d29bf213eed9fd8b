"""Each language through the commands: which files it reads, whose chunks it gets, and which filters accept it."""

from dataclasses import replace

import pytest
from corpus.builders import commit, write_folder, write_lines

from codefilter import Cursor, Filter, api
from codefilter.bundle.bundle import Bundle
from codefilter.errors import InputError
from codefilter.languages import LANGUAGES, language_of, split_imports
from codefilter.params.file import load_params
from codefilter.params.schema import IngestParams, Params
from codefilter.repository.files import read_folder

FAMILIES = [{"py"}, {"java"}, {"c", "h", "cpp"}, {"ts", "tsx", "js", "jsx"}, {"go"}, {"rs"}, {"cs"}]
EXTENSIONS = sorted(set().union(*FAMILIES))


def family_of(extension):
    return next(family for family in FAMILIES if extension in family)


def extensions_of(paths):
    return {path.rpartition(".")[2] for path in paths}


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """A file of each extension. They share one line, and are no copies of each other."""
    files = {
        f"in_{extension}.{extension}": "total = price(cart, customer);\n"
        + "".join(f"{extension}_{row} = {extension}_step({row});\n" for row in range(6))
        for extension in EXTENSIONS
    }
    return write_folder(tmp_path_factory.mktemp("mixed"), files)


def test_every_language_is_in_a_family_here():
    assert {language_of(f"a.{extension}").name for extension in EXTENSIONS} == set(LANGUAGES)


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_cursor_gets_the_chunks_of_its_relatives_and_no_others(mixed, extension):
    chunks = api.retrieve(mixed, f"in_{extension}.{extension}", 2)["chunks"]
    assert extensions_of(chunk["path"] for chunk in chunks) == family_of(extension) - {extension}


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_language_is_read_with_its_relatives(mixed, extension):
    files, _ = read_folder(mixed, IngestParams(languages=[language_of(f"a.{extension}").name]))
    assert extensions_of(file.path for file in files) == family_of(extension)


def test_a_filter_serves_the_relatives_of_its_languages(trained, mixed):
    bundle = Bundle.open(trained.bundle)
    bundle = replace(bundle, manifest=bundle.manifest.model_copy(update={"languages": ["c"], "judge": "light"}))
    loaded = Filter.from_bundle(bundle, bundle.adapt(Params(), ["filter.thresholds.more=0"]))
    decisions = loaded.select(Cursor.in_file(mixed, "in_h.h", 2), repo=mixed).decisions
    assert decisions and extensions_of(decision.chunk.path for decision in decisions) <= {"c", "cpp"}
    with pytest.raises(InputError, match="labelled for c, not go"):
        loaded.select(Cursor.in_file(mixed, "in_go.go", 2), repo=mixed)


def test_what_compilers_and_designers_write_is_left_out(tmp_path):
    written = ["a.ts", "b.tsx", "c.d.ts", "c.js", "Form.cs"]
    write_folder(tmp_path, dict.fromkeys([*written, "a.js", "b.js", "Form.Designer.cs", "Api.g.cs", "api.pb.go"], "x"))
    files, _ = read_folder(tmp_path, IngestParams(languages=list(LANGUAGES)))
    assert {file.path for file in files} == set(written)


@pytest.mark.parametrize(
    ("path", "header"),
    [
        ("a.go", 'import (\n\t"shop"\n\t"cart"\n)'),
        ("a.rs", "pub use shop::{\n    cart,\n};"),
        ("a.cs", "using shop.cart;"),
        ("a.c", "# include <shop/cart>"),
        ("a.js", "const {\n  cart,\n} = require('shop');"),
        ("a.tsx", "import { cart } from 'shop';"),
    ],
)
def test_imports_are_told_from_code(path, header):
    names, code = split_imports(f"{header}\ntotal(price);\n", language_of(path))
    assert names >= {"shop", "cart"} and code.strip() == "total(price);"


def languages_found(root, *sources):
    return load_params(api.init(root / "workspace", sources=list(map(str, sources))) / "params.yaml").ingest.languages


def test_init_finds_the_languages_of_each_kind_of_source(tmp_path):
    web = write_folder(tmp_path / "web", dict.fromkeys(["a.tsx", "b.ts", "node_modules/c.js", "d.rb"], "x"))
    commit(tmp_path / "driver", dict.fromkeys(["a.c", "a.h"], "x"))
    rows = write_lines(tmp_path / "rows.jsonl", [{"repository": "r", "path": "a.rs", "content": "x"}])
    found = languages_found(tmp_path, web, f"{tmp_path}/driver@main", rows, "click==8.1.7")
    assert found == ["python", "c", "typescript", "tsx", "rust"]


def test_init_passes_over_a_stray_script(tmp_path):
    service = write_folder(tmp_path / "service", {f"m{number}.go": "x" for number in range(30)} | {"release.py": "x"})
    assert languages_found(tmp_path, service) == ["go"]


def test_init_says_when_it_found_no_language(tmp_path, capfd):
    assert languages_found(tmp_path, f"file://{tmp_path}/gone.git") == ["python"]
    stderr = capfd.readouterr().err
    assert "gone.git" in stderr and "known language" in stderr

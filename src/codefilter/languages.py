"""What the pipeline knows about each programming language. A language is an entry here, not a branch elsewhere."""

import builtins
import io
import keyword
import re
from dataclasses import dataclass
from pathlib import PurePosixPath

IDENTIFIER = re.compile(r"[^\W\d]\w*")
WORD = re.compile(r"\w+|[^\w\s]")
NAME_PART = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])")
HEADER_CHARACTERS = 8000  # Imports are looked for in this much of a file's start.


@dataclass(frozen=True)
class Language:
    name: str
    extensions: tuple[str, ...]
    line_comment: str
    keywords: frozenset[str]
    builtins: frozenset[str]  # A call to one of these is not taken for the repository's own API.
    grammar: str  # The function that returns its tree-sitter grammar, as module:name.
    # A tree-sitter query. @body, @call and @statement are possible targets; @defined, the name of a @definition, and
    # @callee tell the repository's own APIs from others; nothing inside @prose or @import is a target.
    query: str
    import_line: str  # A regular expression for one import, for code that has no time to parse.
    failing_statement: str  # It fails when it is run, and compiles at the start of any function.
    stubs: tuple[str, ...] = ()  # Files with these extensions hold only signatures, and are never targets.


def _words(*lines: str) -> frozenset[str]:
    return frozenset(" ".join(lines).split())


PYTHON = Language(
    name="python",
    extensions=(".py", ".pyi"),
    stubs=(".pyi",),
    line_comment="#",
    keywords=frozenset(keyword.kwlist),
    builtins=frozenset(name for owner in (builtins, str, list, dict, set, io.StringIO) for name in dir(owner)),
    grammar="tree_sitter_python:language",
    query="""
        (function_definition name: (identifier) @defined body: (block) @body) @definition
        (class_definition name: (identifier) @defined) @definition
        (call function: [(identifier) @callee (attribute attribute: (identifier) @callee)]) @call
        (block (_) @statement)
        (module (_) @statement)
        (comment) @prose
        (expression_statement . (string) .) @prose
        [(import_statement) (import_from_statement) (future_import_statement)] @import
    """,
    import_line=r"^[ \t]{0,16}(?:from [\w.]+ )?import (?:\([^()]{0,4000}\)|.*)",
    failing_statement="raise NotImplementedError",
)

_C_FAMILY = "break case catch class const continue default do else enum false for if new return static switch this"
_C_FAMILY += " throw true try void while private protected public"

JAVA = Language(
    name="java",
    extensions=(".java",),
    line_comment="//",
    keywords=_words(
        _C_FAMILY,
        "abstract boolean byte char double extends final finally float implements import instanceof int interface",
        "long null package short super synchronized throws var volatile",
    ),
    builtins=_words("add append close contains equals format get hashCode isEmpty length of put remove size toString"),
    grammar="tree_sitter_java:language",
    query="""
        (method_declaration name: (identifier) @defined) @definition
        (method_declaration body: (block) @body)
        (constructor_declaration name: (identifier) @defined body: (_) @body) @definition
        [(class_declaration name: (_) @defined) (interface_declaration name: (_) @defined)
         (enum_declaration name: (_) @defined) (record_declaration name: (_) @defined)] @definition
        (method_invocation name: (identifier) @callee) @call
        (object_creation_expression type: (type_identifier) @callee) @call
        (block (_) @statement)
        [(line_comment) (block_comment)] @prose
        [(import_declaration) (package_declaration)] @import
    """,
    import_line=r"^import .*",
    failing_statement="if (true) throw new Error();",  # Without the condition, what follows would be unreachable.
)

CPP = Language(
    name="cpp",
    extensions=(".cpp", ".cc", ".cxx", ".hpp", ".hh", ".hxx", ".h"),
    line_comment="//",
    keywords=_words(
        _C_FAMILY,
        "auto bool char constexpr delete double explicit float inline int long namespace noexcept nullptr operator",
        "override short sizeof std struct template typedef typename unsigned using virtual",
    ),
    builtins=_words("at back begin c_str clear data empty end find front get insert max min move push_back size swap"),
    grammar="tree_sitter_cpp:language",
    query="""
        (function_declarator declarator: [(identifier) @defined (field_identifier) @defined
                                          (qualified_identifier name: (identifier) @defined)])
        (function_definition body: (compound_statement) @body) @definition
        [(declaration) (field_declaration)] @definition
        [(class_specifier name: (type_identifier) @defined body: (_))
         (struct_specifier name: (type_identifier) @defined body: (_))] @definition
        (call_expression function: [(identifier) @callee (field_expression field: (field_identifier) @callee)
                                    (qualified_identifier name: (identifier) @callee)]) @call
        (compound_statement (_) @statement)
        (comment) @prose
        [(preproc_include) (using_declaration)] @import
    """,
    import_line=r"^(?:#include|using) .*",
    failing_statement="__builtin_trap();",  # It needs no header, and is allowed where exceptions are not.
)

TYPESCRIPT = Language(
    name="typescript",
    extensions=(".ts", ".mts", ".cts"),
    line_comment="//",
    keywords=_words(
        _C_FAMILY,
        "any as async await boolean export extends finally from function implements import in instanceof interface",
        "let null number of readonly string super type typeof undefined var",
    ),
    builtins=_words("add delete filter find forEach get has includes join keys log map push set slice then toString"),
    grammar="tree_sitter_typescript:language_typescript",
    query="""
        [(function_declaration name: (_) @defined body: (statement_block) @body)
         (method_definition name: (property_identifier) @defined body: (statement_block) @body)
         (class_declaration name: (_) @defined) (abstract_class_declaration name: (_) @defined)
         (interface_declaration name: (_) @defined) (type_alias_declaration name: (_) @defined)
         (enum_declaration name: (_) @defined)
         (variable_declarator name: (identifier) @defined value: (arrow_function))] @definition
        (arrow_function body: (statement_block) @body)
        (call_expression function: [(identifier) @callee (member_expression property: (_) @callee)]) @call
        (new_expression constructor: (identifier) @callee) @call
        (statement_block (_) @statement)
        (program (_) @statement)
        (comment) @prose
        (import_statement) @import
    """,
    import_line=r"^import (?:[^{}\n]{0,200}\{[^{}]{0,4000}\})?.*",
    failing_statement="if (Date.now()) throw new Error();",  # The type checker would see through `true`.
)

LANGUAGES = {language.name: language for language in (PYTHON, JAVA, CPP, TYPESCRIPT)}

# Languages that are only counted, so that a user learns what was not read.
_UNSUPPORTED = {
    "c": ".c", "c#": ".cs", "clojure": ".clj .cljs", "cuda": ".cu .cuh", "cython": ".pyx .pxd", "dart": ".dart",
    "elixir": ".ex .exs", "erlang": ".erl", "f#": ".fs", "fortran": ".f .f90", "go": ".go", "groovy": ".groovy",
    "haskell": ".hs", "javascript": ".js .jsx .mjs .cjs", "julia": ".jl", "jupyter": ".ipynb", "kotlin": ".kt .kts",
    "lua": ".lua", "objective-c": ".m .mm", "ocaml": ".ml .mli", "perl": ".pl .pm", "php": ".php",
    "powershell": ".ps1", "r": ".r .R", "ruby": ".rb", "rust": ".rs", "scala": ".scala", "shell": ".sh .bash .zsh",
    "solidity": ".sol", "sql": ".sql", "svelte": ".svelte", "swift": ".swift", "terraform": ".tf", "tsx": ".tsx",
    "visual basic": ".vb", "vue": ".vue", "zig": ".zig",
}  # fmt: skip
_NAME_OF_EXTENSION = {extension: name for name, extensions in _UNSUPPORTED.items() for extension in extensions.split()}
_NAME_OF_EXTENSION |= {extension: name for name, language in LANGUAGES.items() for extension in language.extensions}


def language_family(name: str) -> str:
    """The family of a language. Code in one member helps to complete the others."""
    return {"c": "cpp", "cuda": "cpp", "javascript": "typescript", "tsx": "typescript"}.get(name, name)


def language_name(path: str) -> str | None:
    """The programming language of a file, whether or not it is one of LANGUAGES."""
    return _NAME_OF_EXTENSION.get(path[path.rfind(".") :])


def language_of(path: str) -> Language | None:
    extension = PurePosixPath(path).suffix
    return next((language for language in LANGUAGES.values() if extension in language.extensions), None)


def identifiers(text: str, language: Language) -> set[str]:
    return set(IDENTIFIER.findall(text)) - language.keywords


def name_parts(text: str) -> set[str]:
    """The lower-case words inside names: `readFile` and `file_reader` share `file`."""
    return set(map(str.lower, NAME_PART.findall(text)))


def split_imports(prefix: str, language: Language) -> tuple[set[str], str]:
    """The names in a file's imports, of modules too, and the file without them."""
    head, pattern = prefix[:HEADER_CHARACTERS], re.compile(language.import_line, re.MULTILINE)
    return identifiers("\n".join(pattern.findall(head)), language), pattern.sub("", head) + prefix[HEADER_CHARACTERS:]


def normalize_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def split_lines(text: str) -> list[str]:
    """Lines without their ends, as a parser counts them: `str.splitlines` would also break at a form feed."""
    return text.removesuffix("\n").split("\n") if text else []

"""What the pipeline knows about each programming language. A language is an entry here, not a branch elsewhere."""

import builtins
import io
import keyword
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

IDENTIFIER = re.compile(r"[^\W\d]\w*")
WORD = re.compile(r"\w+|[^\w\s]")
NAME_PART = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])")
HEADER_CHARACTERS = 8000  # Imports are looked for in this much of a file's start.
_STRING = r""""{3}(?s:.*?)"{3}|`(?:\\.|[^`\\])*`|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""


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
    family: str = ""  # The language whose files this one's can use, if it is not the first of its family.
    string_literal: str = _STRING  # A regular expression for a string or a character, whose brackets do not count.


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

# Using a component is calling it. Its name starts with a capital, unlike an HTML element's.
_JSX_QUERY = """
    ([(jsx_opening_element name: (identifier) @callee) (jsx_self_closing_element name: (identifier) @callee)] @call
     (#match? @callee "^[A-Z]"))
"""

TSX = replace(
    TYPESCRIPT,
    name="tsx",
    extensions=(".tsx",),
    family="typescript",
    grammar="tree_sitter_typescript:language_tsx",
    query=TYPESCRIPT.query + _JSX_QUERY,
)

JAVASCRIPT = replace(
    TYPESCRIPT,
    name="javascript",
    extensions=(".js", ".jsx", ".mjs", ".cjs"),
    family="typescript",
    keywords=TYPESCRIPT.keywords - _words("any as boolean number readonly string type"),
    grammar="tree_sitter_javascript:language",
    query="""
        [(function_declaration name: (_) @defined body: (statement_block) @body)
         (method_definition name: (property_identifier) @defined body: (statement_block) @body)
         (class_declaration name: (_) @defined)
         (variable_declarator name: (identifier) @defined value: [(arrow_function) (function_expression)])
         (assignment_expression left: (member_expression property: (_) @defined)
                                right: [(arrow_function) (function_expression)])] @definition
        [(arrow_function body: (statement_block) @body) (function_expression body: (statement_block) @body)]
        (call_expression function: [(identifier) @callee (member_expression property: (_) @callee)]) @call
        (new_expression constructor: (identifier) @callee) @call
        (statement_block (_) @statement)
        (program (_) @statement)
        (comment) @prose
        (import_statement) @import
        ((call_expression function: (identifier) @_name) @import (#eq? @_name "require"))
    """
    + _JSX_QUERY,
    import_line=TYPESCRIPT.import_line + r"|^(?:const|let|var) (?:\{[^{}]{0,4000}\}|[\w$]+) = require\(.*",
)

GO = Language(
    name="go",
    extensions=(".go",),
    line_comment="//",
    keywords=_words(
        "any bool break byte case chan const continue default defer else error fallthrough false for func go goto if",
        "import int interface map nil package range return select string struct switch true type var",
    ),
    builtins=_words("append cap close copy delete len make max min new panic Close Error Errorf Len Sprintf String"),
    grammar="tree_sitter_go:language",
    query="""
        [(function_declaration name: (_) @defined) (method_declaration name: (_) @defined)
         (method_elem name: (_) @defined) (type_spec name: (_) @defined) (type_alias name: (_) @defined)] @definition
        [(function_declaration body: (block (statement_list) @body))
         (method_declaration body: (block (statement_list) @body))]
        (call_expression function: [(identifier) @callee (selector_expression field: (_) @callee)]) @call
        (composite_literal type: [(type_identifier) @callee (qualified_type name: (_) @callee)]) @call
        (statement_list (_) @statement)
        (comment) @prose
        [(import_declaration) (package_clause)] @import
    """,
    import_line=r"^import (?:\([^()]{0,4000}\)|.*)",
    failing_statement='if true { panic("unreachable") };',  # Without the condition, `go vet` would object.
    string_literal=rf"`[^`]*`|{_STRING}",
)

RUST = Language(
    name="rust",
    extensions=(".rs",),
    line_comment="//",
    keywords=_words(
        "as async await bool break const continue crate dyn else enum extern false fn for if impl in let loop match",
        "mod move mut pub ref return self Self static str struct super trait true type unsafe use usize where while",
    ),
    builtins=_words(
        "Err Ok Some as_ref as_str clone collect contains default expect fmt from get insert into is_empty iter len",
        "map new next push to_string unwrap",
    ),
    grammar="tree_sitter_rust:language",
    query="""
        [(function_item name: (_) @defined body: (block) @body) (function_signature_item name: (_) @defined)
         (struct_item name: (_) @defined) (enum_item name: (_) @defined) (trait_item name: (_) @defined)
         (type_item name: (_) @defined) (macro_definition name: (_) @defined)
         (impl_item type: [(type_identifier) @defined (generic_type type: (type_identifier) @defined)])] @definition
        (call_expression function: [(identifier) @callee (field_expression field: (field_identifier) @callee)
                                    (scoped_identifier name: (identifier) @callee)]) @call
        (macro_invocation macro: (identifier) @callee) @call
        (struct_expression name: (type_identifier) @callee) @call
        (block (_) @statement)
        [(line_comment) (block_comment)] @prose
        [(use_declaration) (extern_crate_declaration) (mod_item !body)] @import
    """,
    import_line=r"^(?:pub(?:\(\w+\))? )?use [^;]{0,4000};",
    failing_statement="if true { panic!(); }",
    # An apostrophe that is not closed after one character starts a lifetime or a label.
    string_literal=r"""(?s:\bb?r(?P<hashes>#*)".*?"(?P=hashes)|"(?:\\.|[^"\\])*")|'(?:\\.[^'\n]*|[^'\\])'""",
)

CSHARP = Language(
    name="csharp",
    extensions=(".cs",),
    line_comment="//",
    keywords=_words(
        _C_FAMILY,
        "abstract as async await base bool byte char checked decimal delegate double event explicit extern finally",
        "fixed float foreach goto implicit in int interface internal is lock long namespace null object operator out",
        "override params readonly ref sbyte sealed short sizeof stackalloc string struct typeof uint ulong unchecked",
        "unsafe ushort using var virtual volatile yield",
    ),
    builtins=_words("Add Any Append Contains Dispose Equals Format GetHashCode Remove Select ToString Where nameof"),
    grammar="tree_sitter_c_sharp:language",
    query="""
        [(method_declaration name: (_) @defined) (constructor_declaration name: (_) @defined)
         (property_declaration name: (_) @defined) (class_declaration name: (_) @defined)
         (interface_declaration name: (_) @defined) (struct_declaration name: (_) @defined)
         (enum_declaration name: (_) @defined) (record_declaration name: (_) @defined)] @definition
        [(method_declaration body: (block) @body) (constructor_declaration body: (block) @body)]
        (invocation_expression function: [
            (identifier) @callee (generic_name (identifier) @callee)
            (member_access_expression name: [(identifier) @callee (generic_name (identifier) @callee)])]) @call
        (object_creation_expression type: [(identifier) @callee (generic_name (identifier) @callee)]) @call
        (block (_) @statement)
        [(comment) (documentation_comment)] @prose
        (using_directive) @import
        (file_scoped_namespace_declaration name: (_) @import)
    """,
    import_line=r"^(?:global )?using [^(\n]*;",
    # The compiler would see through a constant, and warn that what follows is unreachable.
    failing_statement='if ("".Length == 0) throw new System.Exception();',
    string_literal=rf'@\$?"(?:""|[^"])*"|{_STRING}',
)

C = Language(
    name="c",
    extensions=(".c",),  # A header may be C++'s, whose grammar reads both.
    family="cpp",
    line_comment="//",
    keywords=_words(
        "NULL bool break case char const continue default do double else enum extern false float for goto if inline",
        "int long return short signed sizeof static struct switch true typedef union unsigned void volatile while",
    ),
    builtins=_words("assert calloc fprintf free malloc memcmp memcpy memset printf snprintf strcmp strlen"),
    grammar="tree_sitter_c:language",
    query="""
        (function_declarator declarator: (identifier) @defined)
        (function_definition body: (compound_statement) @body) @definition
        (declaration) @definition
        [(struct_specifier name: (type_identifier) @defined body: (_))
         (type_definition declarator: (type_identifier) @defined) (preproc_function_def name: (_) @defined)] @definition
        (call_expression function: [(identifier) @callee (field_expression field: (field_identifier) @callee)]) @call
        (compound_statement (_) @statement)
        (comment) @prose
        (preproc_include) @import
    """,
    import_line=r"^#[ \t]{0,8}include.*",
    failing_statement=CPP.failing_statement,
)

LANGUAGES = {
    language.name: language for language in (PYTHON, JAVA, CPP, C, TYPESCRIPT, TSX, JAVASCRIPT, GO, RUST, CSHARP)
}

# Languages that are only counted, so that a user learns what was not read.
_UNSUPPORTED = {
    "clojure": ".clj .cljs", "cuda": ".cu .cuh", "cython": ".pyx .pxd", "dart": ".dart", "elixir": ".ex .exs",
    "erlang": ".erl", "f#": ".fs", "fortran": ".f .f90", "groovy": ".groovy", "haskell": ".hs", "julia": ".jl",
    "jupyter": ".ipynb", "kotlin": ".kt .kts", "lua": ".lua", "objective-c": ".m .mm", "ocaml": ".ml .mli",
    "perl": ".pl .pm", "php": ".php", "powershell": ".ps1", "r": ".r .R", "ruby": ".rb", "scala": ".scala",
    "shell": ".sh .bash .zsh", "solidity": ".sol", "sql": ".sql", "svelte": ".svelte", "swift": ".swift",
    "terraform": ".tf", "visual basic": ".vb", "vue": ".vue", "zig": ".zig",
}  # fmt: skip
_NAME_OF_EXTENSION = {extension: name for name, extensions in _UNSUPPORTED.items() for extension in extensions.split()}
_NAME_OF_EXTENSION |= {extension: name for name, language in LANGUAGES.items() for extension in language.extensions}
_FAMILIES = {"cuda": "cpp"} | {name: language.family for name, language in LANGUAGES.items() if language.family}


def language_family(name: str) -> str:
    """The family of a language. Code in one member helps to complete the others."""
    return _FAMILIES.get(name, name)


def with_relatives(names: Iterable[str]) -> list[str]:
    """These languages and the rest of their families, which are read and filtered together."""
    families = set(map(language_family, names))
    return [name for name in LANGUAGES if language_family(name) in families]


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
    # A pattern that starts with a line end is not tried at every character.
    parts = re.split(f"\n({language.import_line})", "\n" + prefix[:HEADER_CHARACTERS], flags=re.MULTILINE)
    return identifiers("\n".join(parts[1::2]), language), "\n".join(parts[::2])[1:] + prefix[HEADER_CHARACTERS:]


def normalize_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def split_lines(text: str) -> list[str]:
    """Lines without their ends, as a parser counts them: `str.splitlines` would also break at a form feed."""
    return text.removesuffix("\n").split("\n") if text else []

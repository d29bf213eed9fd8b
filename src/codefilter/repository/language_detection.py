"""Telling a programming language from text alone, for an editor that sends no path and a file that is not saved."""

import re

SAMPLE_CHARACTERS = 2000  # They are read on each side of the cursor.

# For each language, lines that the others here hardly ever have. A pattern is matched after a line's indentation.
_SIGNS = {
    "python": r"(?:async )?def \w+\(.*[:(,]$|class \w+(?:\(.*\))?:$|from [\w.]+ import |import [\w.]+(?: as \w+)?$"
    r"|(?:if|elif|for|while|with|except|else|try|finally)\b.*:$|self\.\w+ = .*[^;]$|raise \w+\(",
    "go": r"package \w+$|func (?:\(.*\) )?\w+.*[(\[]|(?:for |if )?\w+(?:, \w+)* := |if err != nil|import (?:\($|\")"
    r"|type \w+ (?:struct|interface) \{|defer \w|fmt\.\w+\(|.* [=!]= nil \{$",
    "rust": r"(?:pub(?:\(\w+\))? )?(?:async )?fn \w|let mut |(?:pub )?use \w+::|impl[ <]|#\[\w|pub (?:struct|enum|mod) "
    r"|\w+!\(|(?:if )?let (?:Some|Ok)\(|match .*\{$|let .*(?:::|\?;$|&)",
    "typescript": r"(?:export )?const (?:\w+(?::.*)?|\{.*\}|\[.*\]) = |(?:async )?function\b[^$]*$|export \w"
    r"|import .* from ['\"]|console\.\w+\(|module\.exports|.*(?:\) => \{$| [=!]== )|interface \w+ \{",
    "java": r"import (?:static )?[\w.*]+;|package [\w.]+;|@Override|System\.out\."
    r"|(?:public|private|protected) [\w<>\[\], .?]+ [a-z]\w*(?:\(.*\{$|;| = )|public (?:final )?class \w+.*\{$",
    "csharp": r"using [\w.]+;|namespace [A-Z][\w.]+;?$|Console\.\w+\(|foreach \(var |.*\{ get;|#region"
    r"|/// </?(?:summary|param)|(?:public|private|protected|internal) [\w<>\[\], .?]+ [A-Z]\w*\(.*\)$",
    "cpp": r"#\s?(?:include|define|ifn?def|pragma)\b|.*\bstd::|template ?<|(?:public|private):$|\w+->\w.*;$|typedef "
    r"|(?:static )?(?:void|int|char) \*?\w+\(",
    "kotlin": r"(?:(?:private|override|suspend) )*fun \w|(?:private )?val \w+(?::.*)? = |data class ",
    "ruby": r"end$|require(?:_relative)? ['\"]|.* do(?: \|.*\|)?$|def [\w.]+[?!]?$|attr_\w+ :|elsif ",
    "php": r"<\?php|\$\w+(?:->\w+)* ?[=(].*;$|(?:public|private|protected) function ",
    "shell": r"(?:fi|done|esac)$|#!.*sh$|.*; (?:then|do)$|echo [\"$]",
}
_PATTERNS = {name: re.compile(rf"\n[ \t]*+(?:{signs})", re.MULTILINE) for name, signs in _SIGNS.items()}
# Weaker signs, for text that has none of those: a whole statement with or without braces and a semicolon.
_BRACED_STATEMENT = re.compile(r"\n(?![ \t]*#)[^\n]*(?:;|[\w)] \{)$", re.MULTILINE)
_BARE_STATEMENT = re.compile(
    r"\n[ \t]*+(?:[\w.\[\]]+(?:, \w+)*(?:: [^=\n]+)? ?[-+*/|]?=|(?:await )?[\w.]+\("
    r"|(?:return|yield|assert|raise)\b|@\w)"
)
_CODE_LINE = re.compile(r"\n[ \t]*+[^\s#].*(?=\n)")


def detect_language(prefix: str, suffix: str) -> str | None:
    """The name of the language that most lines near the cursor show, if one has more than any other."""
    sample = _sample(prefix, suffix)
    (second, _), (most, name) = sorted((len(found.findall(sample)), name) for name, found in _PATTERNS.items())[-2:]
    return name if most > second else None


def could_be(language: str, prefix: str, suffix: str) -> bool:
    """Whether text that `detect_language` cannot place may be in this language. Less than a line may be in any."""
    sample = _sample(prefix, suffix)
    if _BRACED_STATEMENT.search(sample):
        return language != "python"
    return bool(_BARE_STATEMENT.search(sample)) or not _CODE_LINE.search(sample)


def _sample(prefix: str, suffix: str) -> str:
    return f"\n{prefix[-SAMPLE_CHARACTERS:]}{suffix[:SAMPLE_CHARACTERS]}"

"""Joining a completion to the rest of the cursor's line. Benchmarks score the model's text as it is."""

import re

from codefilter.serving.brackets import HIDDEN, TypedClosers, scan, top_level

TOKEN = re.compile(r"\w+|::|[-=]>|[-+*/%<>=!:&|^]=+|\S|\n")
STATEMENT_ENDS = (":", ";", "{")
# A statement has these once, so a completion that writes one has reached the text after the cursor.
SEPARATORS = (*STATEMENT_ENDS, "=", "in", "import")
CONTINUES_EXPRESSION = re.compile(r"\s*([-+*/%<>=!&|^.,?]|(and|or|in|is|as)\b)")


def before_rest_of_line(completion: str, rest: str, closers: TypedClosers) -> str:
    """What to insert before `rest`, the text after the cursor on its line, so that nothing stands there twice.

    With `f(a, ` before the cursor and `)` after it, `b)` and `b):` become `b`; `g(b)` stays, as its bracket is its own.
    """
    written = completion.rstrip()
    if written.endswith(rest) and rest.strip(">") and closers.balances(written.removesuffix(rest), rest):
        return written.removesuffix(rest)  # The line becomes just what the model wrote.
    if (overlap := find_overlap(completion, closers)) is not None:
        return completion[:overlap].rstrip() if rest[0].isspace() else completion[:overlap]
    if (closer := closers.find(completion)) is None:
        unclosed = scan(completion, closers.stack).unclosed
        if not unclosed or closers.balances(completion, rest):
            return completion
        # The rest would fall inside a bracket, a string or a comment that the completion leaves open.
        return "" if re.match(r"\w", rest) else completion[: unclosed[0].start].rstrip()
    if closers.on_line and closers.balances(written, rest) and not written.endswith("["):
        return written  # A model that saw the suffix wrote `a), g(b`.
    return completion[:closer].removesuffix(closers.gap)


def find_overlap(completion: str, closers: TypedClosers) -> int | None:
    """Where a completion, outside its own brackets and strings, starts to write the rest of the line again."""
    rest = closers.gap
    comments = [opener.start for opener in scan(rest, closers.stack).unclosed if opener.closer == "\n"]
    if not (expected := TOKEN.findall(rest[: min(comments, default=None)])):
        return None
    # An operator or a name alone may well come twice, so the match runs to the next word.
    anchor = expected[: next((at + 1 for at, token in enumerate(expected) if at and re.match(r"\w", token)), None)]
    stops = {expected[0]} & set(SEPARATORS)
    if expected[-1] in STATEMENT_ENDS and CONTINUES_EXPRESSION.match(rest):
        stops.add(expected[-1])
    completion = completion[: closers.find(completion)]
    visible, tokens, open_angles = top_level(completion, closers.stack), list(TOKEN.finditer(completion)), 0
    for at, token in enumerate(tokens):
        if visible[token.start()] == HIDDEN:
            continue
        ahead = [following[0] for following in tokens[at : at + len(anchor)]]
        if expected[0] == ">" and rest.startswith(">") and token[0] in ("<", ">"):
            # Directly after the cursor, it closes type arguments or a tag, and those nest.
            open_angles += 1 if token[0] == "<" else -1
            if open_angles < 0:
                return token.start()
        elif token[0] in stops or ahead == anchor[: len(ahead)]:
            return token.start()
    return None


def with_line_ends_of(original: str, completion: str) -> str:
    return completion.replace("\r\n", "\n").replace("\n", "\r\n") if "\r\n" in original else completion


def first_lines(text: str, count: int) -> str:
    """Up to the end of the `count`-th line that is not blank."""
    lines = text.split("\n")
    nonblank = [number for number, line in enumerate(lines) if line.strip()]
    return "\n".join(lines[: nonblank[count - 1] + 1]) if len(nonblank) >= count else text

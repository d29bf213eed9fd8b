"""Fitting a completion into the user's file. Benchmarks score the model's text as it is; editors get this."""

import re

from codefilter.secrets.masking import SOURCE_MASK
from codefilter.serving.brackets import CLOSERS, TypedClosers, scan


def before_rest_of_line(completion: str, rest: str, closers: TypedClosers) -> str:
    """What to insert before `rest`, the text after the cursor on its line, so that nothing stands there twice.

    With `f(a, ` before the cursor and `)` after it, `b)` and `b):` become `b`; `g(b)` stays, as its bracket is its own.
    """
    written, rest = completion.rstrip(), rest.rstrip()
    if written.endswith(rest) and closers.balances(written.removesuffix(rest), rest):
        return written.removesuffix(rest)  # the line becomes just what the model wrote
    if re.search(r"\w", rest) and re.match(re.escape(rest.strip()) + r"(?!\w)", written.lstrip()):
        return ""
    if (closer := closers.find(completion)) is None:
        unclosed = scan(completion, closers.stack).unclosed
        if unclosed and closers.on_line and not closers.balances(completion, rest):
            # The typed closers would end what the completion has opened, instead of what they were typed for.
            return completion[: unclosed[0].start].rstrip()
        return completion
    if closers.on_line and closers.balances(written, rest):
        return written  # a model that saw the suffix wrote `a), g(b`
    # What stands between the cursor and the typed closer may be written again too: `b, c)` before `, c):`.
    between = rest[: closers.find(rest) or 0]
    return completion[:closer].removesuffix(between)


def is_closer_of(completion: str, at: int, closers: TypedClosers) -> bool:
    """Whether the character at `at` closes a bracket that the completion itself has opened."""
    return completion.startswith(CLOSERS, at) and at in scan(completion[: at + 1], closers.stack).matched


def mask_spellings(text: str) -> tuple[str, ...]:
    """How a model copies the mask that stands for a secret: whole, without brackets, in part or in lower case.

    A spelling that `text`, the user's own, holds outside any mask is a name of the user's, and is left out.
    """
    name, text = SOURCE_MASK.strip("<>"), text.replace(SOURCE_MASK, "")
    word = name.partition("_")[0]
    loose = (name, word, name.lower(), name.title(), f"<{word.lower()}", f"<{word.title()}")
    opened = (opener + spelling for spelling in (name, word) if spelling not in text for opener in "<[{")
    return (SOURCE_MASK, f"<{name}", *opened, *(spelling for spelling in loose if spelling not in text))


def with_line_ends_of(original: str, completion: str) -> str:
    return completion.replace("\r\n", "\n").replace("\n", "\r\n") if "\r\n" in original else completion


def first_lines(text: str, count: int) -> str:
    """Up to the end of the `count`-th line that is not blank."""
    lines = text.split("\n")
    filled = [number for number, line in enumerate(lines) if line.strip()]
    return "\n".join(lines[: filled[count - 1] + 1]) if len(filled) >= count else text

"""Fitting a completion into the user's file. Benchmarks score the model's text as it is; editors get this."""

OPENERS, CLOSERS, QUOTES = "([{", ")]}", "\"'"


def without_overlap(completion: str, suffix: str) -> str:
    """Drop the end of a completion that repeats the rest of the line, or closes what that already closes.

    With `f(a, ` before the cursor and `)` after it, `b)` becomes `b`; `g(b)` stays, since its bracket is its own.
    """
    rest, written = suffix.partition("\n")[0].rstrip(), completion.rstrip()
    for length in range(min(len(rest), len(written)), 0, -1):
        if written.endswith(rest[:length]):
            mended = _unbalanced(written) - _unbalanced(written[:-length])
            if mended > 0 or (mended == 0 and length == len(rest)):
                return written[:-length]
    return completion


def with_line_ends_of(original: str, completion: str) -> str:
    return completion.replace("\r\n", "\n").replace("\n", "\r\n") if "\r\n" in original else completion


def first_lines(text: str, count: int) -> str:
    """Up to the end of the `count`-th line that is not blank."""
    lines = text.split("\n")
    filled = [number for number, line in enumerate(lines) if line.strip()]
    return "\n".join(lines[: filled[count - 1] + 1]) if len(filled) >= count else text


def _unbalanced(text: str) -> int:
    brackets = abs(sum(map(text.count, CLOSERS)) - sum(map(text.count, OPENERS)))
    return brackets + sum(text.count(quote) % 2 for quote in QUOTES)

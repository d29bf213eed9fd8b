"""Prompt lookup: guessing the next tokens from where the last ones stood before, so that one pass can check several."""

from collections.abc import Callable

from codefilter.prompts.tokenizer import Ids

# After a match of so many tokens, a draft has so many. A wrong guess costs little, but not nothing.
DRAFT_LENGTHS = {12: 15, 6: 15, 4: 11, 3: 7, 2: 7, 1: 3}


class Drafter:
    def __init__(self, prompt: Ids, ends_line: Callable[[int], bool]) -> None:
        self._prompt, self._ends_line = _as_text(prompt), ends_line

    def draft(self, written: Ids, limit: int) -> Ids:
        """What followed the longest, latest match of the last tokens, as far as the end of its line."""
        text = self._prompt + _as_text(written)
        for matched, length in DRAFT_LENGTHS.items() if limit > 0 else ():
            if (start := text.rfind(text[-matched:], 0, len(text) - 1)) >= 0:
                tokens = list(map(ord, text[start + matched : start + matched + min(length, limit)]))
                # Most completions stop at a line's end, and the pass over the token before it gives that token.
                return tokens[: next((at for at, token in enumerate(tokens) if self._ends_line(token)), len(tokens))]
        return []


def _as_text(ids: Ids) -> str:
    """A character for each token, so that searching is a string's."""
    return "".join(map(chr, ids))

"""The state of one greedy completion, whichever back end picks its tokens."""

from typing import Literal

from codefilter.generators.interface import Request
from codefilter.generators.stops import find_stop
from codefilter.prompts.tokenizer import Ids, PlainTokenizer


class Decoding:
    def __init__(self, request: Request, tokenizer: PlainTokenizer) -> None:
        self.request, self._tokenizer = request, tokenizer
        self.ids: Ids = []
        self.finish_reason: Literal["stop", "length"] | None = None
        self._written = ""
        self._healed_tokens = 0

    @property
    def text(self) -> str:
        # A character whose bytes have not all come is held back.
        return self._written[len(self.request.prompt.healed_text) :].rstrip("\ufffd")

    @property
    def tokens(self) -> int:
        return len(self.ids) - self._healed_tokens

    @property
    def room(self) -> int:
        """How many more tokens may count toward the limit."""
        return 0 if self.finish_reason else self.request.max_new_tokens - self.tokens

    def allowed(self) -> Ids | None:
        """During token healing, the only tokens that may come next."""
        remaining = self.request.prompt.healed_text[len(self._written) :]
        return self._tokenizer.continuing(remaining) if remaining else None

    def add(self, token: int) -> None:
        if token in self._tokenizer.reserved or token == self._tokenizer.eos:
            self.finish_reason = "stop"
            return
        self.ids.append(token)
        self._written = self._tokenizer.decode(self.ids)
        if len(self._written) <= len(self.request.prompt.healed_text):
            self._healed_tokens += 1
        if self.request.watch and self.request.watch(self.text):
            self.finish_reason = "stop"
        elif self.tokens >= self.request.max_new_tokens:
            self.finish_reason = "length"

    def add_text(self, text: str, finish_reason: str | None) -> None:
        """From a server that sends text, whose prompt still held the healed text."""
        self._written = (self._written or self.request.prompt.healed_text) + text
        self.ids += self._tokenizer.encode(text)
        if (stop := find_stop(self._written, self.request.stops, len(self.request.prompt.healed_text))) is not None:
            self._written, self.finish_reason = self._written[:stop], "stop"
        elif self.request.watch and self.request.watch(self.text):
            self.finish_reason = "stop"
        elif finish_reason:
            self.finish_reason = "length" if finish_reason == "length" else "stop"


def has_lines(count: int, text: str) -> bool:
    """Whether `text` holds `count` finished lines that are not blank."""
    return sum(bool(line.strip()) for line in text.split("\n")[:-1]) >= count

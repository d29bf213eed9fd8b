"""The one prompt renderer. Labeling, training, evaluation and serving all use it.

A prompt is put together from token ids, so a task's in-file tokens and target are the same whatever chunks are added.
Every text passes `egress.clear` before it becomes ids, so no prompt holds a secret, wherever its text came from.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from zlib import crc32

from codefilter.errors import InputError
from codefilter.languages import PYTHON, language_of, split_lines
from codefilter.params.schema import PromptParams
from codefilter.prompt_formats import PromptFormat
from codefilter.prompts.plain_code import self_contained
from codefilter.prompts.tokenizer import MAX_CHARACTERS_PER_TOKEN, Ids, PlainTokenizer, shared_length
from codefilter.repository.cursor import Cursor, Window
from codefilter.repository.egress import clear
from codefilter.retrieval.chunks import Chunk

ROOM_FOR_COMPLETION = 160  # Chunks never take these tokens of the model's context.
CLOSING_TOKENS = 16
MAX_PATH_CHARACTERS = 200
STEADY_SLACK = 0.25  # A steady window may be longer than its budget by this share.
SECRET_CONTEXT = 400  # This many characters beside a text may show that it is a secret.


@dataclass(frozen=True)
class Pair:
    """A target whose likelihood is wanted, and the tokens before it."""

    context: Ids
    target: Ids


@dataclass(frozen=True)
class Prompt:
    """With token healing, the prefix's last token is left out, and the model must write `healed_text` first."""

    ids: Ids
    healed_text: str = ""


@dataclass(frozen=True)
class Frame:
    """A cursor's in-file context: chunks go between `head` and `body`, or between `body` and `middle`."""

    head: Ids
    body: Ids
    middle: Ids
    # Left to right, a token may span the cursor, so the prefix's last run of text is encoded with what follows it.
    open_text: str
    prefix_end: str
    window: Window
    heading: Ids  # It follows the chunks, if there are any.
    ends_with_suffix: bool  # Only then may more text follow `body` without being taken for code at the cursor.


class Renderer:
    def __init__(self, tokenizer: PlainTokenizer, form: PromptFormat, params: PromptParams, context: int) -> None:
        self.tokenizer, self.format, self.params, self.context = tokenizer, form, params, context
        self.budget = min(params.cross_file_tokens, context - params.in_file_tokens - ROOM_FOR_COMPLETION)
        if self.budget < 16:
            raise InputError(f"The model reads {context} tokens, too few for prompt.in_file_tokens and any chunk.")
        self._template = form.fim if params.mode == "fim" and form.fim else form.left_to_right
        if params.placement == "after_suffix" and form.is_suffix_first:
            raise InputError(f"{form.name} has the suffix first, so prompt.placement must be before_prefix.")
        used = self._template + (form.other_file or "")
        self._markers = {name: tokenizer.marker(name) for name in form.markers if name in used}
        spare = context - params.in_file_tokens - self.budget - ROOM_FOR_COMPLETION
        self._slack = min(int(STEADY_SLACK * params.in_file_tokens), spare + ROOM_FOR_COMPLETION // 4)
        # The same chunk is counted, judged and rendered in several prompts.
        self._chunk_ids = lru_cache(maxsize=256)(self._encode_chunk)

    def __reduce__(self) -> tuple[type, tuple]:
        """A worker gets it without its cache."""
        return Renderer, (self.tokenizer, self.format, self.params, self.context)

    def frame(self, cursor: Cursor, steady: bool = False) -> Frame:
        """A `steady` frame starts at the same line over many keystrokes, so that the generator's cache holds."""
        budget, suffix = self.params.in_file_tokens, ""
        suffix_budget = int(budget * self.params.suffix_share) if self.params.mode == "fim" else 0
        prefix, after = clear([cursor.prefix[-_reach(budget) :], cursor.suffix[: _reach(suffix_budget)]])
        if self.params.mode == "fim":
            suffix = self.tokenizer.head(after, suffix_budget)
            budget -= len(self.tokenizer.encode(suffix))
        fields = {
            "prefix": self._steady_tail(prefix, budget) if steady else self.tokenizer.tail(prefix, budget),
            "suffix": suffix,
            "path": _one_line(cursor.path),
            "repository": _one_line(cursor.repository),
        }
        head, _, rest = self._template.partition("{before}")
        body, _, middle = rest.partition("{after}")
        opens_with_bos = self.format.opens_with_bos or self.tokenizer.adds_bos
        bos = [self.tokenizer.bos] if opens_with_bos and self.tokenizer.bos is not None else []
        open_text = "" if middle else self._pieces(body)[-1].format(**fields)
        head_ids, body_ids, middle_ids = (self._fill(part, fields) for part in (head, body, middle))
        window = Window(fields["prefix"].count("\n"), suffix.removesuffix("\n").count("\n"))
        heading, ends_with_suffix = self._fill(self.format.own_file, fields), body.endswith("{suffix}")
        prefix_end = prefix[-SECRET_CONTEXT:]
        return Frame(bos + head_ids, body_ids, middle_ids, open_text, prefix_end, window, heading, ends_with_suffix)

    def window(self, cursor: Cursor) -> Window:
        return self.frame(cursor).window

    def chunk_ids(self, chunk: Chunk) -> Ids:
        """A chunk as this renderer's prompts show it, path and markers included."""
        return self._chunk_ids(chunk.path, chunk.text, self.params.placement)

    def trailing_chunk_ids(self, chunk: Chunk) -> Ids:
        """A chunk as it stands after the in-file context, where the control-token model reads it."""
        return self._chunk_ids(chunk.path, chunk.text, "after_suffix")

    def tokens(self, chunks: Iterable[Chunk]) -> int:
        return sum(len(self.chunk_ids(chunk)) for chunk in chunks)

    def within_budget(self, chunks: Iterable[Chunk]) -> list[Chunk]:
        """The first chunks, as far as the cross-file budget goes."""
        fitting, room = [], self.budget
        for chunk in chunks:
            room -= len(self.chunk_ids(chunk))
            if room < 0:
                break
            fitting.append(chunk)
        return fitting

    def pairs(self, frame: Frame, contexts: Iterable[Sequence[Chunk]], target: str) -> list[Pair]:
        """The ids to score `target` with, under each list of chunks. A token that spans the cursor is the target's."""
        target = target and clear([frame.prefix_end, target])[1]
        alone, joined = self.tokenizer.encode(frame.open_text), self.tokenizer.encode(frame.open_text + target)
        shared = shared_length(alone, joined)
        return [Pair(self._assemble(frame, chunks, len(alone) - shared), joined[shared:]) for chunks in contexts]

    def ids(self, frame: Frame, chunks: Sequence[Chunk]) -> Ids:
        """The whole prompt, for a caller that does no token healing."""
        return self._assemble(frame, chunks, held_back=0)

    def prompt(self, frame: Frame, chunks: Sequence[Chunk]) -> Prompt:
        """The ids to generate from, with token healing: the model may replace the last token by a longer one."""
        healed_text = self.tokenizer.decode(frame.body[-1:]) if frame.open_text else ""
        if "\ufffd" in healed_text:  # A part of a character cannot be written as text.
            healed_text = ""
        return Prompt(self._assemble(frame, chunks, held_back=1 if healed_text else 0), healed_text)

    def _assemble(self, frame: Frame, chunks: Sequence[Chunk], held_back: int) -> Ids:
        head, body = frame.head, frame.body[: len(frame.body) - held_back]
        if not head and not body:  # A model predicts nothing from nothing.
            head = [self.tokenizer.bos if self.tokenizer.bos is not None else self.tokenizer.eos or 0]
        if self.params.placement == "after_suffix":
            return head + body + [token for chunk in chunks for token in self.chunk_ids(chunk)] + frame.middle
        # The best chunk stands last, nearest to the code.
        shown = [token for chunk in reversed(chunks) for token in self.chunk_ids(chunk)]
        return head + (shown + frame.heading if chunks else []) + body + frame.middle

    def _steady_tail(self, prefix: str, budget: int) -> str:
        """Of the lines that the slack allows, start at the one with the lowest hash, which seldom changes."""
        shortest, longest = (self.tokenizer.tail(prefix, tokens) for tokens in (budget, budget + self._slack))
        lines = longest.split("\n")
        if longest == prefix or not f"\n{prefix}".endswith(f"\n{longest}"):
            return longest
        spare = min(longest.count("\n", 0, len(longest) - len(shortest)), len(lines) - 2)
        hashes = [crc32("\n".join(lines[row : row + 2]).encode(errors="replace")) for row in range(spare + 1)]
        return "\n".join(lines[hashes.index(min(hashes)) :]) if hashes else longest

    def _encode_chunk(self, path: str, text: str, placement: str) -> Ids:
        limit = min(self.params.chunk_tokens, self.budget)
        [text] = clear([text[: _reach(limit)]])
        if placement == "before_prefix" and self.format.other_file:
            fields = {"path": _one_line(path), "code": ""}
            room = max(limit - len(self._fill(self.format.other_file, fields)) - 1, 1)
            return self._fill(self.format.other_file, {**fields, "code": self.tokenizer.head(text, room)})
        mark = (language_of(path) or PYTHON).line_comment
        if placement == "before_prefix" and self.params.chunk_style == "code":
            header = f"{mark} Path: {_one_line(path)}\n" if path else ""
            room = max(limit - len(self.tokenizer.encode(header)) - CLOSING_TOKENS, 1)
            code = self_contained(self.tokenizer.head(text, room).rstrip(), mark)
            return self.tokenizer.encode(header + code)[:limit]
        lines = [f"Path: {_one_line(path)}", *split_lines(text)] if path else split_lines(text)
        opening = "\n" if placement == "after_suffix" else ""  # The suffix may stop inside a line.
        comment = opening + "".join(f"{mark} {line}".rstrip() + "\n" for line in lines)
        return self.tokenizer.encode(self.tokenizer.head(comment, limit - 1).removesuffix("\n") + "\n")

    def _pieces(self, template: str) -> list[str]:
        return re.split(f"({'|'.join(map(re.escape, self._markers))})", template) if self._markers else [template]

    def _fill(self, template: str, fields: dict[str, str]) -> Ids:
        ids = []
        for piece in self._pieces(template):
            ids += [self._markers[piece]] if piece in self._markers else self.tokenizer.encode(piece.format(**fields))
        return ids


def _reach(tokens: int) -> int:
    """The characters that matter to a text which is cut to so many tokens."""
    return tokens * MAX_CHARACTERS_PER_TOKEN + SECRET_CONTEXT


def _one_line(name: str) -> str:
    return " ".join(clear([name])[0][-MAX_PATH_CHARACTERS:].splitlines())

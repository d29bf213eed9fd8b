"""The five control tokens, and the prompts in which a model is asked for them.

Training and judging both build their prompts here, so a rejected chunk is as absent from one as from the other.
"""

from collections.abc import Sequence

from codefilter.params.schema import JudgePrompt
from codefilter.prompts.renderer import Frame, Renderer
from codefilter.prompts.tokenizer import Ids
from codefilter.retrieval.chunks import POLARITIES, Chunk

MORE, ENOUGH = "<MC>", "<EC>"
CONTROL_TOKENS = (MORE, ENOUGH, *(f"<{name}>" for name in POLARITIES))
# Left to right, the prefix's last token is where code goes on. Without a cue, it would have to predict both.
CURSOR_CUE = "<cursor>\n"
SUFFICIENCY_CUE, POLARITY_CUE = "<cursor> enough", "<cursor> helps"


class ControlPrompts:
    """The paper's prompts: chunks follow the in-file context, and each is judged after the accepted ones."""

    def __init__(self, renderer: Renderer, frame: Frame) -> None:
        tokenizer = renderer.tokenizer
        self._renderer, self._frame = renderer, frame
        self.more, self.enough = tokenizer.marker(MORE), tokenizer.marker(ENOUGH)
        self.polarities = {name: tokenizer.marker(f"<{name}>") for name in POLARITIES}
        self._in_file = frame.head + frame.body + ([] if frame.middle else tokenizer.encode(CURSOR_CUE))

    def for_sufficiency(self, accepted: Sequence[Chunk]) -> Ids:
        """in-file <MC> c <pos> <MC> c <pos>"""
        ids = list(self._in_file)
        for chunk in accepted:
            ids += [self.more, *self._renderer.trailing_chunk_ids(chunk), self.polarities["pos"]]
        return ids

    def for_polarity(self, accepted: Sequence[Chunk], chunk: Chunk) -> Ids:
        """in-file <MC> c <pos> <MC> chunk"""
        return [*self.for_sufficiency(accepted), self.more, *self._renderer.trailing_chunk_ids(chunk)]

    def for_infilling(self, accepted: Sequence[Chunk]) -> Ids:
        """in-file <MC> c <pos> <EC> <MIDDLE>"""
        return [*self.for_sufficiency(accepted), self.enough, *self._frame.middle]


class GeneratorPrompts(ControlPrompts):
    """The generator's own prompt, and then a cue. No control token is ever read.

    A pretrained model already knows, at the cursor, whether it is copying from a chunk, so tuning has only to make it
    say so. A chunk is judged alone, as it was labelled: beside accepted ones, their number would give its label away.
    """

    def for_sufficiency(self, accepted: Sequence[Chunk]) -> Ids:
        return self._renderer.ids(self._frame, accepted) + self._renderer.tokenizer.encode(SUFFICIENCY_CUE)

    def for_polarity(self, accepted: Sequence[Chunk], chunk: Chunk) -> Ids:
        return self._renderer.ids(self._frame, [chunk]) + self._renderer.tokenizer.encode(POLARITY_CUE)

    def for_infilling(self, accepted: Sequence[Chunk]) -> Ids:
        return self._renderer.ids(self._frame, accepted)


PROMPTS: dict[JudgePrompt, type[ControlPrompts]] = {"paper": ControlPrompts, "generator": GeneratorPrompts}

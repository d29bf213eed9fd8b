"""The five control tokens, and the prompts in which a model is asked for them.

Training and judging both build their prompts here, so a rejected chunk is as absent from one as from the other.
"""

from collections.abc import Sequence

from codefilter.prompts.renderer import Frame, Renderer
from codefilter.prompts.tokenizer import Ids
from codefilter.retrieval.chunks import POLARITIES, Chunk

MORE, ENOUGH = "<MC>", "<EC>"
CONTROL_TOKENS = (MORE, ENOUGH, *(f"<{name}>" for name in POLARITIES))
# Unless the suffix is last, code goes on from the prefix's last token. Without a cue, it would have to predict both.
CURSOR_CUE = "<cursor>\n"


class ControlPrompts:
    def __init__(self, renderer: Renderer, frame: Frame) -> None:
        tokenizer = renderer.tokenizer
        self._renderer, self._frame = renderer, frame
        self.more, self.enough = tokenizer.marker(MORE), tokenizer.marker(ENOUGH)
        self.polarities = {name: tokenizer.marker(f"<{name}>") for name in POLARITIES}
        self._in_file = frame.head + frame.body + ([] if frame.ends_with_suffix else tokenizer.encode(CURSOR_CUE))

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

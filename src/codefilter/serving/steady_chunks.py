"""While a line is typed, its prompts keep the same chunks if they can: a change costs the generator its cache."""

from collections import OrderedDict
from collections.abc import Hashable

from codefilter.filtering.loop import Selection
from codefilter.retrieval.chunks import Chunk

MAX_LINES = 256


class SteadyChunks:
    def __init__(self) -> None:
        self._shown: OrderedDict[Hashable, list[int]] = OrderedDict()

    def of(self, line: Hashable, selection: Selection) -> list[Chunk]:
        """The line's last chunks in their order, if there are as many and the judge still wants each; else the kept."""
        wanted = {
            hash((decision.chunk.path, decision.chunk.text)): decision.chunk
            for decision in selection.decisions
            if decision.kept or decision.polarity == "pos"
        }
        chunks, earlier = selection.kept, self._shown.pop(line, [])
        if len(earlier) == len(chunks) and wanted.keys() >= set(earlier):
            chunks = [wanted[key] for key in earlier]
        self._shown[line] = [hash((chunk.path, chunk.text)) for chunk in chunks]
        if len(self._shown) > MAX_LINES:
            self._shown.popitem(last=False)
        return chunks

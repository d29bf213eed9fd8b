"""Building a generator's request from a cursor and the kept chunks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from codefilter.generators.identity import ModelIdentity
from codefilter.generators.interface import Request
from codefilter.judges.tokens.prompts import CONTROL_TOKENS, ControlPrompts
from codefilter.prompts.renderer import Pair, Prompt, Renderer
from codefilter.repository.cursor import Cursor
from codefilter.retrieval.chunks import Chunk


@dataclass(frozen=True)
class RequestBuilder:
    """A generator with its renderer. Only a model that was tuned to write control tokens ever sees one."""

    model: ModelIdentity
    renderer: Renderer
    has_control_tokens: bool = False
    is_steady: bool = False  # A server's prompts keep their start from one keystroke to the next.

    def request(
        self,
        cursor: Cursor,
        chunks: Sequence[Chunk],
        max_new_tokens: int,
        watch: Callable[[str], bool] | None = None,
        target: str = "",
    ) -> Request:
        """With a `target`, the request also asks for its log-likelihood."""
        renderer = self.renderer
        frame, chunks = renderer.frame(cursor, self.is_steady), renderer.within_budget(chunks)
        prompt, reference = renderer.prompt(frame, chunks), renderer.pairs(frame, [chunks], target)[0]
        if self.has_control_tokens and frame.ends_with_suffix:
            prompt = Prompt(ControlPrompts(renderer, frame).for_infilling(chunks))
            reference = Pair(prompt.ids, reference.target)
        room = renderer.context - len(prompt.ids) - len(prompt.healed_text) - 1
        return Request(
            prompt,
            max(min(max_new_tokens, room), 1),
            watch,
            reference if 0 < len(reference.target) <= room else None,
            banned=tuple(map(renderer.tokenizer.marker, CONTROL_TOKENS)) if self.has_control_tokens else (),
            stops=renderer.format.stops,
        )

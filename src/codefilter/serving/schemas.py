"""What callers send. Unknown fields are ignored, as editors expect; sampling settings too, since decoding is greedy."""

from typing import Annotated, Literal

from pydantic import AfterValidator, AliasChoices, BaseModel, Field

from codefilter.serving.options import MAX_NEW_TOKENS, MAX_SNIPPETS
from codefilter.serving.requests import CompletionLimits, Snippet

DEFAULT_NEW_TOKENS = 64

# JSON can carry half of a surrogate pair, as when an editor cuts an emoji in two.
Text = Annotated[str, AfterValidator(lambda text: text.encode(errors="replace").decode())]
Stop = Annotated[str, Field(max_length=200)]


class SnippetBody(BaseModel):
    text: Text
    path: Text | None = Field(default=None, validation_alias=AliasChoices("path", "filename"))

    def snippet(self) -> Snippet:
        return Snippet(self.path or "", self.text)


class LocatedBody(BaseModel):
    path: Text | None = Field(default=None, description="The file being edited, inside the repository.")
    repo: Text | None = Field(default=None, description="By default, the one that holds the file.")


class ContextBody(LocatedBody):
    prefix: Text
    suffix: Text | None = None
    chunks: list[SnippetBody] | None = Field(default=None, max_length=MAX_SNIPPETS, description="Judged in this order.")
    retrieve: bool = Field(default=False, description="With `chunks`: judge them among the retrieved ones.")


class GenerationBody(LocatedBody):
    stop: Stop | Annotated[list[Stop], Field(max_length=64)] | None = None
    stream: bool | None = None

    def _limits(self, tokens: int | None, indent: int = 0, seconds: float | None = None) -> CompletionLimits:
        tokens = DEFAULT_NEW_TOKENS if tokens is None or tokens < 0 else min(tokens, MAX_NEW_TOKENS)
        return CompletionLimits(
            tokens, (self.stop,) if isinstance(self.stop, str) else tuple(self.stop or ()), indent, seconds
        )


class CompletionBody(GenerationBody):
    prompt: Text | Annotated[list[Text], Field(min_length=1, max_length=1)]
    suffix: Text | None = None
    max_tokens: int | None = Field(default=None, ge=0)
    # Ignoring these would change what a reply means.
    n: Literal[1] | None = None
    echo: Literal[False] | None = None

    def limits(self) -> CompletionLimits:
        return self._limits(self.max_tokens)


class InfillBody(GenerationBody):
    input_prefix: Text
    input_suffix: Text | None = None
    prompt: Text | None = Field(default=None, description="The cursor's line, up to the cursor.")
    input_extra: list[SnippetBody] | None = Field(default=None, max_length=MAX_SNIPPETS)
    n_predict: int | None = None
    n_indent: int = 0
    t_max_predict_ms: float = Field(default=0, allow_inf_nan=False)

    def limits(self) -> CompletionLimits:
        seconds = self.t_max_predict_ms / 1000 if self.t_max_predict_ms > 0 else None
        return self._limits(self.n_predict, self.n_indent, seconds)


class FeedbackBody(BaseModel):
    id: Text
    accepted: bool


class SwitchBody(BaseModel):
    enabled: bool

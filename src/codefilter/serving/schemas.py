"""What callers send. Unknown fields are ignored, as editors expect; sampling settings too, since decoding is greedy."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AliasChoices, BaseModel, Field, model_validator

from codefilter.serving.options import MAX_NEW_TOKENS, MAX_SNIPPETS
from codefilter.serving.prompt_parsing import parse_prompt
from codefilter.serving.requests import CompletionLimits, EditorRequest, Snippet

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


class TabbySnippet(BaseModel):
    filepath: Text
    body: Text


class TabbySegments(BaseModel):
    """The clipboard is not read, since it may come from any file."""

    prefix: Text
    suffix: Text | None = None
    filepath: Text | None = None
    declarations: list[TabbySnippet] | None = Field(default=None, max_length=MAX_SNIPPETS)
    relevant_snippets_from_changed_files: list[TabbySnippet] | None = Field(default=None, max_length=MAX_SNIPPETS)
    relevant_snippets_from_recently_opened_files: list[TabbySnippet] | None = Field(
        default=None, max_length=MAX_SNIPPETS
    )

    def editor_request(self) -> EditorRequest:
        # Of too many snippets the last are kept, so the declarations stand last.
        lists = (
            self.relevant_snippets_from_recently_opened_files,
            self.relevant_snippets_from_changed_files,
            self.declarations,
        )
        snippets = tuple(Snippet(entry.filepath, entry.body) for entries in lists for entry in entries or ())
        # Tabby's paths start at the editor's folder or at git's, and neither need be the one that is served.
        return EditorRequest(self.prefix, self.suffix or "", self.filepath or "", snippets, has_partial_paths=True)


class CompletionBody(GenerationBody):
    prompt: Text | Annotated[list[Text], Field(min_length=1, max_length=1)] | None = None
    segments: TabbySegments | None = Field(default=None, description="What Tabby's editors send in place of `prompt`.")
    suffix: Text | None = None
    max_tokens: int | None = Field(default=None, ge=0)
    # Ignoring these would change what a reply means.
    n: Literal[1] | None = None
    echo: Literal[False] | None = None

    @model_validator(mode="after")
    def _has_code(self) -> Self:
        if self.prompt is None and self.segments is None:
            raise ValueError("give `prompt`, or Tabby's `segments`")
        return self

    def editor_request(self) -> EditorRequest:
        if self.prompt is None and self.segments:
            return self.segments.editor_request()
        return parse_prompt("".join(self.prompt or ""), self.suffix or "")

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


class TabbyEventBody(BaseModel):
    type: Literal["view", "select", "dismiss"]
    completion_id: Text


class SwitchBody(BaseModel):
    enabled: bool

"""How a server runs. These are not in `params.yaml`: they shape no model."""

from pydantic import Field

from codefilter.params.schema import Count, JudgeName, Section, Share

KEY_VARIABLE = "CODEFILTER_SERVE_KEY"
FULL_RETRIEVAL = "full"

MAX_BODY_BYTES = 1_000_000
BODY_SECONDS = 10
MAX_SNIPPETS = 100
MAX_NEW_TOKENS = 1024


class ServeOptions(Section):
    host: str = "127.0.0.1"
    port: int = Field(default=8020, ge=0, le=65535)
    allow_hosts: tuple[str, ...] = ()
    """more names by which a server on loopback is reached, as through a proxy"""
    keys: tuple[str, ...] = ()
    """each VARIABLE or VARIABLE=REPO,REPO: where a key is in the environment, and the repositories that it opens"""
    deny: tuple[str, ...] = ()
    """paths that never reach a generator or a reply, as .gitignore patterns"""
    judge: JudgeName | None = None
    """by default, the one that the bundle serves"""
    insist: bool = False
    """serve a filter that was neither labelled for this generator nor found to agree with it"""
    deadline_ms: Count | None = None
    """for the filter; by default, the judge's in components.JUDGES"""
    timeout_seconds: float = Field(default=60, gt=0)
    """for a completion, waiting included"""
    max_requests: Count = 64
    """at once; the next gets 429"""
    shadow: str | None = None
    """a filter to compare with, named as a model is, or `full` for all candidates"""
    shadow_share: Share = 0.05
    poll_seconds: float = Field(default=1, gt=0)
    """between looks at the saved files, and at the registry"""

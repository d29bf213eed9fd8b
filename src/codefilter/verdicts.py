"""A gate's verdict. It holds names and numbers only, since it goes into the bundle and to the tracker."""

from dataclasses import dataclass

from pydantic import Field

from codefilter.runtime.documents import Document


@dataclass(frozen=True)
class Check:
    """The result of one expectation."""

    name: str
    passed: bool
    observed: float | None
    minimum: int | float | None
    maximum: int | float | None

    @property
    def requirement(self) -> str:
        bounds = {"at least": self.minimum, "at most": self.maximum}
        return f"{self.name}: " + ", ".join(
            f"{side} {bound:.3g}" for side, bound in bounds.items() if bound is not None
        )

    def __str__(self) -> str:
        if self.observed is None:
            return f"{self.name}: nothing to measure"
        gap = ""
        if self.minimum is not None and self.observed < self.minimum:
            gap = f", {self.minimum - self.observed:.3g} below the minimum of {self.minimum:.3g}"
        elif self.maximum is not None and self.observed > self.maximum:
            gap = f", {self.observed - self.maximum:.3g} above the maximum of {self.maximum:.3g}"
        return f"{self.name} is {self.observed:.3g}{gap}"


class LabelShares(Document):
    """The share of each polarity among `n` labels. The shares are None if there are no labels."""

    n: int
    tasks: int
    pos: float | None
    neg: float | None
    neu: float | None


class Verdict(Document):
    gate: str
    passed: bool
    failures: list[str]
    checks: list[Check]
    # The leakage gate adds the number of files that it removed for each reason.
    removed_files: dict[str, int] = Field(default_factory=dict)
    benchmark_passages: int = 0
    # The quality gate adds the shares in each split and control, and the hash of the labels that it checked.
    shares: dict[str, LabelShares] = Field(default_factory=dict)
    labels: str = ""
    # The drift gate adds the version that it compared with.
    champion: int | None = None

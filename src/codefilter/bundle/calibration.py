"""A bundle's calibration curves, measured on validation data."""

from codefilter.runtime.documents import Document


class ReliabilityBin(Document):
    n: int
    predicted: float
    observed: float


class SweepPoint(Document):
    threshold: float
    share: float | None  # The share of examples above the threshold.
    precision: float | None
    recall: float | None


class Curve(Document):
    """How well a judge makes one decision: `more`, `pos` or `neg`. Of its `n` examples, `yes` are true."""

    threshold: float
    tuned: bool
    n: int
    yes: int
    average_precision: float | None
    calibration_error: float
    reliability: list[ReliabilityBin]
    sweep: list[SweepPoint]


class Calibration(Document):
    judges: dict[str, dict[str, Curve]]

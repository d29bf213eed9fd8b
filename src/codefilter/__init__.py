"""CodeFilter admits context for its effect on the task, not for its resemblance to it."""

__version__ = "0.1.0"

"""Errors that the commands print as one message, with exit status 2."""

from collections.abc import Sequence

MAX_FAULTS_SHOWN = 50


class UserError(Exception):
    """A fault in the user's input or environment. The message names the cause and the cure."""


class DataError(UserError):
    """Every fault that one pass over a dataset found."""

    def __init__(self, faults: Sequence[str]) -> None:
        super().__init__(faults)
        self.faults = list(faults)

    def __str__(self) -> str:
        lines = [f"the data has {len(self.faults)} fault(s):", *self.faults[:MAX_FAULTS_SHOWN]]
        if len(self.faults) > MAX_FAULTS_SHOWN:
            lines.append(f"... and {len(self.faults) - MAX_FAULTS_SHOWN} more")
        return "\n  ".join(lines)


class ConfigError(UserError, ValueError):
    """A value in a config that a part cannot work with."""

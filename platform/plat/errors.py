"""Faults that the user can mend. Each message names the subject, the cause and the remedy."""

from collections.abc import Collection


class PlatError(Exception):
    """An input is unreadable or refused, or the job could not run (exit status 1)."""


class UsageError(PlatError):
    """The command or its configuration is wrong (exit status 2)."""


def require_choice(option: str, value: str, known: Collection[str]) -> None:
    if value not in known:
        raise UsageError(f"--{option} {value}: choose from {', '.join(known)}.")

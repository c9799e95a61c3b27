"""Faults that the user can mend. Each message names the subject, the cause and the remedy."""


class PlatError(Exception):
    """An input is unreadable or refused, or the job could not run (exit status 1)."""


class UsageError(PlatError):
    """The command or its configuration is wrong (exit status 2)."""

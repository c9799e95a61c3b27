"""Releases: made, listed, changed and carried between workspaces."""

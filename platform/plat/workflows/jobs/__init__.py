"""Job files, and their schedule."""

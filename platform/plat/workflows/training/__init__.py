"""Training, searching and the gate."""

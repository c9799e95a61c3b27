"""Releases and training runs in MLflow, imported here only."""

"""Dask and Ray, imported here only."""

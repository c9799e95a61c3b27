"""Zarr arrays and the manifests that commit them."""

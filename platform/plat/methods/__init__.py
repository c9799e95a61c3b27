"""Denoisers and their training, on torch, numpy and scipy alone."""

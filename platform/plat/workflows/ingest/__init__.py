"""Darks, bias frames, flats and corpora into the store, as far as released calibrations."""

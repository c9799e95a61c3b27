"""Image files to frames, and results to FITS."""

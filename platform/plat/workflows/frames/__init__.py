"""One frame to its planes: the choice of darks, flat and release, and the denoiser."""

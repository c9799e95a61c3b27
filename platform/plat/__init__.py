"""Calibration and denoising for astronomical cameras."""

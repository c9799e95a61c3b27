"""What a sensor adds to the light, measured from arrays alone."""

"""How often the drift test and quality control cry wolf on simulated sensors that do not change."""

from dataclasses import replace

import numpy as np

from plat.sensor.drift import DriftLimits, drift_between
from plat.sensor.frame import FrameInfo, Kind
from plat.sensor.probe import probe_of
from plat.sensor.quality import dark_faults
from plat.simulate.residuals import random_camera

TRIALS, SHAPE = 1000, (192, 192)

if __name__ == "__main__":
    rng, alarms, quarantined, darks = np.random.default_rng(7), 0, 0, 0
    info = FrameInfo(SHAPE, Kind.DARK, exposure_s=60, temperature_c=-10)
    for _ in range(TRIALS):
        camera = replace(random_camera(SHAPE, rng), cosmic_rays_per_megapixel_s=1.0)
        # A cooler holds its temperature to about a tenth of a degree.
        old, new = (
            [probe_of(camera.dark(60, rng.normal(-10, 0.1), 0, rng)) for _ in range(count)]
            for count in rng.integers(1, 7, 2)
        )
        if finding := drift_between(old, new, DriftLimits(), regulated=True):
            alarms += 1
            print(f"{len(old)} and {len(new)} darks: {finding}")
        faults = list(
            filter(None, dark_faults(old + new, [info] * len(old + new), (old + new)[:5]))
        )
        print(*faults, sep="\n", end="\n" * bool(faults))
        quarantined, darks = quarantined + len(faults), darks + len(old + new)
    print(f"{alarms} of {TRIALS} comparisons found drift; {quarantined} of {darks} quarantined")

"""Large folders of simulated frames, made far faster than the full simulator would."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from astropy.io import fits

from formats.samples import write_dng
from plat.formats.write import write_frame
from plat.sensor.frame import Frame, FrameInfo, Kind
from plat.simulate.sky import scene

SHAPES = {0.004: (64, 64), 0.3: (480, 640), 8.5: (2532, 3356), 26: (4176, 6248), 61: (6388, 9576)}
E_PER_ADU, NOISE_ADU, SKY_ADU, FLAT_ADU = 1.2, 7.0, 150.0, 20_000.0


@dataclass(frozen=True)
class Folder:
    megapixels: float
    darks: int
    lights: int
    suffix: str = "fits"  # or fits.fz, fits.gz, dng
    cfa: str | None = None
    flats: int = 0

    def __str__(self) -> str:
        return f"{self.megapixels:g} MP {self.suffix}{' Bayer' if self.cfa else ''}"

    def write(self, place: Path, more_darks: int = 0) -> None:
        shape, rng = SHAPES[self.megapixels], np.random.default_rng(1)
        size = shape[0] * shape[1]
        hot = rng.choice(size, size // 300, replace=False)
        mean = 1000 + 2 * rng.standard_normal(shape, np.float32)
        mean.flat[hot] += np.minimum(300 * rng.lognormal(0, 1, len(hot)), 30_000)
        tile = SKY_ADU + 12 * scene((768, 768), rng, cfa=self.cfa).clip(0, 2000)
        sky = np.tile(tile, (9, 13))[: shape[0], : shape[1]]
        deviates = rng.standard_normal(2 * size, np.float32)
        counts = {"darks": self.darks, "more-darks": more_darks, "lights": self.lights}
        counts["flats"] = self.flats
        date = datetime(2026, 3, 1, 19, tzinfo=UTC)
        for name, count in counts.items():
            (place / name).mkdir(parents=True)
            level = mean + {"lights": sky, "flats": FLAT_ADU}.get(name, 0)
            sigma = np.sqrt(NOISE_ADU**2 + np.maximum(level - 1000, 0) / E_PER_ADU)
            for number in range(count):
                noise = deviates[(start := rng.integers(size)) : start + size].reshape(shape)
                kind, date = Kind(name.split("-")[-1][:-1]), date + timedelta(seconds=70)
                info = FrameInfo(shape, kind, "", 60.0, -10.0, -10.0, date, cfa=self.cfa)
                frame = Frame((level + sigma * noise).astype(np.uint16), info)
                self._save(place / name / f"{kind}_{number:04}.{self.suffix}", frame)

    def _save(self, path: Path, frame: Frame) -> None:
        if self.suffix == "dng":
            write_dng(path, frame.pixels, tags=[(33434, 5, 1, (60, 1), False)])
            return
        write_frame(path, frame)
        if self.suffix != "fits":
            header = fits.Header.fromstring(path.read_bytes()[:2880])
            tiled = [fits.PrimaryHDU(), fits.CompImageHDU(frame.pixels, header)]
            plain = [fits.PrimaryHDU(frame.pixels, header)]
            path.unlink()
            fits.HDUList(tiled if self.suffix == "fits.fz" else plain).writeto(path)

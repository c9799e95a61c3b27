"""The same jobs by other programs. Each runs as a process of its own, in a folder of frames."""

import sys
from pathlib import Path

SIRIL = {
    "stack": ["link dark -out=../siril", "cd ../siril", "stack dark rej 3 3 -nonorm -out=master"],
    "calibrate": [
        "cd ../lights",
        "link light -out=../siril",
        "cd ../siril",
        "preprocess light -dark=master",
    ],
}


def siril(job: str, folder: Path) -> list[str]:
    script = folder / f"{job}.ssf"
    script.write_text("\n".join(["requires 1.0.0", "setext fits", "cd darks", *SIRIL[job], ""]))
    return ["siril-cli", "-d", str(folder), "-s", str(script)]


def python(job: str) -> list[str]:
    return [sys.executable, __file__, job]


def ccdproc_combine() -> None:
    import ccdproc

    paths = sorted(map(str, Path("darks").iterdir()))
    clipping = {"sigma_clip": True, "sigma_clip_low_thresh": 3, "sigma_clip_high_thresh": 3}
    ccdproc.combine(paths, "master.fits", unit="adu", dtype="float32", mem_limit=4e9, **clipping)


def ccdproc_calibrate() -> None:
    import ccdproc
    from astropy import units

    master, times = ccdproc.CCDData.read("master.fits"), {"exposure_time": "EXPTIME"}
    noise = {"gain": 1.2 * units.electron / units.adu, "readnoise": 8.4 * units.electron}
    Path("ccdproc").mkdir()
    for path in sorted(Path("lights").iterdir()):
        light = ccdproc.create_deviation(ccdproc.CCDData.read(path, unit="adu"), **noise)
        light = ccdproc.subtract_dark(light, master, exposure_unit=units.s, **times)
        light.write(Path("ccdproc", path.name))


def bm3d_seconds_per_megapixel() -> None:
    """Only the filter is timed, on a crop: its start-up and its files would count against it."""
    import time

    import bm3d
    from astropy.io import fits

    image = fits.getdata(min(Path("lights").iterdir()))[:768, :768] / 65535
    start = time.perf_counter()
    bm3d.bm3d(image, 13 / 65535)
    print((time.perf_counter() - start) / image.size * 1e6)


if __name__ == "__main__":
    globals()[sys.argv[1]]()

"""CPU time to read and write files, beside astropy: python tests/benchmarks/file_formats.py"""

import gzip
import tempfile
import time
from pathlib import Path

import numpy as np
from astropy.io import fits

from plat.formats.read import open_source
from plat.formats.write import Result, write_result

CARDS = {"IMAGETYP": "Light Frame", "EXPTIME": 60.0} | {f"KEY{n}": n / 7 for n in range(30)}


def milliseconds(work, repeats):
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return f"{1000 * np.median(times):.3g} ms"


def read(path):
    with open_source(path) as source:
        return source.frame(0), source.header(0)


def compare(folder, shape, repeats):
    rng, header, out = np.random.default_rng(0), fits.Header(CARDS), folder / "out.fits"
    counts = rng.normal(1000, 8, shape).astype(np.uint16)
    fits.writeto(plain := folder / "a.fits", counts, header, overwrite=True)
    fits.CompImageHDU(counts, header).writeto(rice := folder / "a.fits.fz", overwrite=True)
    (packed := folder / "a.fits.gz").write_bytes(gzip.compress(plain.read_bytes(), 1))
    for path in (plain, packed, rice):
        ours = milliseconds(lambda path=path: read(path), repeats)
        theirs = milliseconds(lambda path=path: fits.getdata(path, header=True), repeats)
        print(f"{shape} read {path.name}: {ours}, astropy {theirs}")

    frame, cards = read(plain)
    image = rng.normal(0, 8, shape).astype(np.float32)
    planes = {"SCI": image, "ERR": np.sqrt(64 + image.clip(0)), "DQ": np.zeros(shape, np.uint8)}

    def by_plat(compress):
        write_result(out, [Result(planes, frame.info, cards)], compress=compress)
        out.unlink()

    def by_astropy():
        others = [fits.ImageHDU(planes[name], name=name) for name in ("DQ", "ERR")]
        fits.HDUList([fits.PrimaryHDU(image, header), *others]).writeto(out)
        out.unlink()

    ours, theirs = milliseconds(lambda: by_plat(False), repeats), milliseconds(by_astropy, repeats)
    print(f"{shape} write: {ours}, astropy {theirs}")
    print(f"{shape} write compressed: {milliseconds(lambda: by_plat(True), repeats)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        compare(Path(scratch), (64, 64), 101)
        compare(Path(scratch), (4176, 6248), 5)

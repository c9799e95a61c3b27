"""The noise of a frame that has no darks: a survey image, or a stack."""

from dataclasses import dataclass, replace

import numpy as np

from plat.methods.boxes import box_any, box_mean
from plat.methods.grain import Correlation, Grain
from plat.methods.layout import OWN_ZEROS, blank_of, mosaic_of
from plat.methods.scatter import measure_scatter
from plat.methods.stated_noise import misstatement, split
from plat.sensor.frame import Pixels
from plat.sensor.mosaic import period_of, phases
from plat.sensor.noise import NoisyImage
from plat.sensor.repair import fill_in

BLENDED_SIGMAS = 5
BRIDGE_PX, RIM_PX = 9, 17
HIDDEN = (
    "stars or detail hide its noise, so only the finest grain is removed, and ERR may be far too "
    "low. Give it a variance plane, or denoise the raw frames with --camera."
)
UNSTATED_MOSAIC = "it states no BAYERPAT but looks like a colour mosaic, and is denoised as one."


@dataclass(frozen=True, kw_only=True)
class BlindImage(NoisyImage):
    """`floor_adu2` is each pixel's whole variance, since the sky may have been taken off."""

    plain: NoisyImage  # less its sky, over `unit`, and with the photon noise as a slope
    unit: float
    correlation: Correlation | None
    kept: Pixels  # True where it stays as it is, such as on a stack's empty border
    notices: tuple[str, ...]

    def white(self) -> NoisyImage:
        if not self.correlation:
            return self.plain
        plain, share = self.plain, self.correlation.share
        return replace(
            plain,
            pixels=self.correlation.whiten(_bridged(plain)),
            floor_adu2=plain.floor_adu2 / share,
            slope_adu=plain.slope_adu / share,
        )

    def less(self, noise: Pixels) -> Pixels:
        """Take off the noise that was found in `white()`."""
        noise = self.correlation.recolour(noise) if self.correlation else noise
        noise[self.kept] = 0
        return self.pixels - noise * np.float32(self.unit)


def noise_of(pixels: Pixels, variance: Pixels | None = None, cfa: str | None = None) -> BlindImage:
    """Take the noise from `variance`, scaled if it holds only relative weights, or measure it.

    Pixels that are not finite, or whose variance is not finite and positive, are unusable. So are
    the zeros of a border.
    """
    pixels = pixels.astype(np.float32)
    lost, blank = ~np.isfinite(pixels), blank_of(pixels)
    unusable = lost | blank
    if variance is not None:
        stated = np.isfinite(variance) & (variance > 0)
        # A variance that is only the counts again says that every zero is exact.
        counted = np.mean((variance == 0) & (pixels == 0) & ~blank) > OWN_ZEROS / 10
        useful = stated.any() and not counted
        variance, unusable = (variance, unusable | ~stated) if useful else (None, unusable)
    # Some surveys' units are so small that their squares vanish in single precision.
    steps = np.abs(np.diff(pixels[::7][~unusable[::7]].astype(np.float64)))
    unit = float(steps.sum() / max(len(steps), 1)) or 1.0
    mosaic = mosaic_of(pixels / np.float32(unit), ~unusable, cfa)
    notices = [UNSTATED_MOSAIC] if mosaic and not cfa else []
    fill_in(pixels, lost, period_of(mosaic))
    plain, grains = _measured(pixels / np.float32(unit), unusable, blank, mosaic)
    hidden, kept = any(grain.hidden for grain in grains), plain.unusable & ~lost
    plain.pixels[kept] = 0
    if variance is None:
        total = plain.variance(plain.pixels - np.sqrt(plain.floor_adu2))
        notices += [HIDDEN] * hidden
    else:
        total = variance / np.float64(unit) ** 2
        if (ratio := misstatement(total, plain, hidden=hidden)) != 1:
            notices.append(
                f"its sky has {ratio:.2g} times the stated variance; ERR follows the sky."
            )
        total = np.where(plain.unusable, plain.floor_adu2, total * ratio)
        total = total.clip(1e-20, 1e20).astype(np.float32)
        floor, slope = split(total, plain.pixels, plain.unusable)
        plain = replace(plain, floor_adu2=floor, slope_adu=slope)
    precise = np.float32 if 1e-12 < unit < 1e12 else np.float64
    return BlindImage(
        pixels,
        total * precise(unit**2),
        0.0,
        unusable,
        mosaic,
        plain=plain,
        unit=unit,
        correlation=grains[0].correlation if grains and not mosaic else None,
        kept=kept,
        notices=tuple(notices),
    )


def _measured(
    pixels: Pixels, unusable: Pixels, blank: Pixels, cfa: str | None
) -> tuple[NoisyImage, list[Grain]]:
    """Take each colour's sky off in place. Return the image with its noise, and the grains."""
    floor, usable, slopes, grains = np.empty_like(pixels), ~(unusable | box_any(blank, 3)), [], []
    for phase in phases(period_of(cfa)):
        if pixels[phase].size:
            grains.append(Grain.of(pixels[phase], usable[phase]))
            scatter = measure_scatter(pixels[phase], usable[phase], grains[-1])
            pixels[phase] -= scatter.sky
            floor[phase] = scatter.floor
            slopes.append(scatter.slope)
    # The sky fades into a border, as the Moon's limb does into black. The noise there is unknown.
    ignored, rim = unusable.copy(), box_any(blank, RIM_PX)
    ignored[rim] |= pixels[rim] < -BLENDED_SIGMAS * np.sqrt(floor[rim])
    slope = min(filter(None, slopes), default=0.0)  # each is an upper bound
    return NoisyImage(pixels, floor, slope, ignored, cfa), list(filter(None, grains))


def _bridged(image: NoisyImage) -> Pixels:
    """Carry the sky a little way into gaps, whose edges would ring when whitened."""
    if not image.unusable.any():
        return image.pixels
    pixels, gaps = image.pixels.copy(), image.unusable
    total, weight = (box_mean(each, BRIDGE_PX)[gaps] for each in (pixels * ~gaps, ~gaps))
    pixels[gaps] = total / np.maximum(weight, 0.01)
    return pixels

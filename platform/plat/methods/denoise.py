"""Applies a network to a whole frame, in tiles that leave no seams."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from plat.methods.network import Network
from plat.methods.seeing import star_profile, star_stamps
from plat.methods.tiles import Area, tiles
from plat.sensor.frame import Pixels
from plat.sensor.mosaic import period_of, phases
from plat.sensor.noise import NoisyImage

TILE_PX = 2560
SEEING_PX, SEEING_WINDOWS, ENOUGH_STARS = 512, 4, 30


def denoise(
    network: Network,
    image: NoisyImage,
    *,
    device: str = "cpu",
    strength: float = 1.0,
    tile_px: int = TILE_PX,
) -> Pixels:
    """Return float32 pixels. `strength` is the share of the predicted noise that is removed."""
    network.to(device)
    result = np.empty(image.pixels.shape, np.float32)
    for phase in phases(period_of(image.cfa)):
        if result[phase].size:
            result[phase] = _denoise_plane(network, part_of(image, phase), device, tile_px)
    if strength != 1:
        result += np.float32(1 - strength) * (image.pixels - result)
    return result


def part_of(image: NoisyImage, area: Area) -> NoisyImage:
    maps = image.pixels, image.floor_adu2, image.slope_adu, image.unusable
    return NoisyImage(*(np.broadcast_to(each, image.pixels.shape)[area] for each in maps))


def _denoise_plane(network: Network, image: NoisyImage, device: str, tile_px: int) -> Pixels:
    config, result = network.config, np.empty(image.pixels.shape, np.float32)
    unit = float(np.sqrt(np.median(image.floor_adu2[::16, ::16])))
    profile = torch.from_numpy(_profile(image))[None].to(device)
    for tile in tiles(result.shape, tile_px, config.reach_px, config.grid_px):
        part = part_of(image, tile.read)
        maps = part.pixels / unit, part.floor_adu2 / unit**2, part.slope_adu / unit, ~part.unusable
        with torch.inference_mode():
            inputs = [_padded(each, config.grid_px, device) for each in maps]
            inputs[1].clamp_(min=1e-3)
            result[tile.write] = network(*inputs, profile)[0][tile.keep].cpu().numpy() * unit
    return result


def _padded(plane: Pixels, grid: int, device: str) -> Tensor:
    rows, columns = plane.shape
    tensor = torch.from_numpy(np.asarray(plane, np.float32)).to(device)
    return F.pad(tensor, (0, -columns % grid, 0, -rows % grid))[None]


def _profile(image: NoisyImage) -> Pixels:
    """Measure stars in the central windows, until there are enough."""
    shape = image.pixels.shape
    windows = sorted(
        (tile.read for tile in tiles(shape, SEEING_PX, 0)),
        key=lambda area: sum((s.start + s.stop - n) ** 2 for s, n in zip(area, shape, strict=True)),
    )
    stamps = []
    for window in windows[:SEEING_WINDOWS]:
        part = part_of(image, window)
        stamps.append(star_stamps(part.pixels, part.variance(part.pixels), ~part.unusable))
        if sum(map(len, stamps)) >= ENOUGH_STARS:
            break
    return star_profile(np.concatenate(stamps))

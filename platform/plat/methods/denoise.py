"""Applies a network to a whole frame, in tiles that leave no seams."""

import numpy as np
import torch
from torch import Tensor

from plat.methods.blind import BlindImage
from plat.methods.colour import COLOUR_REACH_PX, Mosaic
from plat.methods.conserve import CONSERVE_REACH_PX, conserve
from plat.methods.network import Network
from plat.methods.seeing import frame_profile
from plat.methods.tiles import Area, tiles
from plat.sensor.frame import LARGE_FRAME_PIXELS, Pixels
from plat.sensor.mosaic import cell_of, cropped, period_of, repeated
from plat.sensor.noise import NoisyImage

# A tile needs about 100 bytes a pixel, and a large frame's own planes leave less room for it.
TILE_PX, SMALL_TILE_PX = 3456, 2176
SAMPLE_PX = 1536  # the centre, which shows the seeing and the sources' typical colour


def denoise(
    network: Network, image: NoisyImage, *, device: str = "cpu", tile_px: int | None = None
) -> Pixels:
    """Return float32 pixels."""
    if isinstance(image, BlindImage):
        white = image.white()
        return image.less(white.pixels - denoise(network, white, device=device, tile_px=tile_px))
    tile_px = tile_px or (SMALL_TILE_PX if image.pixels.size > LARGE_FRAME_PIXELS else TILE_PX)
    return _denoise(network.to(device), image, device, tile_px)


@torch.inference_mode()
def _denoise(network: Network, image: NoisyImage, device: str, tile_px: int) -> Pixels:
    grid, shape = network.config.grid_px, image.pixels.shape
    unit = float(np.sqrt(np.median(image.floor_adu2[::13, ::13])))

    def grey(area: Area, balance: Tensor | None) -> tuple[tuple[Tensor, ...], Mosaic | None]:
        images = _tensors(image, area, unit, grid, device)
        if not image.cfa:
            return images, None
        colours = _colours(image.cfa, area, images[0].shape[1:]).to(device)
        mosaic = Mosaic.of(colours, period_of(image.cfa), *images, balance=balance)
        return mosaic.to_grey(*images), mosaic

    top, left = (max(side - SAMPLE_PX, 0) // 2 for side in shape)
    images, mosaic = grey(np.s_[top : top + SAMPLE_PX, left : left + SAMPLE_PX], None)
    profile = frame_profile(*(each[0] for each in images))[None]
    balance = mosaic.balance if mosaic else None
    halo = network.config.reach_px + CONSERVE_REACH_PX + (COLOUR_REACH_PX if mosaic else 0)
    result = np.empty(shape, np.float32)
    for tile in tiles(shape, tile_px, halo, grid):
        images, mosaic = grey(tile.read, balance)
        denoised = conserve(network(*images, profile), *images)
        if mosaic:
            denoised = mosaic.from_grey(denoised, *images)
        np.multiply(denoised[0][tile.keep].cpu().numpy(), np.float32(unit), out=result[tile.write])
        del images, mosaic, denoised
    return result


def _tensors(
    image: NoisyImage, area: Area, unit: float, grid: int, device: str
) -> tuple[Tensor, ...]:
    """Return an area's pixels, floor, slope and usable, in `unit`, padded to the `grid`."""
    rows, columns = image.pixels[area].shape
    shape = rows + -rows % grid, columns + -columns % grid

    def padded(plane: Pixels | float, scale: float, outside: float) -> Tensor:
        if np.ndim(plane) == 0:
            return torch.tensor(float(plane) * scale, device=device).expand(1, *shape)
        result = np.empty(shape, np.float32)
        result[rows:] = result[:, columns:] = outside
        np.multiply(plane, np.float32(scale), out=result[:rows, :columns], casting="unsafe")
        return torch.from_numpy(result)[None].to(device)

    slope = np.asarray(image.slope_adu)
    return (
        padded(image.pixels[area], 1 / unit, 0),
        padded(image.floor_adu2[area], unit**-2, 1).clamp_(1e-4, 1e12),
        padded(slope[area] if slope.ndim else slope, 1 / unit, 0),
        padded(~image.unusable[area], 1, 0),
    )


def _colours(cfa: str, area: Area, shape: tuple[int, ...]) -> Tensor:
    cell = cell_of(cropped(cfa, area[0].start, area[1].start) or cfa)
    numbers = np.unique(cell, return_inverse=True)[1].astype(np.uint8)
    return torch.from_numpy(repeated(numbers, shape))[None]

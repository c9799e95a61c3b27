"""Applies a network to a whole frame, in tiles that leave no seams."""

import numpy as np
import torch
from torch import Tensor

from plat.methods.blind import BlindImage
from plat.methods.colour import Mosaic
from plat.methods.conserve import conserve
from plat.methods.network import Network
from plat.methods.seeing import frame_profile
from plat.methods.tiles import tiles
from plat.sensor.frame import Pixels
from plat.sensor.mosaic import cell_of
from plat.sensor.noise import NoisyImage

TILE_PX = 3456  # a tile needs about 60 bytes a pixel


def denoise(
    network: Network,
    image: NoisyImage,
    *,
    device: str = "cpu",
    tile_px: int = TILE_PX,
) -> Pixels:
    """Return float32 pixels."""
    if isinstance(image, BlindImage):
        white = image.white()
        return image.less(white.pixels - denoise(network, white, device=device, tile_px=tile_px))
    return _denoise(network.to(device), image, device, tile_px)


@torch.inference_mode()
def _denoise(network: Network, image: NoisyImage, device: str, tile_px: int) -> Pixels:
    rows, columns = image.pixels.shape
    grid = network.config.grid_px
    shape = rows + -rows % grid, columns + -columns % grid
    unit = float(np.sqrt(np.median(image.floor_adu2[::13, ::13])))

    def padded(plane: Pixels | float, scale: float, outside: float) -> Tensor:
        if np.ndim(plane) == 0:
            return torch.tensor(float(plane) * scale, device=device).expand(1, *shape)
        result = np.empty(shape, np.float32)
        result[rows:] = result[:, columns:] = outside
        np.multiply(plane, np.float32(scale), out=result[:rows, :columns], casting="unsafe")
        return torch.from_numpy(result)[None].to(device)

    images: tuple[Tensor, ...] = (
        padded(image.pixels, 1 / unit, 0),
        padded(image.floor_adu2, unit**-2, 1).clamp_(1e-4, 1e12),
        padded(image.slope_adu, 1 / unit, 0),
        padded(~image.unusable, 1, 0),
    )
    mosaic = None
    if image.cfa:
        cell = np.unique(cell_of(image.cfa), return_inverse=True)[1].astype(np.uint8)
        colours = np.tile(cell, [-(-side // len(cell)) for side in shape])[: shape[0], : shape[1]]
        mosaic = Mosaic.of(torch.from_numpy(colours)[None].to(device), *images)
        images = mosaic.to_grey(*images)
    result = conserve(_by_tiles(network, images, tile_px), *images)
    if mosaic:
        result = mosaic.from_grey(result, *images)
    return result[0, :rows, :columns].cpu().numpy() * np.float32(unit)


def _by_tiles(network: Network, images: tuple[Tensor, ...], tile_px: int) -> Tensor:
    config, profile = network.config, frame_profile(*(each[0] for each in images))[None]
    layout = tiles(images[0].shape[1:], tile_px, config.reach_px, config.grid_px)
    if len(layout) == 1:
        return network(*images, profile)
    result = torch.empty_like(images[0])
    for tile in layout:
        parts = (each[0][tile.read][None] for each in images)
        result[0][tile.write] = network(*parts, profile)[0][tile.keep]
    return result

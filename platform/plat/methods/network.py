"""A residual MLP over patches at several scales, which predicts each pixel's noise."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from plat.errors import UsageError
from plat.methods import features
from plat.methods.features import BAND_GAINS, BANDS, CELL_PX, PLANES, from_patches, to_patches
from plat.methods.layers import ACTIVATIONS, Block, Dense, compute_dtype
from plat.methods.seeing import STAMP_PX
from plat.methods.windows import in_windows

BOUND_SIGMAS = 5.0
BAND_LIMIT = 6.0  # in units of the band's own noise


@dataclass(frozen=True)
class NetworkConfig:
    """Each scale after the first has patches of twice the side, and `width` more channels."""

    patch_px: int = 4
    scales: int = 3
    depth: int = 4  # blocks at each scale
    width: int = 32
    activation: str = "hardswish"

    def __post_init__(self) -> None:
        allowed = {
            "patch_px": (2, 4, 8),
            "scales": range(1, 5),
            "depth": range(1, 17),
            "width": range(8, 513),
            "activation": tuple(ACTIVATIONS),
        }
        for name, values in allowed.items():
            value = getattr(self, name)
            if type(value) is not type(values[0]) or value not in values:
                spans = isinstance(values, range)
                choice = f"{values[0]} to {values[-1]}" if spans else f"one of {values}"
                raise UsageError(f"network {name} is {value!r:.40}. Give {choice}.")

    @property
    def widths(self) -> list[int]:
        return [self.width * (1 + scale) for scale in range(self.scales)]

    @property
    def grid_px(self) -> int:
        """Sides and tile corners are multiples of this."""
        return max(self.patch_px << (self.scales - 1), CELL_PX)

    @property
    def reach_px(self) -> int:
        """No output depends on a pixel further away."""
        mixing = self.depth * self.patch_px * (2**self.scales - 1)
        return -(-(features.LEVEL_REACH_PX + mixing) // self.grid_px) * self.grid_px + self.grid_px

    @property
    def block_weights(self) -> int:
        return sum(4 * self.depth * width**2 for width in self.widths)

    @property
    def multiply_adds(self) -> int:
        """For each pixel."""
        total = float(self.width * (PLANES + BANDS + 1) + BANDS * self.patch_px**2)
        for scale, width in enumerate(self.widths):
            resampling = 8 * width * self.widths[scale - 1] if scale else 0
            blocks = self.depth * (4 * width**2 + 9 * width)
            total += (blocks + resampling) / (self.patch_px << scale) ** 2
        return round(total)


class Network(nn.Module):
    """New weights smooth everything; `seed` fixes them."""

    def __init__(self, config: NetworkConfig | None = None, seed: int = 0) -> None:
        super().__init__()
        self.config = config = config or NetworkConfig()
        area, widths = config.patch_px**2, config.widths
        steps = list(pairwise(widths))

        def blocks(width: int, count: int) -> nn.Sequential:
            return nn.Sequential(*(Block(width, config.activation) for _ in range(count)))

        with torch.random.fork_rng([]):
            torch.manual_seed(seed)
            self.embed = Dense(PLANES * area, config.width)
            self.seeing = nn.Sequential(Dense(STAMP_PX**2, 64, "relu"), Dense(64, sum(widths)))
            early = config.depth // 2
            self.encoders = nn.ModuleList(blocks(width, early) for width in widths)
            self.decoders = nn.ModuleList(blocks(width, config.depth - early) for width in widths)
            self.merges = nn.ModuleList(Dense(4 * fine, coarse) for fine, coarse in steps)
            self.splits = nn.ModuleList(Dense(coarse, 4 * fine, gain=0.3) for fine, coarse in steps)
            self.kept = Dense(config.width, BANDS * area, gain=0.02)
            self.free = Dense(config.width, area, gain=0.02)
        self.to_pixels: Tensor
        to_pixels = torch.cat([torch.eye(area) / gain for gain in BAND_GAINS])
        self.register_buffer("to_pixels", to_pixels, persistent=False)

    def forward(
        self, pixels: Tensor, floor: Tensor, slope: Tensor, usable: Tensor, profile: Tensor
    ) -> Tensor:
        """Denoise (count, rows, columns) images; see `features.describe` and `seeing`."""
        dtype, side = compute_dtype(pixels.device), self.config.patch_px
        hints = self.seeing(profile.flatten(1).to(dtype))[:, None, None]
        hints = hints.split(self.config.widths, -1)
        images = pixels, floor, slope, usable
        cells = features.backdrop(*images)
        reach = features.BANDS_REACH_PX // CELL_PX
        parts = list(in_windows(partial(self._embed, dtype), reach, CELL_PX**2, cells, *images))
        tokens = self._mix(parts.pop(0), hints, 0)  # popped, so that they are freed once encoded
        return in_windows(self._correct, 0, side**2, tokens, *parts)[0]

    def freeze_blocks(self) -> None:
        """Keep what it knows of the sky. The first and last layers can still learn a camera."""
        self.requires_grad_(False)
        for layer in self.embed, self.kept, self.free:
            layer.requires_grad_()

    def _embed(self, dtype: torch.dtype, *images: Tensor) -> tuple[Tensor, ...]:
        repaired, sigma, planes = features.describe(*images, dtype)  # type: ignore[call-arg, arg-type]
        patches = to_patches(planes, self.config.patch_px)
        # A band far above its noise is signal: it fades out of the correction, and so is kept.
        bands = patches[..., : len(self.to_pixels)].clamp(-2 * BAND_LIMIT, 2 * BAND_LIMIT)
        bands.lerp_(bands.clamp(-BAND_LIMIT, BAND_LIMIT), 2)
        compressed = patches.abs().add_(1).log_().copysign_(patches)
        return self.embed(compressed), bands, repaired, sigma

    def _mix(self, tokens: Tensor, hints: tuple[Tensor, ...], scale: int) -> Tensor:
        area = (self.config.patch_px << scale) ** 2
        early, late = self.config.depth // 2, (self.config.depth + 1) // 2
        encoder, decoder = self.encoders[scale], self.decoders[scale]

        def encode(x: Tensor) -> tuple[Tensor]:
            # Adding a whole row at once is several times quicker than adding patch by patch.
            return (encoder(x + hints[scale].repeat(1, 1, x.shape[2], 1)),)

        (tokens,) = in_windows(encode, early, area, tokens)
        if scale == len(self.merges):
            return in_windows(lambda x: (decoder(x.contiguous()),), late, area, tokens)[0]

        count, rows, columns, _ = tokens.shape
        quads = tokens.view(count, rows // 2, 2, columns // 2, -1).transpose(2, 3)
        (coarse,) = in_windows(lambda x: (self.merges[scale](x.flatten(3)),), 0, 4 * area, quads)
        coarse = self._mix(coarse, hints, scale + 1)

        def decode(coarse: Tensor, fine: Tensor) -> tuple[Tensor]:
            return (decoder(fine + from_patches(self.splits[scale](coarse), 2)),)

        return in_windows(decode, (late + 1) // 2, 4 * area, coarse, tokens)[0]

    def _correct(self, *parts: Tensor) -> tuple[Tensor]:
        """The noise is a share of each band, plus a free term."""
        tokens, bands, repaired, sigma = parts
        removed = torch.addcmul(bands, bands, self.kept(tokens), value=-1)
        noise = self.free(tokens, removed @ self.to_pixels.to(bands.dtype))
        noise = F.hardtanh(noise, -BOUND_SIGMAS, BOUND_SIGMAS)
        noise = from_patches(noise, self.config.patch_px)[..., 0].float()
        return (torch.addcmul(repaired, sigma, noise, value=-1),)

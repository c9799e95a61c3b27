import pytest
import torch

from plat.methods.pattern import Bayer, Pattern


@pytest.mark.parametrize("cell", [[[2, 1], [1, 0]], [[1, 0], [2, 1]], [[3, 0], [1, 2]]])
@pytest.mark.parametrize("cells", [(1, 1), (5, 9)])
def test_the_bayer_short_cut_agrees_with_the_general_pattern(cell, cells):
    colours = torch.tensor([cell], dtype=torch.uint8).repeat(1, 2 * cells[0], 2 * cells[1])
    count, rng = int(colours.max()) + 1, torch.Generator().manual_seed(0)
    quick, general = Bayer(colours, count, 2), Pattern(colours, count, 2)
    image, maps = (torch.randn(shape, generator=rng) for shape in (colours.shape, (count, *cells)))

    torch.testing.assert_close(quick.sums(image), general.sums(image))
    torch.testing.assert_close(quick.spread(maps), general.spread(maps))

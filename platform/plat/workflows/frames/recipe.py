"""What to make of each frame."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from plat.errors import UsageError, require_choice
from plat.sensor.blend import DarkMethod
from plat.workflows.device import check_device
from plat.workflows.frames.other_methods import MethodOptions

PLANES = ("SCI", "ERR", "DQ")


@dataclass(frozen=True)
class Recipe:
    method: str | None = "mlp"  # None calibrates only
    strength: float = 1.0  # the share of the estimated noise that is removed
    planes: Sequence[str] = PLANES  # beside the primary image
    dark: DarkMethod = DarkMethod.MASTER
    options: MethodOptions = field(default_factory=MethodOptions)
    device: str = field(default="auto", repr=False)  # left out of the key that skips outputs

    def __post_init__(self) -> None:
        if not 0 <= self.strength <= 1:
            raise UsageError(f"--strength {self.strength}: give a share from 0 to 1.")
        check_device(self.device)
        text = self.planes if isinstance(self.planes, str) else ",".join(self.planes)
        # The primary image is always written, so naming it is harmless.
        planes = set(text.upper().replace(",", " ").split()) - {"NONE", "PRIMARY", "DENOISED"}
        for plane in sorted(planes):
            require_choice("planes", plane, PLANES)
        require_choice("dark", self.dark, tuple(DarkMethod))
        if self.method:
            self.options.check(self.method)
        object.__setattr__(self, "dark", DarkMethod(self.dark))
        object.__setattr__(self, "strength", float(self.strength))
        extensions = PLANES if self.method else PLANES[1:]
        object.__setattr__(self, "planes", tuple(name for name in extensions if name in planes))

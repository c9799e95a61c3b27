"""Where the network runs."""

from plat.errors import UsageError, require_choice

DEVICES = ("auto", "cpu", "cuda")


def check_device(wanted: str) -> None:
    require_choice("device", wanted, DEVICES)


def local_device(wanted: str) -> str:
    """Resolve `auto` for this machine."""
    import torch

    check_device(wanted)
    if wanted != "cpu" and torch.cuda.is_available():
        return "cuda"
    if wanted == "cuda":
        raise UsageError("--device cuda: PyTorch sees no GPU here. Use --device cpu.")
    return "cpu"

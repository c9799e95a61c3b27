"""Where the network runs."""

from plat.errors import UsageError

DEVICES = ("auto", "cpu", "cuda")


def check_device(wanted: str) -> None:
    if wanted not in DEVICES:
        raise UsageError(f"--device {wanted}: choose from {', '.join(DEVICES)}.")


def local_device(wanted: str) -> str:
    """Resolve `auto` for this machine."""
    import torch

    check_device(wanted)
    if wanted != "cpu" and torch.cuda.is_available():
        return "cuda"
    if wanted == "cuda":
        raise UsageError("--device cuda: PyTorch sees no GPU here. Use --device cpu.")
    return "cpu"

"""Networks as safetensors. Files may come from anyone, so all is checked before it is used."""

import json
from dataclasses import asdict
from importlib.resources import files
from typing import TYPE_CHECKING

from plat.errors import PlatError

if TYPE_CHECKING:
    from plat.methods.network import Network

VERSION = 1
METADATA_KEY = "plat"  # a single key: safetensors writes several in no fixed order
MAX_HEADER_BYTES = 1 << 20


def base_weights() -> bytes:
    """The network that every camera starts with, made by jobs/base-network.toml."""
    return files("plat.store").joinpath("base.safetensors").read_bytes()


def wide_weights() -> bytes:
    """A slower and better one from the same job, which a search tries."""
    return files("plat.store").joinpath("wide.safetensors").read_bytes()


def encode(network: "Network") -> bytes:
    """The same weights give the same bytes. They are stored in half precision."""
    from safetensors.torch import save

    tensors = {name: value.cpu().half() for name, value in network.state_dict().items()}
    description = {"version": VERSION, "config": asdict(network.config)}
    return save(tensors, {METADATA_KEY: json.dumps(description, sort_keys=True)})


def decode(data: bytes) -> "Network":
    from safetensors import SafetensorError
    from safetensors.torch import load

    from plat.methods.network import Network, NetworkConfig

    try:
        description = _description(data)
        if description["version"] != VERSION:
            raise PlatError(
                f"the network has format {description['version']!r:.20}, and this plat reads "
                f"{VERSION}. Upgrade plat, or train the network again."
            )
        tensors = load(data)
        try:
            config = NetworkConfig(**description["config"])
        except PlatError as error:
            raise ValueError(error) from None
        # Checked first, so that a small file cannot ask for a large network.
        if sum(each.numel() for each in tensors.values()) < config.block_weights:
            raise ValueError("too few weights")
        if not all(each.is_floating_point() and each.isfinite().all() for each in tensors.values()):
            raise ValueError("weights that are not finite numbers")
        network = Network(config)
        network.load_state_dict(tensors)
    except (SafetensorError, ValueError, KeyError, TypeError, RuntimeError) as error:
        cause = str(error).partition("\n")[0][:80]
        raise PlatError(
            f"the network's weights are damaged ({cause}). Export or train it again."
        ) from None
    return network.eval()


def _description(data: bytes) -> dict:
    length = int.from_bytes(data[:8], "little")
    if length > min(len(data) - 8, MAX_HEADER_BYTES):
        raise ValueError("not a safetensors file")
    return json.loads(json.loads(data[8 : 8 + length])["__metadata__"][METADATA_KEY])

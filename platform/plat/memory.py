"""Keeps freed memory for the next frame or training step.

glibc hands large arrays back to the kernel, which must then clear new pages for the next ones.
That takes a fifth of the time of denoising, and more in a virtual machine.
"""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager

TRIM_THRESHOLD, TOP_PAD, MMAP_THRESHOLD, MMAP_MAX, ARENA_MAX = -1, -2, -3, -4, -8  # from malloc.h
KEEPING = {TRIM_THRESHOLD: -1, TOP_PAD: 64 << 20, MMAP_MAX: 0, ARENA_MAX: 1}
# What glibc settles on by itself, once it has seen large arrays.
USUAL = {TRIM_THRESHOLD: 64 << 20, TOP_PAD: 128 << 10, MMAP_THRESHOLD: 32 << 20, MMAP_MAX: 65536}


@contextmanager
def reusing_memory() -> Iterator[None]:
    _set(KEEPING)
    try:
        yield
    finally:
        _set(USUAL)


def give_back_memory() -> None:
    """Return the gaps that small arrays left, where large ones will not fit."""
    _call("malloc_trim", 0)


def _set(options: dict[int, int]) -> None:
    for option, value in options.items():
        _call("mallopt", option, value)


def _call(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), name):
        getattr(libc, name)(*arguments)

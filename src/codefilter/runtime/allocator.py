"""Telling glibc's allocator when to keep freed memory, and when to give it back. Other allocators are left alone."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_freed_memory() -> None:
    """glibc gives each large tensor back to the system, and the next layer faults it in again: a tenth of a pass."""
    if _GLIBC:
        _GLIBC.mallopt(M_MMAP_THRESHOLD, 32 << 20)
        _GLIBC.mallopt(M_TRIM_THRESHOLD, 256 << 20)


def return_freed_memory() -> None:
    """glibc keeps what other threads have allocated in small pieces, even once all of it is freed."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)

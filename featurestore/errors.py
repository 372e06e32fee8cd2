"""Errors that a user can fix. The command line prints them without a traceback."""

import difflib
import re
from collections.abc import Iterable

PART_MISSING = "damaged or truncated: part of the picture is missing"
OUT_OF_MEMORY = "there is not enough memory for it; free some, or lower --workers"


class PhotoviewsError(Exception):
    """Bad input or surroundings. The message names the cause and the fix."""


class UnreadablePhotoError(PhotoviewsError):
    """One photo cannot be used; the others go on."""


class NoWeightsError(PhotoviewsError):
    """A backbone's weights cannot be downloaded."""


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA has a class for it. MPS, the CPU's allocator and the codecs just say so."""
    said = re.search(r"(out of|not enough|[iu]nsufficient|allocate) memory", str(error), re.IGNORECASE)
    return bool(said) or type(error).__name__.endswith("MemoryError")


def unknown(what: str, name: str, choices: Iterable[str]) -> PhotoviewsError:
    """The error for a mistyped name, with the nearest right one."""
    names = list(choices)
    nearest = difflib.get_close_matches(name.lower(), names, n=1)
    hint = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(names) or 'none'}."
    return PhotoviewsError(f"Unknown {what} '{name}'. {hint}")


def some_of(items: Iterable[object], most: int = 10) -> str:
    """A list for a message, cut short."""
    names = [str(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")

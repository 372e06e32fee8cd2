"""Photo ids: 128 bits of the BLAKE3 hash of a file, held as rows of two 64-bit words."""

import os
import stat
from collections.abc import Iterable

import numpy as np
from blake3 import blake3

from photoviews.featurestore.errors import OUT_OF_MEMORY, UnreadablePhotoError

ID_BYTES = 16
MAX_FILE_BYTES = 2 * 1024**3


def read_photo(path: str) -> bytes:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise UnreadablePhotoError("not a regular file")
        if status.st_size > MAX_FILE_BYTES:
            raise UnreadablePhotoError(f"the file is over the limit of {MAX_FILE_BYTES // 1024**3} GB")
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise UnreadablePhotoError(error.strerror) from error
    except MemoryError as error:
        raise UnreadablePhotoError(OUT_OF_MEMORY) from error


def content_id(data: bytes) -> bytes:
    return blake3(data).digest(ID_BYTES)


def pack(digests: Iterable[bytes]) -> np.ndarray:  # (n, 2) uint64
    return np.frombuffer(bytearray().join(digests), dtype="<u8").reshape(-1, 2)


def to_hex(ids: np.ndarray) -> list[str]:
    return ids.tobytes().hex(" ", ID_BYTES).split()


def from_hex(ids: Iterable[str]) -> np.ndarray:
    return pack([bytes.fromhex("".join(ids))])


def locate(wanted: np.ndarray, held: np.ndarray) -> np.ndarray:  # (n, 2), (m, 2) -> (n,)
    """For each wanted id, the first row of `held` that has it, or -1."""
    rows = np.full(len(wanted), -1)
    if not len(held) or not len(wanted):
        return rows
    # Sorting words that carry their own row number in the low bits is several times as fast as an argsort.
    bits = np.uint64(max(len(wanted), len(held)).bit_length())
    held_keys, held_rows = _sorted_keys(held, bits)
    keys, asked = _sorted_keys(wanted, bits)
    at = np.searchsorted(held_keys, keys)
    while len(at):  # ids that share their high bits lie side by side: step through them
        alive = (at < len(held)) & (held_keys.take(at, mode="clip") == keys)
        at, keys, asked = at[alive], keys[alive], asked[alive]
        difference = held.take(held_rows[at], axis=0) ^ wanted.take(asked, axis=0)
        same = (difference[:, 0] | difference[:, 1]) == 0
        rows[asked[same]] = held_rows[at[same]]
        at, keys, asked = at[~same] + 1, keys[~same], asked[~same]
    return rows


def first_rows(ids: np.ndarray) -> np.ndarray:
    """The row of each distinct id's first appearance."""
    return np.flatnonzero(locate(ids, ids) == np.arange(len(ids)))


def _sorted_keys(ids: np.ndarray, bits: np.uint64) -> tuple[np.ndarray, np.ndarray]:
    words = ids[:, 0] >> bits << bits | np.arange(len(ids), dtype=np.uint64)
    words.sort()
    return words >> bits, (words & ((np.uint64(1) << bits) - np.uint64(1))).view(np.int64)

"""One shard: an HDF5 file of ids, values and checksums that is written once and never changed.

HDF5 files do not survive a killed writer or a full disk, so a shard is built in memory and reaches its
name by a rename. Values are checksummed in blocks, so reading a few rows checks only the blocks they lie in.
"""

import io
import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
from xxhash import xxh3_64_intdigest as checksum

from photoviews.featurestore.files import write_whole

FORMAT = 1
SHARD_PATTERN = "[0-9a-f]" * 24 + ".h5"
_BLOCK_BYTES = 512 * 1024


class DamagedShardError(Exception):
    pass


def write_shard(folder: Path, ids: np.ndarray, values: np.ndarray, provenance: list[str]) -> Path:
    """Writes ids (n, 2) and values (n, width). `provenance` records the devices and precisions behind them."""
    ids, values = np.ascontiguousarray(ids), np.ascontiguousarray(values)
    block_rows = max(1, _BLOCK_BYTES // values[0].nbytes)
    blocks = [values[start : start + block_rows] for start in range(0, len(values), block_rows)]
    content = io.BytesIO()
    # This version of the HDF5 format checksums its own headers, which hold the attributes.
    with h5py.File(content, "w", libver=("v110", "v110")) as file:
        file.attrs["format"] = FORMAT
        file.attrs["block_rows"] = block_rows
        file.attrs["ids_checksum"] = np.uint64(checksum(ids.data, seed=_seed(folder)))
        file.attrs["provenance"] = np.bytes_(json.dumps(provenance))
        file["ids"] = ids
        file["values"] = values
        file["checksums"] = np.array([checksum(block.data) for block in blocks], dtype=np.uint64)
    path = folder / f"{secrets.token_hex(12)}.h5"
    write_whole(path, content.getbuffer())
    return path


def read_ids(path: Path) -> np.ndarray:  # (n, 2)
    with _opened(path) as file:
        ids: np.ndarray = file["ids"][()]
        if checksum(ids.data, seed=_seed(path.parent)) != file.attrs["ids_checksum"]:
            raise DamagedShardError("its ids fail their checksum")
        return ids


def read_blocks(path: Path, rows: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Yields checked values for the sorted `rows`, piece by piece: a slice of `rows`, and (rows, width) values."""
    with _opened(path) as file, open(path, "rb", buffering=0) as plain:
        values, checksums, size = file["values"], file["checksums"][()], int(file.attrs["block_rows"])
        offset, (count, width), dtype = values.id.get_offset(), values.shape, values.dtype
        bounds = np.searchsorted(rows, np.arange(len(checksums) + 1) * size)
        for number in np.flatnonzero(np.diff(bounds)).tolist():
            # Past h5py, which lets only one thread read at a time.
            block = np.empty((min(size, count - number * size), width), dtype)
            plain.seek(offset + number * size * block.strides[0])
            plain.readinto(block.data)
            if checksum(block.data) != checksums[number]:
                raise DamagedShardError(f"its values fail their checksum from row {number * size}")
            piece = slice(bounds[number], bounds[number + 1])
            inside = rows[piece] - number * size
            whole = len(inside) == len(block) and np.array_equal(inside, np.arange(len(block)))
            yield piece, block if whole else block[inside]


def read_shard(path: Path) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Everything that `write_shard` was given."""
    ids = read_ids(path)
    values = np.concatenate([block for _, block in read_blocks(path, np.arange(len(ids)))])
    with _opened(path) as file:
        return ids, values, json.loads(file.attrs["provenance"])


def _seed(folder: Path) -> int:
    """Ties a shard to its view, so one copied into another view's folder is never served."""
    return checksum(folder.name.encode())


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except (OSError, KeyError, ValueError, RuntimeError, TypeError) as error:
        if getattr(error, "errno", None):  # the system's trouble, not the file's
            raise
        raise DamagedShardError(f"it is truncated or not valid HDF5 ({error})") from error

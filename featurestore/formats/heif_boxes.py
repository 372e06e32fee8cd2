"""How a HEIF file's main picture is laid out in tiles (ISO/IEC 23008-12). No binding of FFmpeg or libheif tells."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class HeifLayout:
    tiles: list[int]  # their item ids, row by row
    properties: list[tuple[bytes, bytes]]  # the kind and content of the picture's own, in the order that they apply


def read_layout(data: bytes) -> HeifLayout | None:
    """None if the picture is not made of tiles, or uses the rare ids of 32 bits."""
    meta = next(content for kind, content in _boxes(memoryview(data)) if kind == b"meta")
    parts = dict(_boxes(meta[4:]))
    item_properties = dict(_boxes(parts[b"iprp"]))
    primary, references, associations = parts[b"pitm"], parts.get(b"iref"), item_properties[b"ipma"]
    if references is None or any(box[0] for box in (primary, references, associations)):  # their versions
        return None
    (item,) = struct.unpack_from(">H", primary, 4)
    for kind, reference in _boxes(references[4:]):
        source, _, *targets = struct.unpack(f">{len(reference) // 2}H", reference)
        if kind == b"dimg" and source == item:
            listed = [(kind, bytes(content)) for kind, content in _boxes(item_properties[b"ipco"])]
            return HeifLayout(targets, [listed[number - 1] for number in _property_numbers(associations, item)])
    return None


def breaks_off(data: bytes) -> bool:
    """Whether the file ends inside its coded pictures. libheif shows the missing tiles as black, and says nothing."""
    return any(kind == b"mdat" and end > len(data) for kind, _, end in _spans(memoryview(data)))


def _boxes(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    return ((kind, data[start:end]) for kind, start, end in _spans(data))


def _spans(data: memoryview) -> Iterator[tuple[bytes, int, int]]:
    """Each box's kind, and where its content starts and ends."""
    place = 0
    while place + 8 <= len(data):
        (size, kind), start = struct.unpack_from(">I4s", data, place), place + 8
        if size == 1:
            size, start = int.from_bytes(data[start : start + 8]), start + 8
        place = max(start, place + size) if size else len(data)
        yield kind, start, place


def _property_numbers(associations: memoryview, item: int) -> list[int]:
    """From 1. The top bit of each says only whether it is essential."""
    code, width, mask = ("H", 2, 0x7FFF) if associations[3] & 1 else ("B", 1, 0x7F)
    place = 8
    while True:
        owner, count = struct.unpack_from(">HB", associations, place)
        if owner == item:
            numbers = struct.unpack_from(f">{count}{code}", associations, place + 3)
            return [number & mask for number in numbers if number & mask]
        place += 3 + count * width

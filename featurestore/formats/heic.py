"""The HEIC files that phones write, through FFmpeg, which gives libheif's very pixels in half its time.

Those are tiles of 8-bit HEVC with halved chroma. Any other file, and any that is damaged, is left to libheif.
"""

import io
import struct
from typing import Any

import av
import cv2
import numpy as np
from PIL import Image

from photoviews.featurestore.formats.heif_boxes import HeifLayout, read_layout

_TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
_PLAIN_PROPERTIES = {b"ispe", b"pixi", b"colr", b"irot", b"clli", b"mdcv"}  # none but `irot` changes the pixels
_BT_601 = (2, 5, 6)  # JPEG's colour matrix, by its codes in ITU-T H.273; the first is "not stated"
_HDR_CURVES = (16, 18)
# That matrix in libheif's steps of 1/256, from Y, Cb and Cr. The last column centres the chroma, and rounds halves up.
_FROM_YCC = np.array([[256, 0, 359], [256, -88, -183], [256, 454, 0]]) / 256
_TO_RGB = np.column_stack([_FROM_YCC, 1 / 1024 - 128 * _FROM_YCC[:, 1:].sum(axis=1)])
_STRIP_ROWS = 16  # of the result, converted at a time so that they stay in the cache

Planes = list[np.ndarray]  # Y (height, width), then Cb and Cr (height / 2, width / 2)


def read_heic(data: bytes, header: Image.Image, reduction: int) -> np.ndarray | None:  # (height, width, 3) uint8
    """The upright picture as `Image.reduce` would shrink it, or None. `header` is the file as Pillow opened it."""
    if header.mode != "RGB" or "tiling" not in header.info or header.width % 2 or header.height % 2:
        return None
    try:
        layout = read_layout(data)
        if not layout or not all(_is_plain(kind, content) for kind, content in layout.properties):
            return None
        properties = dict(layout.properties)
        planes = _assembled(_tiles(data, layout), *struct.unpack(">4xII", properties[b"ispe"]))
    except av.FFmpegError, struct.error, LookupError, StopIteration, ValueError:
        return None
    if quarters := properties.get(b"irot", b"\0")[0] & 3:
        planes = [cv2.rotate(plane, _TURNS[quarters]) for plane in planes]
    return _in_rgb(planes, reduction)


def _is_plain(kind: bytes, content: bytes) -> bool:
    if kind == b"colr" and content.startswith(b"nclx"):
        curve, matrix, flags = struct.unpack_from(">HHB", content, 6)
        return curve not in _HDR_CURVES and matrix in _BT_601 and flags >= 0x80  # the top bit is for full range
    return kind in _PLAIN_PROPERTIES


def _tiles(data: bytes, layout: HeifLayout) -> list[Planes]:
    with av.open(io.BytesIO(data), "r", "mp4") as container:
        demuxed: list[Any] = list(container.demux())
        by_item = {packet.stream.id: packet for packet in demuxed if packet.size}
        packets = [by_item[tile] for tile in layout.tiles]
        codec: Any = av.CodecContext.create("hevc", "r")
        # One decoder serves all tiles, so they must share their settings.
        (codec.extradata,) = {packet.stream.codec_context.extradata for packet in packets}
        codec.thread_count, codec.options = 1, {"err_detect": "explode"}
        tiles = [_planes(frame) for packet in [*packets, None] for frame in codec.decode(packet)]
    if len(tiles) != len(packets) or any(packet.is_corrupt for packet in packets):
        raise ValueError("a tile is damaged")
    return tiles


def _planes(frame: Any) -> Planes:
    if frame.format.name != "yuvj420p" or frame.colorspace not in _BT_601 or frame.is_corrupt:
        raise ValueError("not a phone's tile")
    stacked = frame.to_ndarray()  # (height * 3 / 2, width)
    return [stacked[: frame.height], *stacked[frame.height :].reshape(2, frame.height // 2, frame.width // 2)]


def _assembled(tiles: list[Planes], width: int, height: int) -> Planes:
    columns = -(-width // tiles[0][0].shape[1])
    rows = [tiles[start : start + columns] for start in range(0, len(tiles), columns)]
    luma, blue, red = (np.block([[tile[plane] for tile in row] for row in rows]) for plane in range(3))
    if len(luma) < height:
        raise ValueError("the tiles do not fill the picture")
    return [luma[:height, :width], *(chroma[: height // 2, : width // 2] for chroma in (blue, red))]


def _in_rgb(planes: Planes, reduction: int) -> np.ndarray:  # (height, width, 3) uint8
    strips, rows = [], _STRIP_ROWS * reduction
    for top in range(0, len(planes[0]), rows):
        chroma = (_doubled(plane[top // 2 : (top + rows) // 2]) for plane in planes[1:])
        strip = cv2.transform(cv2.merge([planes[0][top : top + rows], *chroma]), _TO_RGB)
        strips.append(strip if reduction == 1 else np.asarray(Image.fromarray(strip).reduce(reduction)))
    return np.concatenate(strips)


def _doubled(plane: np.ndarray) -> np.ndarray:
    return cv2.merge([plane, plane]).reshape(len(plane), -1).repeat(2, axis=0)

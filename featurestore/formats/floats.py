"""Colour TIFFs of floating-point samples, which HDR merges write and Pillow does not read."""

import io

import numpy as np
from PIL import Image, ImageCms

from photoviews.featurestore.formats.colour import SRGB_PRIMARIES, Primaries, render, to_srgb
from photoviews.featurestore.formats.sizes import check_size

_MIDDLE_GREY = 0.18
_SAMPLE_STEP = 8  # pixels between those that set the exposure
_LINEAR_MIDDLE = 188  # half of white's light, in sRGB levels; a profile with a gamma gives about 128
# Bradford's adaptation, from the white that ICC profiles are relative to.
_D50_TO_D65 = np.array([[0.9556, -0.0230, 0.0632], [-0.0283, 1.0099, 0.0210], [0.0123, -0.0205, 1.3299]])


def read_float_tiff(data: bytes) -> Image.Image | None:
    """The picture in sRGB, as stored and not yet upright. None for any other kind of TIFF."""
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as file:
        page = file.pages.first
        if page.sampleformat != tifffile.SAMPLEFORMAT.IEEEFP or page.samplesperpixel < 3:
            return None
        check_size(page.imagewidth, page.imagelength)
        values = np.moveaxis(page.asarray(maxworkers=1), page.axes.index("S"), -1)[..., :3]  # (height, width, 3)
        profile = page.iccprofile
    np.nan_to_num(values, copy=False, posinf=float(np.finfo(np.float16).max))
    if profile and not _is_linear(profile):
        return Image.fromarray(to_srgb((255 * values.clip(0, 1)).round().astype(np.uint8), "RGB", profile))
    is_hdr = values.max() > 1
    gain = _exposure(values) if is_hdr else 1
    return Image.fromarray(render(values, lambda strip: gain * strip.astype(np.float32), _primaries(profile), is_hdr))


def _exposure(light: np.ndarray) -> float:
    """A merge's unit is arbitrary, so one whose typical pixel is over white is brought to middle grey."""
    typical = float(np.median(light[::_SAMPLE_STEP, ::_SAMPLE_STEP].astype(np.float32)))
    return _MIDDLE_GREY / typical if typical > 1 else 1


def _is_linear(profile: bytes) -> bool:
    middle = to_srgb(np.full((1, 1, 3), 128, np.uint8), "RGB", profile)
    return abs(middle.mean() - _LINEAR_MIDDLE) < abs(middle.mean() - 128)


def _primaries(profile: bytes | None) -> Primaries:
    if not profile:
        return SRGB_PRIMARIES
    source = ImageCms.ImageCmsProfile(io.BytesIO(profile)).profile
    colorants = [one[0] for one in (source.red_colorant, source.green_colorant, source.blue_colorant) if one]
    if not colorants:  # a profile of tables
        return SRGB_PRIMARIES
    colours = np.array(colorants) @ _D50_TO_D65.T  # (3, XYZ)
    return tuple((x / (x + y + z), y / (x + y + z)) for x, y, z in [*colours, colours.sum(axis=0)])

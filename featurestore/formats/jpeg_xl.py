"""JPEG XL, from the decoder of its Pillow plugin. The plugin's own image class does not load under Pillow 13."""

from PIL import Image

JPEG_XL_MAGIC = (b"\xff\x0a", b"\0\0\0\x0cJXL ")


def read_jpeg_xl(data: bytes) -> Image.Image | bytes:
    """The picture, upright and with its profile, or the JPEG file that was packed into this one."""
    from pillow_jxl import Decoder

    is_packed_jpeg, header, content, profile, _ = Decoder(num_threads=0)(data)
    if is_packed_jpeg:
        return bytes(content)
    image = Image.frombytes(header.mode.replace("F;16", "F"), (header.width, header.height), content)
    image.info["icc_profile"] = bytes(profile)
    return image

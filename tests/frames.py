"""Frames for the tests of culling. They share no code with the synthetic frames that it is fitted on."""

import numpy as np
from PIL import ExifTags, Image, ImageDraw, ImageFilter, ImageFont
from skimage import data

SCENES = {name: Image.fromarray(getattr(data, name)()) for name in ("astronaut", "coffee", "chelsea", "rocket")}


def blurred(image, radius=3):
    return image.filter(ImageFilter.GaussianBlur(radius))


def exposed(image, stops):
    return image.point(lambda value: min(255, round(value * 2 ** (stops / 2.2))))


def noisy(image, sigma=2, seed=0):
    noise = np.random.default_rng(seed).normal(0, sigma, (image.height, image.width, 1))
    return Image.fromarray((image + noise).round().clip(0, 255).astype(np.uint8))


def hand_held(image, seed):
    """Turned, shifted and cropped a little, and as large as before."""
    degrees, across, down = np.random.default_rng(seed).uniform(-1, 1, 3)
    box = np.add([0.03 * across, 0.03 * down] * 2, (0.05, 0.05, 0.95, 0.95))
    turned = image.rotate(1.5 * degrees, Image.Resampling.BICUBIC)
    return turned.resize(image.size, Image.Resampling.LANCZOS, tuple(box * (image.size * 2)))


def page(lines, size=(700, 900)):
    sheet = Image.new("RGB", size, (238, 236, 228))
    for number, line in enumerate(lines):
        ImageDraw.Draw(sheet).text((60, 70 + 46 * number), line, "black", ImageFont.load_default(26))
    return sheet


def exif(second=0.0, camera="A", **tags):
    result = Image.Exif()
    result[ExifTags.Base.Model] = camera
    clock = f"2026:05:01 {10 + int(second) // 3600}:{int(second) // 60 % 60:02d}:{int(second) % 60:02d}"
    tags |= {"DateTimeOriginal": clock, "SubsecTimeOriginal": f"{second % 1:.2f}"[2:]}
    result.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base[name]: value for name, value in tags.items()})
    result.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitude] = (48.0, 8.0, 15.0)
    return result


def groups(picks):
    return sorted(sorted(paths) for _, paths in picks.groupby("series")["path"])


def folder_of(picks, name):
    """The rows of one subfolder, by the file's stem."""
    rows = picks[picks["path"].str.startswith(f"{name}/")]
    return rows.set_index(rows["path"].str.extract(r"([^/]*)\.\w+$")[0].rename(None))


def keepers(picks, name):
    return sorted(folder_of(picks, name).query("keep").index)

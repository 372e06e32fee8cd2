"""The peers of `extract`, each run as a process of its own: python peers.py NAME FOLDER OUT [MODEL].

They get the same model, input size and cores. `usual_loop` is the loop as it is commonly written. The others take
every shortcut that we know an expert to take: a JPEG decoded at a smaller scale, a RAW file developed at half size,
channels-last, small batches on a CPU, and half precision where the hardware has it. None converts colour profiles.
"""

import os
import sys
from pathlib import Path

import h5py
import numpy as np
import torch
from PIL import Image, ImageOps
from torchvision import transforms

CORES = len(os.sched_getaffinity(0))
SIDE, USUAL_BATCH = 224, 32
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
EXPERT_BATCH = 64 if DEVICE == "cuda" else 8  # on a CPU, small batches keep a ResNet's activations in the cache


def fast_precision():
    if DEVICE == "cuda":
        return torch.autocast("cuda", torch.float16)
    has_bfloat16 = torch.cpu._is_avx512_bf16_supported() and "ONEDNN_MAX_CPU_ISA" not in os.environ
    return torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16)


def open_photo(path, least_size=None):
    """With `least_size`, no more of the photo is decoded than that takes."""
    if path.suffix == ".dng":
        import rawpy

        with rawpy.imread(str(path)) as raw:
            return Image.fromarray(raw.postprocess(use_camera_wb=True, half_size=bool(least_size)))
    if path.suffix == ".heic":
        import pillow_heif

        pillow_heif.register_heif_opener(decode_threads=1, thumbnails=False)  # a thumbnail gives other values
    image = Image.open(path)
    if least_size:
        image.draft("RGB", least_size)
    ImageOps.exif_transpose(image, in_place=True)
    return image if image.mode == "RGB" else image.convert("RGB")


def small_square(image):  # (side, side, 3) uint8
    return np.array(image.resize((SIDE, SIDE), Image.Resampling.BILINEAR, reducing_gap=2))


def normalised(pixels, mean, std):  # (photos, side, side, 3) uint8 -> channels-last floats on the device
    mean, std = (255 * torch.tensor(values, device=DEVICE).view(3, 1, 1) for values in (mean, std))
    return (pixels.to(DEVICE, non_blocking=True).permute(0, 3, 1, 2) - mean) / std


class Photos(torch.utils.data.Dataset):
    def __init__(self, folder, read):
        self.paths, self.read = sorted(Path(folder).iterdir()), read

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return self.read(self.paths[index])


def batches(folder, read, size):
    """Workers are forked, since with Python's default each would import torch again."""
    options = {"num_workers": CORES, "multiprocessing_context": "fork", "pin_memory": DEVICE == "cuda"}
    return torch.utils.data.DataLoader(Photos(folder, read), size, **options)


def timm_model(name):
    import timm

    size = {"img_size": SIDE} if "dinov2" in name else {}
    model = timm.create_model(name, pretrained=True, num_classes=0, **size).eval().to(DEVICE)
    return model, model.pretrained_cfg["mean"], model.pretrained_cfg["std"]


def usual_loop(folder):
    model, mean, std = timm_model("resnet50.a1_in1k")
    steps = transforms.Compose(
        [transforms.Resize((SIDE, SIDE)), transforms.ToTensor(), transforms.Normalize(mean, std)]
    )
    loader = batches(folder, lambda path: steps(open_photo(path)), USUAL_BATCH)
    return {"deep": torch.cat([model(batch.to(DEVICE)) for batch in loader])}


def expert_loop(folder, name="resnet50.a1_in1k"):
    model, mean, std = timm_model(name)
    model.to(memory_format=torch.channels_last)
    loader = batches(folder, lambda path: small_square(open_photo(path, (SIDE, SIDE))), EXPERT_BATCH)
    with fast_precision():
        return {"deep": torch.cat([model(normalised(batch, mean, std)) for batch in loader])}


def expert_script(folder):
    """The default views. It borrows our focus measures and SIFT grid, so that it computes the same things."""
    import cv2
    import open_clip
    from skimage.feature import fisher_vector
    from sklearn.mixture import GaussianMixture

    from photoviews.data import DATA
    from photoviews.featurestore.photo import Photo
    from photoviews.featurestore.views import focus, sift

    cv2.setNumThreads(1)
    model = open_clip.create_model("hf-hub:timm/vit_base_patch32_clip_224.openai").eval().to(DEVICE)
    mean, std = open_clip.OPENAI_DATASET_MEAN, open_clip.OPENAI_DATASET_STD
    book, mixture = (
        sift.load_codebook(str(DATA / "sift-codebook.safetensors")),
        GaussianMixture(16, covariance_type="diag"),
    )
    mixture.weights_, mixture.means_, mixture.covariances_ = book.weights, book.means, book.variances
    mixture.precisions_cholesky_ = book.variances**-0.5

    def read(path):
        image = open_photo(path, (1000, 660))
        image.thumbnail((1024, 1024))
        photo = Photo(np.asarray(image))
        points = (sift.descriptors(photo.at_least(170)) - book.centre) @ book.axes
        small = photo.at_least(128).pixels
        hsv = cv2.cvtColor(small, cv2.COLOR_RGB2HSV)
        return {
            "clip": small_square(image),
            "color": cv2.calcHist([small], [0, 1, 2], None, [4] * 3, [0, 256] * 3).ravel(),
            "hsv": cv2.calcHist([hsv], [0, 1, 2], None, [12, 3, 3], [0, 180, 0, 256, 0, 256]).ravel(),
            "sift": fisher_vector(points, mixture, improved=True) if len(points) else np.zeros(1040),
            "focus": focus.focus(photo),
        }

    with fast_precision():
        loader = batches(folder, read, EXPERT_BATCH)
        results = [batch | {"clip": model.encode_image(normalised(batch["clip"], mean, std))} for batch in loader]
    return {name: torch.cat([result[name] for result in results]) for name in results[0]}


if __name__ == "__main__":
    peer, folder, out, *model_name = sys.argv[1:]
    torch.set_num_threads(CORES)
    with torch.inference_mode():
        views = globals()[peer](folder, *model_name)
    with h5py.File(out, "w") as file:
        for name, values in views.items():
            file[name] = values.float().cpu().numpy()

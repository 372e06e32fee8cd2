"""The peers of `extract`, each run as a process of its own: python peers.py NAME FOLDER OUT [MODEL].

They get the same model, input size and cores. Their settings are the fastest that we found on two cores,
except for `usual_loop`, which is the loop as it is commonly written.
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
CONVOLUTION_BATCH, USUAL_BATCH = 4, 32  # small batches keep a ResNet's activations in the cache


def to_tensor(mean, std):
    return transforms.Compose([transforms.Resize((224, 224)), transforms.ToTensor(), transforms.Normalize(mean, std)])


def open_photo(path):
    if path.suffix == ".dng":
        import rawpy

        with rawpy.imread(str(path)) as raw:
            return Image.fromarray(raw.postprocess(use_camera_wb=True))
    if path.suffix == ".heic":
        import pillow_heif

        pillow_heif.register_heif_opener()
    image = Image.open(path)
    ImageOps.exif_transpose(image, in_place=True)
    return image if image.mode == "RGB" else image.convert("RGB")


class Photos(torch.utils.data.Dataset):
    def __init__(self, folder, prepare):
        self.paths, self.prepare = sorted(Path(folder).iterdir()), prepare

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return self.prepare(open_photo(self.paths[index]))


def timm_model(name):
    import timm

    size = {"img_size": 224} if "dinov2" in name else {}
    model = timm.create_model(name, pretrained=True, num_classes=0, **size).eval()
    return model.to(memory_format=torch.channels_last), to_tensor(
        model.pretrained_cfg["mean"], model.pretrained_cfg["std"]
    )


def batches(folder, prepare, size):
    return torch.utils.data.DataLoader(Photos(folder, prepare), size, num_workers=CORES)


def usual_loop(folder):
    model, prepare = timm_model("resnet50.a1_in1k")
    model.to(memory_format=torch.contiguous_format)
    return {"deep": torch.cat([model(batch) for batch in batches(folder, prepare, USUAL_BATCH)])}


def tuned_loop(folder, name="resnet50.a1_in1k"):
    model, prepare = timm_model(name)
    loader = batches(folder, prepare, CONVOLUTION_BATCH)
    return {"deep": torch.cat([model(batch.to(memory_format=torch.channels_last)) for batch in loader])}


def imagededup(folder):
    from imagededup.methods import CNN
    from imagededup.utils import CustomModel

    model, prepare = timm_model("resnet50.a1_in1k")
    encoder = CNN(verbose=False, model_config=CustomModel(name="resnet50", model=model, transform=prepare))
    encoder.batch_size = CONVOLUTION_BATCH
    return {"deep": np.stack(list(encoder.encode_images(folder, num_enc_workers=CORES).values()))}


def plain_script(folder):
    """The default views. It borrows our focus measures and SIFT grid, so that it computes the same things."""
    import cv2
    import open_clip
    from skimage.feature import fisher_vector
    from sklearn.mixture import GaussianMixture

    from photoviews.data import DATA
    from photoviews.featurestore.photo import Photo
    from photoviews.featurestore.views import focus, sift

    cv2.setNumThreads(1)
    model = open_clip.create_model("hf-hub:timm/vit_base_patch32_clip_224.openai").eval()
    for_clip = to_tensor(open_clip.OPENAI_DATASET_MEAN, open_clip.OPENAI_DATASET_STD)
    book, mixture = (
        sift.load_codebook(str(DATA / "sift-codebook.safetensors")),
        GaussianMixture(16, covariance_type="diag"),
    )
    mixture.weights_, mixture.means_, mixture.covariances_ = book.weights, book.means, book.variances
    mixture.precisions_cholesky_ = book.variances**-0.5

    def prepare(image):
        image.thumbnail((1024, 1024))
        photo = Photo(np.asarray(image))
        points, hsv = (
            (sift.descriptors(photo.at_least(170)) - book.centre) @ book.axes,
            cv2.cvtColor(photo.pixels, cv2.COLOR_RGB2HSV),
        )
        return {
            "clip": for_clip(image),
            "color": cv2.calcHist([photo.pixels], [0, 1, 2], None, [4] * 3, [0, 256] * 3).ravel(),
            "hsv": cv2.calcHist([hsv], [0, 1, 2], None, [12, 3, 3], [0, 180, 0, 256, 0, 256]).ravel(),
            "sift": fisher_vector(points, mixture, improved=True) if len(points) else np.zeros(1040),
            "focus": focus.focus(photo),
        }

    results = [batch | {"clip": model.encode_image(batch["clip"])} for batch in batches(folder, prepare, USUAL_BATCH)]
    return {name: torch.cat([result[name] for result in results]) for name in results[0]}


if __name__ == "__main__":
    peer, folder, out, *model_name = sys.argv[1:]
    torch.set_num_threads(CORES)
    with torch.inference_mode():
        views = globals()[peer](folder, *model_name)
    with h5py.File(out, "w") as file:
        for name, values in views.items():
            file[name] = np.asarray(values)

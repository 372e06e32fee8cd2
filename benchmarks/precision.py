"""How far the precision that this machine chooses takes a deep view from float32, on real photos."""

import numpy as np

from photoviews.pipelines import Compute, read_views

# Every photo of the first folders is read for the default backbones, and the others see those of the last.
FOLDERS = ("rated", "quality", "sports", "faces", "singles", "beauty", "series", "shoots", "cases")
VIEWS = {"clip": FOLDERS, "clip:layer=6": FOLDERS, "resnet50": FOLDERS}


def agreement(bench):
    compute, cosines = Compute(bench.work / "precision-store"), {name: [] for name in VIEWS}
    for folder in FOLDERS:
        pairs = {name: _in_float32(name) for name, folders in VIEWS.items() if folder in folders}
        values = read_views(bench.data / folder, [*pairs, *pairs.values()], compute=compute)
        for name, exact in pairs.items():
            lengths = np.linalg.norm(values[name], axis=1) * np.linalg.norm(values[exact], axis=1)
            cosines[name] += list((values[name] * values[exact]).sum(axis=1) / lengths)
    for name, found in cosines.items():
        yield {"View": name, "Photos": len(found), "Mean cosine": f"{np.mean(found):.4f}", "Least": f"{min(found):.4f}"}


def _in_float32(name):
    return f"{name}:precision=float32"


PARTS = [agreement]

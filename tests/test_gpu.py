import numpy as np
import pytest
import torch
from helpers import cosines, rescored

from photoviews.featurestore.backbones.agreement import probe_pixels
from photoviews.featurestore.backbones.catalog import BACKBONES, find_backbone
from photoviews.featurestore.backbones.encoders import encoder_for
from photoviews.pipelines import Compute, finetune, train

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

GPU = Compute(device="cuda")


@pytest.mark.parametrize("name", ["clip", "resnet50"])
def test_the_gpu_agrees_with_float32_on_the_cpu(name):
    pixels = np.flip(probe_pixels(224), 1).copy()
    exact = encoder_for(find_backbone(name, precision="float32"), "cpu", 2)(pixels)[0]
    assert cosines(encoder_for(BACKBONES[name], "cuda", 2)(pixels)[0], exact).min() >= 0.995


@pytest.mark.parametrize("kind", ["series", "style", "fewshot"])
def test_a_run_from_the_gpu_works_on_the_cpu(kind, series, classes, tmp_path):
    run = train(kind, series if kind == "series" else classes, tmp_path / "run", "resnet18,color,focus", compute=GPU)
    tuned = finetune(run, tmp_path / "tuned", epochs=1, compute=GPU)
    on_cpu = rescored(tuned, Compute(tmp_path / "store", device="cpu"))
    assert on_cpu["correct"].mean() > 0.8
    np.testing.assert_allclose(on_cpu["loss"], tuned.outcomes["loss"], atol=0.1)

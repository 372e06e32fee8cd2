import os
import subprocess
import sys

import numpy as np
import open_clip
import pytest
import timm
import torch
import torchvision
from helpers import DATA, cosines, make_photos, needs_data, spawn
from safetensors.torch import save_file

from photoviews.featurestore.backbones.agreement import probe_pixels
from photoviews.featurestore.backbones.catalog import BACKBONES, EMBEDDING, Backbone, Tap, find_backbone
from photoviews.featurestore.backbones.conversion import _Conversion, convert, keep_exact
from photoviews.featurestore.backbones.encoders import _has_openvino, encoder_for, resolve_device
from photoviews.featurestore.backbones.graph import Graph
from photoviews.featurestore.backbones.network import Network
from photoviews.featurestore.backbones.openvino_runtime import ov
from photoviews.featurestore.backbones.text import embed_texts
from photoviews.featurestore.backbones.torch_encoder import TorchEncoder
from photoviews.featurestore.decode import decode
from photoviews.featurestore.errors import PhotoviewsError
from photoviews.pipelines import Compute, read_views

PIXELS = probe_pixels(224)[:3]


def normalised(backbone, pixels=PIXELS):
    scaled = torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255
    return torchvision.transforms.functional.normalize(scaled, backbone.mean, backbone.std)


@torch.no_grad()
def test_clip_equals_open_clip_s_on_both_sides():
    name = "hf-hub:timm/vit_base_patch32_clip_224.openai"
    model, texts = open_clip.create_model(name).eval(), ["a cat", "a cup of coffee on a saucer"]
    assert "QuickGELU" in str(model)
    expected = model.encode_image(normalised(BACKBONES["clip"])).numpy()
    np.testing.assert_allclose(Network(BACKBONES["clip"])(torch.from_numpy(PIXELS))[0], expected, atol=1e-3)
    assert cosines(encoder_for(BACKBONES["clip"], "cpu", 2)(PIXELS)[0], expected).min() > 0.998
    np.testing.assert_allclose(embed_texts(texts), model.encode_text(open_clip.tokenize(texts), True), atol=1e-4)


@torch.no_grad()
@pytest.mark.parametrize("name", [name for name in BACKBONES if name not in ("clip", "alexnet")])
def test_each_backbone_equals_timm_s_pretrained_model(name):
    backbone = BACKBONES[name]
    size = {"img_size": 224} if name == "dinov2" else {}
    model = timm.create_model(backbone.repository.removeprefix("timm/"), pretrained=True, num_classes=0, **size).eval()
    assert (tuple(model.pretrained_cfg["mean"]), tuple(model.pretrained_cfg["std"])) == (backbone.mean, backbone.std)
    network = Network(backbone)
    assert cosines(network(torch.from_numpy(PIXELS))[0].numpy(), model(normalised(backbone)).numpy()).min() > 0.9999
    assert sum(map(len, network.blocks())) == len(list(network.parameters()))


@needs_data
@pytest.mark.parametrize("name", ["clip", "resnet50"])
def test_the_fast_path_keeps_its_cosine_on_real_photos(name):
    paths = sorted((DATA / "singles").glob("*.jpg"))[::16] + sorted((DATA / "shoots").glob("*/*.jpg"))[::12]
    pixels = np.stack([decode(path.read_bytes()).square(224) for path in paths])
    exact = TorchEncoder(find_backbone(name, precision="float32"), "cpu")(pixels)[0]
    assert cosines(encoder_for(BACKBONES[name], "cpu", 2)(pixels)[0], exact).min() >= 0.995


def test_eight_bits_never_clip_a_picture_unlike_those_they_were_fitted_on():
    noise = np.random.default_rng(0).integers(0, 256, (224, 224, 3), np.uint8)
    stripes = np.broadcast_to((np.arange(224) // 4 % 2 * 255).astype(np.uint8)[:, None], noise.shape)
    pixels = np.stack([noise, stripes, 0 * noise, 0 * noise + 255, noise // 32, 255 - PIXELS[0]])
    for name in ("clip", "resnet50"):
        encoder = encoder_for(BACKBONES[name], "cpu", 2)
        exact = Network(BACKBONES[name])(torch.from_numpy(pixels))[0].detach().numpy()
        assert cosines(encoder(pixels)[0], exact).min() >= 0.995
        assert encoder.provenance in ("cpu openvino int8", "cpu openvino bfloat16") or not _has_openvino()


def test_only_the_weights_that_were_checked_run_in_eight_bits(tmp_path):
    save_file({"other": torch.zeros(1)}, tmp_path / "other.safetensors")
    assert find_backbone("resnet50").eight_bit_stages
    for options in ({"precision": "float32"}, {"size": 448}, {"weights": str(tmp_path / "other.safetensors")}):
        assert not find_backbone("resnet50", **options).eight_bit_stages


def test_openvino_reads_the_mark_of_the_layers_that_stay_exact(tmp_path):
    layers = torch.nn.Sequential(*(layer for _ in range(3) for layer in (torch.nn.Conv2d(3, 3, 1), torch.nn.ReLU())))
    ov.save_model(ov.convert_model(torch.export.export(layers, (torch.ones(1, 3, 4, 4),))), tmp_path / "graph.xml")
    for count in (1, 2):
        keep_exact(tmp_path / "graph.xml", count)
        nodes = ov.Core().read_model(tmp_path / "graph.xml").get_ordered_ops()
        marked = [node.get_type_name() for node in nodes if "DisablePrecisionConversion_0" in node.get_rt_info()]
        assert (marked.count("Convolution"), marked.count("Relu")) == (count, count)


@pytest.mark.parametrize("slower", ["int8", "bfloat16"])
def test_the_faster_of_two_precisions_is_kept(slower, tmp_path, monkeypatch):
    monkeypatch.setattr(Backbone, "eight_bit_stages", ("layer4.1",))
    seconds = _Conversion._seconds
    monkeypatch.setattr(_Conversion, "_seconds", lambda self, one: seconds(self, one) + 9 * (one.precision == slower))
    convert(find_backbone("resnet18", size=64), (EMBEDDING,), True, tmp_path / "graph")
    assert {Graph.load(tmp_path / "graph").precision, slower} == {"int8", "bfloat16"}


@torch.no_grad()
def test_taps_are_the_statistics_of_the_layers_that_they_name():
    resnet, seen = Network(BACKBONES["resnet18"], (EMBEDDING, Tap(2), Tap(3, grid=2))), {}
    for name in ("layer2", "layer3"):
        getattr(resnet.model, name).register_forward_hook(lambda _, __, maps, name=name: seen.update({name: maps}))
    embedding, statistics, cells = resnet(torch.from_numpy(PIXELS))
    maps = seen["layer2"].flatten(2).numpy()
    np.testing.assert_allclose(statistics, np.c_[maps.mean(2), np.log(maps.var(2) + 1e-4) / 2], atol=1e-4)
    np.testing.assert_allclose(cells[:, 256:512], seen["layer3"][:, :, :7, 7:].mean((2, 3)), atol=1e-4)
    np.testing.assert_allclose(embedding, resnet.model(normalised(BACKBONES["resnet18"])), atol=1e-3)
    with pytest.raises(PhotoviewsError, match="resnet18 has 4 layers"):
        Network(BACKBONES["resnet18"], (Tap(5),))


def test_views_of_one_backbone_share_a_forward_pass(tmp_path, store, monkeypatch):
    make_photos(tmp_path / "photos", 3)
    monkeypatch.setattr("photoviews.featurestore.backbones.encoders._has_openvino", lambda: False)
    passes, run = [], TorchEncoder._run
    monkeypatch.setattr(TorchEncoder, "_run", lambda self, pixels: passes.append(1) or run(self, pixels))
    deep, inner = "resnet18:precision=float32:size=48", "resnet18:layer=2:precision=float32:size=48"
    together = read_views(tmp_path / "photos", [inner, deep])
    assert len(passes) == 1
    for name in (deep, inner):
        alone = read_views(tmp_path / "photos", name, compute=Compute(tmp_path / "alone"))
        np.testing.assert_allclose(alone[name], together[name], atol=1e-4)


def test_values_do_not_depend_on_the_batch():
    pixels = probe_pixels(224)
    for encoder in (encoder_for(BACKBONES["clip"], "cpu", 2), TorchEncoder(BACKBONES["resnet18"], "cpu")):
        np.testing.assert_array_equal(encoder(pixels[5:6])[0], encoder(pixels)[0][5:6])


def test_a_timm_name_and_a_weights_file_give_the_built_in_view(tmp_path):
    by_name = find_backbone("resnet18.a1_in1k")
    assert by_name.params == find_backbone("resnet18", weights=str(by_name.weights_path())).params
    assert by_name.params == BACKBONES["resnet18"].params


@torch.no_grad()
def test_alexnet_from_a_torch_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    torch.manual_seed(0)
    model = torchvision.models.alexnet().eval()
    torch.save(model.state_dict(), tmp_path / "alexnet.pth")
    model.classifier = model.classifier[:-1]
    backbone = find_backbone("alexnet", weights=str(tmp_path / "alexnet.pth"))
    assert cosines(encoder_for(backbone, "cpu", 1)(PIXELS)[0], model(normalised(backbone)).numpy()).min() > 0.998


def test_weights_of_another_architecture_are_refused(tmp_path):
    make_photos(tmp_path, 1)
    save_file(timm.create_model("resnet10t").state_dict(), tmp_path / "other.safetensors")
    with pytest.raises(PhotoviewsError, match="does not hold weights for resnet18"):
        read_views(tmp_path, f"resnet18:weights={tmp_path / 'other.safetensors'}")


def test_weights_that_cannot_be_had_are_an_error(tmp_path, store):
    make_photos(tmp_path, 1)
    bare = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub"), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    job = spawn("extract", tmp_path, "--views", "resnet18", env=os.environ | bare)
    message = job.communicate()[1]
    assert job.returncode == 1 and "Cannot download" in message and "Traceback" not in message


def test_openvino_s_usage_reporting_stays_off():
    pytest.importorskip("photoviews.featurestore.backbones.openvino_encoder")
    code = (
        "import photoviews.featurestore.backbones.openvino_encoder, openvino.tools.ovc.telemetry_utils as t;"
        "print(t.tm.__name__)"
    )
    assert subprocess.check_output([sys.executable, "-P", "-c", code], text=True).strip().endswith("telemetry_stub")


def test_an_absent_device_is_named():
    with pytest.raises(PhotoviewsError, match="no device 'cuda:99'"):
        resolve_device("cuda:99")


def test_the_batch_shrinks_after_running_out_of_memory(monkeypatch):
    encoder = TorchEncoder(find_backbone("resnet18", precision="float32"), "cpu")
    expected, run = encoder(PIXELS), encoder._run

    def tight(pixels):
        if len(pixels) > 2:
            raise torch.OutOfMemoryError
        return run(pixels)

    monkeypatch.setattr(encoder, "_run", tight)
    np.testing.assert_allclose(encoder(PIXELS), expected, atol=1e-4)
    assert encoder.batch == 2


FIRST_CALLS_TOGETHER = """
import threading
import numpy as np
from photoviews.featurestore.backbones.openvino_runtime import ov
import openvino.opset13 as ops
source = ops.parameter([1], ov.Type.f32)
compiled, together = ov.Core().compile_model(ov.Model([ops.relu(source)], [source]), "CPU"), threading.Barrier(8)
def infer(request):
    together.wait()
    print(int(request.infer([np.ones(1, np.float32)], share_inputs=True)[0][0]), end="")
for request in [compiled.create_infer_request() for _ in range(8)]:
    threading.Thread(target=infer, args=(request,)).start()
"""


def test_threads_that_start_together_do_not_deadlock():
    pytest.importorskip("photoviews.featurestore.backbones.openvino_encoder")
    assert subprocess.check_output([sys.executable, "-P", "-c", FIRST_CALLS_TOGETHER], timeout=30) == b"1" * 8


def test_a_cpu_held_back_to_avx2_runs_in_float32(tmp_path, store):
    make_photos(tmp_path, 2)
    job = spawn("extract", tmp_path, "--views", "resnet18", env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"})
    assert "2 computed" in job.communicate()[0]

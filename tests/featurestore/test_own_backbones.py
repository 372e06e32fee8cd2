import json

import numpy as np
import pytest
import timm
import torch
import transformers
from helpers import cli, cosines, picture, save
from PIL import Image
from skimage import data
from torch import nn

from photoviews.featurestore.backbones import modules
from photoviews.featurestore.backbones.network import Network
from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.views.catalog import parse_view
from photoviews.pipelines import define_backbone, predict, read_views, train
from photoviews.pipelines.features import HERE
from photoviews.pipelines.runs.run import Run
from photoviews.pipelines.training.finetuning import _adopt_backbone
from photoviews.pipelines.training.live import LiveInputs

TINY = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2}
VISION = TINY | {"image_size": 32, "patch_size": 8}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(modules, "_templates", {})
    for name in ("hub", "modules", "openvino_encoder"):
        monkeypatch.setattr(f"photoviews.featurestore.backbones.{name}.cache_folder", lambda: tmp_path / "cache")
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    save(Image.fromarray(data.coffee()), folder / "a.png")
    save(Image.fromarray(data.astronaut()[:, 100:433]), folder / "b.png")
    return folder


def opened(folder):
    return [Image.open(path) for path in sorted(folder.iterdir())]


def saved(folder, model, processor):
    for part in (model.eval(), processor):
        part.save_pretrained(folder)
    return model, processor


def vit_classifier(folder):
    model = transformers.ViTForImageClassification(transformers.ViTConfig(**VISION))
    _, processor = saved(folder, model, transformers.ViTImageProcessor(size={"height": 32, "width": 32}))
    return processor, lambda images: model.vit(images).last_hidden_state[:, 0]


def clip(folder):
    model = transformers.CLIPModel(transformers.CLIPConfig(text_config=TINY, vision_config=VISION, projection_dim=8))
    _, processor = saved(folder, model, transformers.CLIPImageProcessor(size={"shortest_edge": 40}, crop_size=32))
    return processor, lambda images: model.visual_projection(model.vision_model(images).pooler_output)


def resnet(folder):
    model = transformers.ResNetModel(transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1]))
    _, processor = saved(folder, model, transformers.ConvNextImageProcessor(size={"shortest_edge": 56}))
    return processor, lambda images: model(images).pooler_output.flatten(1)


@torch.no_grad()
@pytest.mark.parametrize("make", [vit_classifier, clip, resnet])
def test_a_hub_view_is_the_model_after_its_own_processor(make, photos, tmp_path):
    processor, embed = make(tmp_path / "model")
    view, images = parse_view(f"hf:{tmp_path / 'model'}"), processor(opened(photos), return_tensors="pt").pixel_values
    pixels = np.stack([view.backbone.framing.apply(np.array(photo), view.backbone.size) for photo in opened(photos)])
    (values,) = Network(view.backbone)(torch.from_numpy(pixels))
    np.testing.assert_allclose(values, embed(images), atol=0.01 * values.abs().max())


@torch.no_grad()
def test_a_published_model_on_the_fast_path(photos, store):
    name = "facebook/dinov2-small"
    images = transformers.AutoImageProcessor.from_pretrained(name)(opened(photos), return_tensors="pt")
    expected = transformers.AutoModel.from_pretrained(name)(**images).pooler_output.numpy()
    assert cosines(read_views(photos, f"hf:{name}")[f"hf:{name}"], expected).min() > 0.998
    assert len(parse_view(f"hf:{name}").options["revision"]) == 40


@torch.no_grad()
def test_a_timm_model_of_the_hub_keeps_its_own_crop(photos):
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    backbone = parse_view("hf:timm/resnet18.a1_in1k").backbone
    pixels = torch.from_numpy(backbone.framing.apply(np.array(opened(photos)[0]), backbone.size).copy())
    expected = model(transform(opened(photos)[0])[None]).numpy()
    assert cosines(Network(backbone)(pixels[None])[0].numpy(), expected) > 0.999


def test_a_repository_s_code_is_never_run(tmp_path):
    vit_classifier(folder := tmp_path / "model")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    classes = dict.fromkeys(("AutoConfig", "AutoModel", "AutoImageProcessor"), "own.Own")
    for file in folder.glob("*config.json"):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"auto_map": classes}))
    assert Network(parse_view(f"hf:{folder}").backbone)
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    with pytest.raises(PhotoviewsError, match="never runs the code of a repository"):
        parse_view(f"hf:{folder}")
    assert not (tmp_path / "ran").exists()


def test_models_that_cannot_serve_are_refused(tmp_path):
    vit_classifier(tmp_path / "oblong")
    transformers.ViTImageProcessor(size={"height": 32, "width": 48}).save_pretrained(tmp_path / "oblong")
    for name, hint in (
        ("dinov2-small", "Give its owner"),
        (tmp_path / "oblong", "to a square"),
        ("./none", "not exist"),
    ):
        assert hint in cli("extract", tmp_path, "--views", f"hf:{name}", code=1).stderr


class Small(nn.Module):
    def __init__(self, sign=1):
        super().__init__()
        self.layers, self.sign = nn.Sequential(nn.Conv2d(3, 4, 3, 2), nn.ReLU(), nn.Conv2d(4, 4, 3, 2)), sign

    def forward(self, images):
        return self.sign * self.layers(images).view(len(images), -1)


@torch.no_grad()
def test_a_module_gets_normalised_batches_and_is_left_alone(tmp_path):
    module, photo = Small(), np.array(picture(0, (32, 32)))
    save(Image.fromarray(photo), tmp_path / "a.png")
    expected = module((torch.from_numpy(photo).permute(2, 0, 1)[None].contiguous() / 255 - 0.5) / 0.25)
    view = define_backbone(module, "small", size=32, mean=[0.5] * 3, std=[0.25] * 3)
    assert module.training
    module.layers[0].weight.zero_()
    assert cosines(read_views(tmp_path / "a.png", "small")["small"], expected.numpy()) > 0.998
    assert define_backbone(module, size=32, mean=[0.5] * 3, std=[0.25] * 3).fingerprint != view.fingerprint


def test_an_edited_or_unfit_module_is_refused():
    module = Small()
    first = define_backbone(module, size=32)
    module.sign = -1
    with pytest.raises(PhotoviewsError, match="Raise the `version`"):
        define_backbone(module, size=32)
    assert define_backbone(module, size=32, version=2).fingerprint != first.fingerprint
    with pytest.raises(PhotoviewsError, match=r"fails on a batch of shape \(2, 3, 224, 224\)"):
        read_views(".", nn.Sequential(nn.Linear(5, 2)))


@pytest.mark.parametrize("kind", ["module", "hub"])
def test_tuned_weights_go_into_a_run_that_reopens(kind, classes, tmp_path, monkeypatch):
    monkeypatch.setattr("photoviews.featurestore.backbones.encoders._has_openvino", lambda: False)
    clip(tmp_path / "model")
    view = define_backbone(Small(), size=32) if kind == "module" else f"hf:{tmp_path / 'model'}"
    run = train("style", classes, tmp_path / "run", [view])
    live = LiveInputs(run, run.dataset.features(HERE), blocks=1)
    learning = [parameter for parameter in live.network.parameters() if parameter.requires_grad]
    live.forward(np.arange(4))[0].square().sum().backward()
    assert 0 < len(learning) < len(list(live.network.parameters())) and all(one.grad is not None for one in learning)
    torch.optim.SGD(learning, lr=0.01).step()
    (tuned := tmp_path / "tuned").mkdir()
    _adopt_backbone(run, live, tuned)
    run.save(tuned)
    assert {path.suffix for path in tuned.iterdir()} == {".json", ".csv", ".safetensors"}

    monkeypatch.setattr(modules, "_templates", {})
    (reopened,) = Run.load(tuned).views
    if kind == "module":
        with pytest.raises(PhotoviewsError, match="Pass a module with the same layers to define_backbone"):
            predict(tuned, classes)
        define_backbone(Small(), size=32)
    pixels = torch.from_numpy(np.array(picture(0, (32, 32))))[None]
    torch.testing.assert_close(Network(reopened.backbone)(pixels), live.network(pixels))
    assert len(predict(tuned, classes)) == 60

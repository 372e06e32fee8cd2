import shutil

import pytest
import torch
from helpers import cli, make_classes
from safetensors.torch import load_file

from photoviews.featurestore.backbones.catalog import BACKBONES
from photoviews.featurestore.errors import PhotoviewsError
from photoviews.pipelines import Compute, evaluate, extract, finetune, train
from photoviews.pipelines.training import checkpoint
from photoviews.pipelines.training.live import LiveInputs

SMALL = "resnet18:size=64"
WEAK = {
    "series": {"head": "mvg", "epochs": 1},
    "style": {"head": "softmax", "epochs": 1},
    "fewshot": {"head": "siamese", "epochs": 1},
}


@pytest.fixture(scope="module", autouse=True)
def without_graphs():
    """Each fine-tuned backbone would leave a converted graph in the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("photoviews.featurestore.backbones.encoders._has_openvino", lambda: False)
        yield


@pytest.fixture(scope="module")
def frozen(classes, tmp_path_factory):
    return train("style", classes, tmp_path_factory.mktemp("frozen"), SMALL, **WEAK["style"])


def weights(run):
    return load_file(run.views[0].backbone.weights_path())


@pytest.mark.parametrize("kind", WEAK)
def test_gradients_reach_the_last_blocks_only(kind, series, classes, tmp_path):
    run = train(kind, series if kind == "series" else classes, tmp_path / "run", f"{SMALL},focus", **WEAK[kind])
    tuned = finetune(run, tmp_path / "tuned", epochs=4, blocks=1, learning_rate=3e-4)
    assert tuned.metrics["finetuning"]["kept"] == "fine-tuned"
    assert tuned.metrics["validation"]["loss"] < tuned.metrics["finetuning"]["frozen"]["loss"]
    original = load_file(BACKBONES["resnet18"].weights_path())
    moved = {name for name, value in weights(tuned).items() if not torch.equal(value, original[name])}
    assert moved and all(name.startswith("layer4.1.") and "running" not in name for name in moved)
    assert [view.fingerprint for view in tuned.views] != [view.fingerprint for view in run.views]
    assert evaluate(tuned).n["accuracy"] == evaluate(run).n["accuracy"]


def test_the_paper_s_route(frozen, classes, tmp_path):
    finetune(frozen, tmp_path / "made", epochs=2, blocks=0)
    tuned = shutil.move(tmp_path / "made", tmp_path / "tuned")
    novel = make_classes(tmp_path / "novel", ("cyan", "magenta"))
    assert extract(novel, str(tuned)).counts["computed"] == 30
    cli("train", "fewshot", novel, "--base", tuned, "--preset", "paper", "--out", tmp_path / "siamese")

    # The backbone's training photos stay out of every later test.
    again = train("style", classes, tmp_path / "again", [tuned], seed=5).dataset.photos
    assert set(again.query("split != 'train'")["path"]) <= set(frozen.dataset.photos.query("split == 'test'")["path"])
    shutil.rmtree(tuned)
    assert (
        evaluate(tmp_path / "siamese", make_classes(tmp_path / "more", ("cyan", "magenta"), first=50)).value["accuracy"]
        > 0.8
    )
    with pytest.raises(PhotoviewsError, match="used in training"):
        evaluate(tmp_path / "siamese", classes)


def test_a_worse_result_keeps_the_frozen_run(classes, tmp_path, caplog):
    run = train("style", classes, tmp_path / "run", SMALL)
    kept = finetune(run, tmp_path / "tuned", epochs=1, learning_rate=0.5)
    assert "did not beat the frozen run" in caplog.text and kept.description.views == run.description.views
    assert (kept.folder / "head.safetensors").read_bytes() == (run.folder / "head.safetensors").read_bytes()
    # The bar is the head from before it was refitted with the validation photos.
    assert kept.metrics["finetuning"]["frozen"]["loss"] == pytest.approx(run.metrics["validation"]["loss"], abs=0.05)


def test_an_interrupted_job_resumes_to_the_same_weights(frozen, tmp_path, monkeypatch, caplog):
    whole, offer = finetune(frozen, tmp_path / "whole", epochs=3), checkpoint.Checkpoint.offer

    def interrupted(self, snapshot, epoch_ended):
        offer(self, snapshot, epoch_ended)
        if epoch_ended:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoint.Checkpoint, "offer", interrupted)
        finetune(frozen, tmp_path / "parts", epochs=3)
    with pytest.raises(PhotoviewsError, match="other settings"):
        finetune(frozen, tmp_path / "parts", epochs=4)
    resumed = finetune(frozen, tmp_path / "parts", epochs=3)
    assert (
        "Resuming in epoch 2" in caplog.text
        and resumed.description.views == whole.description.views
        and whole.metrics["epoch"] > 1
    )
    assert not (resumed.folder / checkpoint.CHECKPOINT).exists()


def test_series_are_only_mirrored(series, tmp_path):
    run = train("series", series, tmp_path, SMALL, head="linear")
    inputs, pixels = (
        LiveInputs(run, run.dataset.features(Compute()), 1),
        torch.randint(256, (4, 64, 64, 3)).byte(),
    )
    results = [inputs.augment(pixels) for _ in range(30)]
    assert {(result.equal(pixels), result.equal(pixels.flip(2))) for result in results} == {
        (True, False),
        (False, True),
    }


def test_a_run_without_a_backbone(classes, tmp_path):
    with pytest.raises(PhotoviewsError, match="no deep view"):
        finetune(train("style", classes, tmp_path / "run", "color"), tmp_path / "tuned")

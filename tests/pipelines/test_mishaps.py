"""What the commands say and leave behind when something goes wrong around them."""

import errno
import os
import shutil
import socket
from unittest.mock import Mock

import huggingface_hub
import pytest
from cameras import camera_exif, raw_file
from helpers import cli, make_photos, picture, save

from photoviews.featurestore.backbones.weights import download
from photoviews.featurestore.errors import NoWeightsError, PhotoviewsError
from photoviews.pipelines import apply, finetune, pick, tag, train
from photoviews.pipelines.outputs import holding_folder

LEFTOVER = f".{'a' * 16}.partial"


@pytest.fixture(scope="module")
def run(series, tmp_path_factory):
    return train("series", series, tmp_path_factory.mktemp("run"), "focus", head="linear")


@pytest.fixture
def photos(tmp_path):
    return make_photos(tmp_path / "photos", 2)[0].parent


def test_a_namesake_is_no_twin_and_a_phone_s_pair_is(run, tmp_path):
    save(picture(0), tmp_path / "photos" / "IMG_1.jpg", exif=camera_exif())
    (tmp_path / "photos" / "IMG_1.CRW").write_bytes(raw_file(picture(1), time=""))
    save(picture(2), tmp_path / "photos" / "PXL_1.RAW-01.COVER.jpg", exif=camera_exif("2025:06:07 08:09:10"))
    (tmp_path / "photos" / "PXL_1.RAW-02.ORIGINAL.dng").write_bytes(raw_file(picture(2), "2025:06:07 08:09:10"))
    picks = pick(tmp_path / "photos", tmp_path / "out", run=run).sort_values("path")
    assert picks["series"].factorize()[0].tolist() == [0, 1, 2, 2] and picks["keep"].all()


@pytest.mark.parametrize("command", [pick, tag])
def test_a_second_command_on_one_folder_is_refused(command, photos, tmp_path):
    with holding_folder(tmp_path / "out", command.__name__), pytest.raises(PhotoviewsError, match="is writing to"):
        command(photos, tmp_path / "out")


def test_nothing_stays_of_deleted_photos_or_of_a_kill(run, photos, tmp_path):
    def pick_all():
        pick(photos, tmp_path / "out", run=run, xmp="darktable", copy_to=tmp_path / "keepers")

    pick_all()
    (photos / "0000.jpg").unlink()
    for folder in ("photos", "out", "keepers"):
        (tmp_path / folder / LEFTOVER).touch()
    pick_all()
    assert len(list((tmp_path / "out" / "previews").iterdir())) == 1 and not list(tmp_path.rglob("*.partial"))


def test_a_decision_on_a_name_with_a_carriage_return(run, photos, tmp_path):
    (photos / "0000.jpg").rename(photos / "a\rb.jpg")
    pick(photos, tmp_path / "out", run=run)
    (tmp_path / "out" / "decisions.csv").write_bytes(b'path,keep\n"a\rb.jpg",false\n')
    for _ in range(2):  # the second time, as photoviews wrote it
        assert apply(tmp_path / "out").set_index("path")["keep"].to_dict() == {"0001.jpg": True, "a\rb.jpg": False}


def test_a_full_destination_is_named(run, photos, tmp_path, monkeypatch):
    full = OSError(errno.ENOSPC, "No space left on device", str(photos / "0000.jpg"))
    monkeypatch.setattr(shutil, "copyfile", Mock(side_effect=full))
    with pytest.raises(PhotoviewsError, match=r"Cannot write .*keepers.*No space"):
        pick(photos, tmp_path / "out", run=run, copy_to=tmp_path / "keepers")


def test_offline_one_try_is_made(monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setattr(huggingface_hub, "hf_hub_url", lambda *file, revision: address)
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *file, revision: pytest.fail("it retries"))
        with pytest.raises(NoWeightsError, match="Connect once") as raised:
            download("made/up", "model.safetensors", "main")
    assert "--views" not in str(raised.value)


def test_a_timeout_of_years_is_cut_to_one_that_a_socket_takes(monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_ETAG_TIMEOUT", 10**9)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", probe := Mock())
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", Mock(return_value="file"))
    download("made/up", "model.safetensors", "main")
    assert probe.call_args.kwargs["timeout"] == huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT < 2**31 / 1000


@pytest.mark.parametrize(
    "fault, code, message", [(KeyboardInterrupt, 130, "Nothing trained is saved"), (MemoryError, 1, "Out of memory")]
)
def test_training_that_is_cut_short(series, tmp_path, monkeypatch, fault, code, message):
    monkeypatch.setenv("OMP_WAIT_POLICY", "")
    monkeypatch.delenv("OMP_WAIT_POLICY")
    monkeypatch.setattr("photoviews.pipelines.training.loop.Loop.fit", Mock(side_effect=fault))
    assert message in cli("train", "series", series, "--views", "focus", "--out", tmp_path, code=code).stderr
    assert os.environ["OMP_WAIT_POLICY"] == "passive"


def test_finetuning_on_apple_silicon(classes, tmp_path, monkeypatch):
    """MPS has no kernels for lists of tensors, and no class for running out of memory."""
    monkeypatch.setattr("torch.nn.utils.clip_grad._has_foreach_support", lambda *given: False)
    monkeypatch.setattr("torch.nn.utils.clip_grad._device_has_foreach_support", lambda device: False)
    monkeypatch.setattr("photoviews.featurestore.backbones.encoders._has_openvino", lambda: False)
    frozen = train("style", classes, tmp_path / "run", "resnet18:size=64", head="softmax", epochs=1)
    assert len(frozen.history) == 2
    full = RuntimeError("MPS backend out of memory (MPS allocated: 9.03 GB)")
    monkeypatch.setattr("photoviews.pipelines.training.loop.Loop.fit", Mock(side_effect=full))
    with pytest.raises(PhotoviewsError, match="Lower batch_size"):
        finetune(frozen, tmp_path / "tuned")

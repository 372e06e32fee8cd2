"""GPUs, Windows and network shares, through mocks that act as the libraries' sources say that they do."""

import ctypes
import errno
import os
import stat
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import h5py
import numpy as np
import pytest
import torch
from helpers import make_photos

from photoviews.featurestore.backbones import encoders, torch_encoder
from photoviews.featurestore.backbones.catalog import find_backbone
from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.extraction import change_time, identify
from photoviews.featurestore.extraction.decoders import Request, close_idle_decoders, decoder_for
from photoviews.featurestore.store.ids import content_id
from photoviews.featurestore.store.table import MERGE_COUNT, ShardTable
from photoviews.featurestore.views.catalog import make_view

IDS = np.random.default_rng(0).integers(0, 2**64, (40, 2), np.uint64)
VALUES = np.arange(40, dtype=np.float32)[:, None]


def test_a_card_that_is_counted_but_does_not_work(monkeypatch, caplog):
    ones = torch.ones

    def on_old_driver(size, device):
        if device != "cpu":
            raise RuntimeError("The NVIDIA driver on your system is too old (found version 11040).\nPlease update.")
        return ones(size)

    monkeypatch.setattr(encoders, "_may_have_gpu", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", on_old_driver)
    resolve = encoders.resolve_device.__wrapped__
    assert resolve("auto") == "cpu" and "too old" in caplog.text
    with pytest.raises(PhotoviewsError, match=r"too old.*--device cpu"):
        resolve("cuda")


class Means(torch.nn.Module):
    """Stands in for a backbone, and notes the size of each batch that it finishes."""

    def __init__(self, *described):
        super().__init__()
        self.sizes, self.room = [], 64

    def forward(self, pixels):
        if len(pixels) > self.room:
            raise RuntimeError("MPS backend out of memory (MPS allocated: 9.03 GB, other allocations: 8.0 MB).")
        self.sizes.append(len(pixels))
        return [pixels.float().mean((1, 2))]


@pytest.fixture
def encoder(monkeypatch):
    monkeypatch.setattr(torch_encoder, "Network", Means)
    encoder = torch_encoder.TorchEncoder(find_backbone("resnet18", precision="float32"), "cpu")
    encoder.batch = 64  # as on a GPU
    return encoder


def run(encoder, photos):
    pixels = np.arange(photos, dtype=np.uint8)[:, None, None, None].repeat(3, axis=3)
    assert encoder(pixels)[0][:, 0].tolist() == list(range(photos))
    return encoder._network.sizes


@pytest.mark.parametrize("photos, sizes", [(3, [8]), (8, [8]), (24, [24]), (70, [64, 8])])
def test_a_gpu_does_little_more_than_the_work_needed(encoder, photos, sizes):
    assert run(encoder, photos) == sizes


def test_batches_are_halved_when_mps_is_full(encoder):
    encoder._network.room = 20
    assert run(encoder, 64) == [16] * 4
    encoder._network.room = 0
    with pytest.raises(PhotoviewsError, match="out of memory"):
        run(encoder, 1)


def test_the_caller_s_precision_setting_is_left_alone(encoder):
    convolutions = torch.backends.cudnn.conv
    before, convolutions.fp32_precision = convolutions.fp32_precision, "ieee"
    try:
        assert run(encoder, 8) == [8] and convolutions.fp32_precision == "ieee"
    finally:
        convolutions.fp32_precision = before


def test_on_windows_a_file_is_known_by_its_time_of_change(tmp_path, monkeypatch):
    (path,) = map(str, make_photos(tmp_path, 1))

    def key(change_ticks):
        def basic_info(handle, kind, fields, size):
            assert (kind, size) == (0, 40)
            fields[:4] = 1, 2, 3, change_ticks

        kernel = SimpleNamespace(kernel32=SimpleNamespace(GetFileInformationByHandleEx=basic_info))
        monkeypatch.setattr(ctypes, "windll", kernel, raising=False)
        return identify._file_key(path)

    monkeypatch.setattr(change_time, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setitem(sys.modules, "msvcrt", SimpleNamespace(get_osfhandle=int))
    new_year_2020 = 132_223_104 * 10**9
    assert len({key(0), key(new_year_2020 + 1), key(new_year_2020)}) == 3
    assert change_time.change_time_ns(path, os.stat(path)) == 1_577_836_800 * 10**9
    assert key(0) == identify._NO_KEY  # FAT keeps none, so the file is hashed every time


def test_on_windows_a_dead_decoder_is_started_again(tmp_path):
    (path,) = make_photos(tmp_path, 1)
    request = Request(str(path), content_id(path.read_bytes()), [0])
    with decoder_for([make_view("color")]) as decoder:
        expected, pipe = decoder.prepare(request).values[0], decoder._process.stdin
        decoder._process.stdin = Mock(wraps=pipe, write=Mock(side_effect=OSError(errno.EINVAL, "Invalid argument")))
        np.testing.assert_array_equal(decoder.prepare(request).values[0], expected)
    close_idle_decoders()


def test_merges_finish_where_a_folder_cannot_be_synced(tmp_path, monkeypatch):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(os, "fsync", fsync)
    table = ShardTable(tmp_path)
    for row in range(len(IDS)):
        table.write(IDS[[row]], VALUES[[row]])
        table.compact()
    assert len(table.shards()) < MERGE_COUNT and table.read(IDS)[0].tolist() == VALUES.tolist()


def test_a_shard_that_another_node_merged_away(tmp_path, monkeypatch, caplog):
    """NFS still lists it, and answers ESTALE."""
    table, opened = ShardTable(tmp_path), h5py.File
    table.write(IDS, VALUES)
    stale = tmp_path / f"{'0' * 24}.h5"
    stale.touch()

    def on_nfs(path, *arguments, **options):
        if path == stale:
            raise OSError(errno.ESTALE, "Stale file handle")
        return opened(path, *arguments, **options)

    monkeypatch.setattr(h5py, "File", on_nfs)
    assert table.read(IDS)[0].tolist() == VALUES.tolist() and not table.damaged and not caplog.text

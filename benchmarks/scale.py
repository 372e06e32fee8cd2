"""The store and the commands on made features, up to a million rows."""

import os
import shutil

import h5py
import numpy as np
from extraction import cold
from harness import photoviews, timed
from inputs import photos

from photoviews.featurestore.store.ids import content_id, pack
from photoviews.featurestore.store.store import Store
from photoviews.featurestore.views.catalog import parse_view

ROWS = (10_000, 100_000, 1_000_000)


def fill(store, name, ids, make):
    """Writes and merges as extraction does, in larger steps."""
    view = parse_view(name)
    store.describe(view)
    for start in range(0, len(ids), 2048):
        rows = np.arange(start, min(len(ids), start + 2048))
        store.write(view, ids[rows], make(rows).astype(np.float32, copy=False))
        store.table(view.cache_key).compact()
    return view


def made_files(bench, count, classes):
    """Tiny files under photos' names. Their views are in the store, so they are hashed and never decoded."""
    folder = bench.fresh()
    for label in range(classes):
        (folder / str(label)).mkdir()
    for number in range(count):
        (folder / str(number % classes) / f"{number:07d}.jpg").write_bytes(b"%d" % number)
    return folder, pack(content_id(b"%d" % number) for number in range(count))


def look_ups(bench):
    generator = np.random.default_rng(0)
    for count in map(bench.count, ROWS):
        ids, values = (
            generator.integers(2**64, size=(count, 2), dtype=np.uint64),
            generator.random((count, 512), np.float32),
        )
        root = bench.fresh()
        view = fill(Store(root), "clip", ids, values.__getitem__)
        with h5py.File(root / "bare.h5", "w") as file:
            file["ids"], file["values"] = ids, values
        del values
        os.sync()  # or the disk would still be busy with them

        def bare(name, root=root):
            with h5py.File(root / "bare.h5") as file:
                return file[name][()]

        def table(root=root, view=view):
            return Store(root).table(view.cache_key)

        yield {
            "Rows": count,
            "Shards": len(table().shards()),
            "Missing, s": (missing := timed(lambda ids=ids: table().missing(ids), 5)[0]),
            "x bare ids": missing / timed(lambda: bare("ids"), 5)[0],
            "x bare ids and np.isin": missing / timed(lambda ids=ids: np.isin(ids[:, 0], bare("ids")[:, 0]), 3)[0],
            "Read, s": (read := timed(lambda ids=ids: table().read(ids), 7)[0]),
            "x bare values": read / timed(lambda: bare("values"), 7)[0],
        }
        shutil.rmtree(root)


def train_style(bench):
    generator = np.random.default_rng(0)
    centres, noise = (
        0.1 * generator.standard_normal((10, 2048), np.float32),
        generator.standard_normal((4099, 2048), np.float32),
    )
    for count in map(bench.count, ROWS):
        (folder, ids), store = made_files(bench, count, 10), Store(bench.fresh())
        fill(store, "signature", ids, lambda rows: 255 * generator.random((len(rows), 64), np.float32))
        fill(store, "resnet50", ids, lambda rows: centres[rows % 10] + noise[rows % 4099] + noise[rows // 4099])
        result = photoviews(
            "train", "style", folder, "--views", "resnet50", "--out", bench.fresh(), "--store", store.root
        )
        yield {"Rows of 2048": count, "Seconds": result.seconds, "Peak MB": result.megabytes}
        bench.tidy()


def similar(bench):
    generator = np.random.default_rng(0)
    for count in map(bench.count, ROWS[:2]):
        (folder, ids), store = made_files(bench, count, 1), Store(bench.fresh())
        fill(store, "clip", ids, generator.random((count, 512), np.float32).__getitem__)
        result = photoviews("similar", folder / "0" / "0000000.jpg", "--in", folder, "--store", store.root)
        yield {"Cached photos": count, "Seconds": result.seconds, "Peak MB": result.megabytes}


def extraction_memory(bench):
    for count in map(bench.count, (1000, 10_000)):
        result = cold(bench, photos(bench, "800px", count), "--views", "color,sift")
        yield {"Photos": count, "Seconds": result.seconds, "Peak MB": result.megabytes}


PARTS = [look_ups, train_style, similar, extraction_memory]

"""How well `pick` decides, on scenes and people that nothing was fitted on, and what that costs."""

import io
import itertools
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from accuracy import kept
from baselines import laplacian
from harness import process, timed
from inputs import display_p3, photos
from picker import fold_pickers
from PIL import Image, ImageFilter
from scipy.cluster.hierarchy import fcluster, linkage

from photoviews.pipelines import pick
from photoviews.pipelines.culling.covering import COVERED
from photoviews.pipelines.culling.cull import cull
from photoviews.pipelines.culling.grouping import Scenes, find_series
from photoviews.pipelines.culling.needs import views_for
from photoviews.pipelines.culling.regions import OCTAVES
from photoviews.pipelines.culling.shooting import Shooting
from photoviews.pipelines.datasets.album import Album
from photoviews.pipelines.datasets.listing import list_photos
from photoviews.pipelines.runs.description import SHIPPED_PICKER
from photoviews.pipelines.runs.run import Run
from photoviews.pipelines.synthetic.culling import Examples, fit_thresholds, largest_faces

RELEASED = "331d02e"  # version 0.1.0


def rated_album(bench, run):
    return Album.read(*list_photos(bench.data / "rated"), views_for(run), kept(bench), bench.fresh())


def held_out_scenes(bench):
    """All of `rated` is culled as a plain folder, and only the scenes that the picker and the fit lack are scored."""
    truth = pd.read_csv(bench.data / "rated" / "scores.csv").rename(columns={"series": "scene", "score": "rating"})
    truth["scene"] = pd.factorize(truth["scene"])[0]
    examples, runs = Examples.read(bench.data, bench.fresh(), kept(bench)), fold_pickers(bench)
    album, singles = rated_album(bench, runs[0]), np.unique(examples.scenes[examples.scenes > truth["scene"].max()])
    picks, groups, changes = [], {"in order": [], "shuffled": []}, []
    simple_groups = []
    for half in (0, 1):
        unseen = [(run, _unseen_by(run, truth)) for run in runs[half::2]]
        held_out = pd.concat([frames for _, frames in unseen])
        left_out = [*held_out["scene"].unique(), *singles[half::2]]
        fitted = examples.fit(left_out)
        for run, frames in unseen:
            table = cull(album, run, None, 1, fitted=fitted)
            picks.append(table.assign(path=album.features.paths[table.index]).merge(frames, on="path"))
        for order, parts in groups.items():
            parts.append(_grouped(album, fitted, order == "shuffled").merge(held_out, on="path").assign(half=half))
        simple_groups.append(_grouped_by_cosine(album, truth, held_out).assign(half=half))
        changes.append(_compared(examples.overlays, fitted, left_out))

    picks = pd.concat(picks, ignore_index=True)
    figures, baseline = _culling_figures(picks), _culling_figures(_sharpest_of_each_series(picks, bench))
    for order, parts in groups.items():
        figures |= _grouping_figures(pd.concat(parts, ignore_index=True), order)
        baseline |= _grouping_figures(pd.concat(simple_groups, ignore_index=True), order)
    for measure, value in figures.items():
        yield {"Measure": measure, "Value": value, "Baseline": baseline.get(measure, "")}
    changes = pd.concat(changes)
    same = changes[~changes["differs"]]
    changes["simple"] = changes["correlation"] < same["correlation"].quantile(same["said"].mean())
    for (differs, kind), rows in changes.groupby(["differs", "kind"]):
        measure = f"{len(rows)} pairs, {kind}, {'changed' if differs else 'the same'}: kept apart"
        yield {"Measure": measure, "Value": rows["said"].mean(), "Baseline": rows["simple"].mean()}


def _unseen_by(run, truth):
    tested = [Path(path) for path in run.dataset.photos.query("split == 'test'")["path"]]
    return truth[truth["path"].isin([path.name for path in tested if path.parent.name == "rated"])]


def _grouped(album, fitted, shuffled):
    rows = np.arange(len(album.capture))
    rows = np.random.default_rng(0).permutation(rows) if shuffled else rows
    scenes = Scenes.of(replace(album, features=album.features.take(rows)), fitted.likeness)
    scenes = replace(scenes, shooting=Shooting.of(album))  # the pictures have moved, and the names have not
    series = find_series(scenes, scenes.links())
    return pd.DataFrame({"path": album.features.paths[rows], "series": series, "size": np.bincount(series)[series]})


def _grouped_by_cosine(album, truth, held_out):
    """The baseline: average linkage on `clip` alone, cut where the other scenes have their best F1."""
    tree, others = linkage(album.view("clip"), "average", "cosine"), truth.drop(held_out.index)

    def cut(distance, frames):
        series = fcluster(tree, distance, "distance")
        table = pd.DataFrame({"path": album.features.paths, "series": series, "size": np.bincount(series)[series]})
        return table.merge(frames, on="path").assign(half=0)

    best = max(np.arange(0.05, 0.4, 0.01), key=lambda at: _grouping_figures(cut(at, others), "any")["F1, names any"])
    return cut(best, held_out)


def _sharpest_of_each_series(picks, bench):
    """The baseline: of the same series, the one frame with the highest Laplacian variance."""
    sharpness = pd.Series(laplacian([bench.data / "rated" / path for path in picks["path"]]))
    keep = picks.index.isin(sharpness.groupby([picks["scene"], picks["series"]]).idxmax())
    return picks.assign(keep=keep, review=False, set="", reason="shows the same")


def _compared(overlays, fitted, left_out):
    held_out = overlays.table["scene"].isin(left_out).to_numpy()
    maps = torch.tensor(overlays.maps[held_out]).float()
    said = torch.cat([fitted.content(batch) for batch in maps.split(64)]).sigmoid().numpy() > COVERED
    correlation = maps[:, 2 * OCTAVES : 3 * OCTAVES].mean(dim=(1, 2, 3)).numpy()
    return overlays.table[held_out].assign(said=said, correlation=correlation)


def _grouping_figures(frames, order):
    right = (frames.groupby(["half", "series", "scene"])["path"].transform("size") - 1).sum()
    found, real = (frames["size"] - 1).sum(), (frames.groupby("scene")["path"].transform("size") - 1).sum()
    return {f"precision, names {order}": right / found, f"F1, names {order}": 2 * right / (found + real)}


def _culling_figures(picks):
    best, rejects = picks.groupby("scene")["rating"].transform("max"), picks[~picks["keep"]]
    is_near_best = picks["keep"] & (picks["rating"] >= best - 0.1)
    return {
        f"kept, of {len(picks)}": picks["keep"].mean(),
        "ruined frames kept": picks["keep"][(picks["rating"] < 0.25) & (best >= 0.5)].mean(),
        "scenes with a keeper near their best": is_near_best.groupby(picks["scene"]).any().mean(),
        "keepers marked for review": picks["review"][picks["keep"]].mean(),
        "close calls, of all frames": picks["reason"].str.startswith("close call").mean(),
        "called a set": (picks["set"] != "").mean(),
        "rejects with a named fault": 1 - rejects["reason"].str.startswith("shows the same").mean(),
    }


def review_marks(bench):
    """With the shipped picker and fit, which have seen `rated` and `singles`."""
    for name in ("series", "singles", "rated", "faces/portraits", "shoots"):
        picks = pick(bench.data / name, bench.fresh(), compute=kept(bench))
        yield {"Folder": name, "Photos": len(picks), "Kept": picks["keep"].sum(), "Marked": picks["review"].sum()}


def eyes_and_heads(bench):
    """Each threshold is set on one half of the people and tried on the other."""
    faces, appearances = largest_faces(bench.data, bench.fresh(), kept(bench))
    half, shut, pairs = (faces["sitter"] % 2).to_numpy(), pd.Series(False, faces.index), []
    for fold in (0, 1):
        thresholds = fit_thresholds(faces[half != fold], appearances[half != fold])
        shut[half == fold] = faces["opening"][half == fold] < thresholds.shut
        sitters = faces["sitter"].to_numpy()
        for a, b in itertools.combinations(np.flatnonzero((half == fold) & (faces["folder"] == "portraits")), 2):
            pairs.append((sitters[a] == sitters[b], appearances[a] @ appearances[b] > thresholds.same_head))
    for folder in ("closed", "smiling", "neutral"):
        count = len(list_photos(bench.data / "faces" / folder)[1])
        yield {"Measure": f"{count} {folder} faces: shut", "Value": shut[faces["folder"] == folder].sum() / count}
    for same, rows in pd.DataFrame(pairs, columns=["same", "said"]).groupby("same"):
        yield {
            "Measure": f"{len(rows)} pairs of {'one person' if same else 'two people'}: one",
            "Value": rows["said"].mean(),
        }


def small_faces(bench):
    """Real heads pasted side by side into 12 MP enlargements of everyday photos."""
    generator, album_folder = np.random.default_rng(0), bench.fresh()
    faces, _ = largest_faces(bench.data, album_folder, kept(bench))
    faces = faces[faces["folder"].isin(["smiling", "neutral"])]
    paths, backdrops = list_photos(bench.data / "faces")[1], sorted((bench.data / "singles").iterdir())
    for width, count in ((0.02, 1), (0.02, 4), (0.02, 12), (0.03, 1), (0.05, 1)):
        folder, rows = bench.fresh(), []
        for number in range(bench.count(25)):
            frame = Image.open(backdrops[-1 - number]).resize((4000, 3000))
            for place, face in enumerate(faces.sample(count, random_state=generator).itertuples()):
                photo = Image.open(bench.data / "faces" / paths[face.photo]).convert("RGB")
                x, y = (face.x + face.width / 2) * photo.width, (face.y + face.height / 2) * photo.height
                reach, side = face.width * photo.width, round(2 * width * frame.width)
                head = photo.crop((x - reach, y - reach, x + reach, y + reach)).resize((side, side))
                frame.paste(head, (300 + 280 * place, 1200 + 20 * place))
            frame.save(folder / f"{number}.jpg", quality=90)
            rows.append((f"{number}.jpg", number))
        pd.DataFrame(rows, columns=["path", "series"]).to_csv(folder / "series.csv", index=False)
        picks = pick(folder / "series.csv", bench.fresh(), compute=kept(bench))
        found = picks["faces"].clip(upper=count).mean() / count
        yield {
            "Width": width,
            "People": count,
            "Found": found,
            "Called shut": picks["eyes_closed"].sum() / picks["faces"].sum(),
        }


def full_size(bench):
    """Two crops of a 12 MP mosaic of real photos, each with its own noise, and one blurred by a pixel."""
    folder, rows, generator = bench.fresh(), [], np.random.default_rng(0)
    for number, path in enumerate(sorted(photos(bench, "12mp", bench.count(12)).iterdir())):
        for name, radius in (("sharp", 0), ("soft", 1)):
            left, top = generator.integers(0, 120, 2).tolist()
            frame = Image.open(path).crop((left, top, left + 3880, top + 2880)).filter(ImageFilter.GaussianBlur(radius))
            noise = 2 * generator.standard_normal((2880, 3880, 1), np.float32)
            Image.fromarray((frame + noise).clip(0, 255).astype(np.uint8)).save(
                folder / f"{number}-{name}.jpg", quality=91
            )
            rows.append((f"{number}-{name}.jpg", number))
    pd.DataFrame(rows, columns=["path", "series"]).to_csv(folder / "series.csv", index=False)
    soft = pick(folder / "series.csv", bench.fresh(), compute=kept(bench)).query("path.str.contains('soft')")
    yield {"Pairs": len(soft), "Soft frame second": (soft["rank"] == 2).mean(), "Rejected": 1 - soft["keep"].mean()}


def _convert_by_export(encoder):
    """Version 0.1.0 uses a tracer that torch no longer has. It would fall back to a slower path, and flatter us."""
    trace, export = "torch.jit.trace(network, example, check_trace=False)", "torch.export.export(network, (example,))"
    encoder.write_text(encoder.read_text().replace(trace, export).replace("example_input=example, ", ""))


def cost(bench):
    """A cold `pick` of 12 MP files beside version 0.1.0's, which is taken from the repository's history."""
    here, released = Path(__file__).parents[1], bench.fresh()
    archive = subprocess.check_output(["git", "archive", "--prefix=photoviews/", RELEASED], cwd=here)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(released, filter="data")
    _convert_by_export(released / "photoviews" / "featurestore" / "backbones" / "openvino_encoder.py")
    singles, bursts = photos(bench, "12mp", bench.count(120)), bench.fresh()
    for path in sorted(singles.iterdir())[: bench.count(40)]:
        for take, radius in enumerate((0, 4, 8)):
            frame = Image.open(path).crop((30 * take, 0, 3900 + 30 * take, 3000))
            frame.filter(ImageFilter.BoxBlur(radius)).save(
                bursts / f"{path.stem}-{take}.jpg", quality=91, icc_profile=display_p3(bench.data)
            )

    def cold(folder, source):
        command = ("-P", "-c", "from photoviews.cli import main; main()", "pick", folder, "--out", bench.fresh())
        return process(sys.executable, *command, "--store", bench.fresh(), PYTHONPATH=str(source)).seconds

    for source in (released, here.parent):
        cold(photos(bench, "12mp", 1), source)  # so that the models are fetched and converted
    for work, folder in {"unrelated photos": singles, "series of three": bursts}.items():
        before, now = cold(folder, released), cold(folder, here.parent)
        yield {"Work": work, "Seconds": now, "0.1.0, s": before, "Ratio": now / before}


def growth(bench):
    """Deciding alone, with the views cached: `rated` again and again, each time as if from another camera."""
    run = Run.load(SHIPPED_PICKER)
    album = rated_album(bench, run)
    for copies in (1, bench.count(10)):
        camera, rows = np.divmod(np.arange(copies * len(album.capture)), len(album.capture))
        capture = album.capture.iloc[rows].reset_index(drop=True).assign(camera=camera + 1)
        large = replace(album, features=album.features.take(rows), capture=capture)
        seconds, _ = timed(lambda large=large: cull(large, run, None, 1))
        yield {"Photos": len(rows), "Seconds": seconds, "ms a photo": 1000 * seconds / len(rows)}


PARTS = [held_out_scenes, review_marks, eyes_and_heads, small_faces, full_size, cost, growth]

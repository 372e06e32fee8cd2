"""Series and score heads on people's ratings, beside the simplest baselines."""

import itertools

import numpy as np
import pandas as pd
from accuracy import figure, kept
from baselines import laplacian, ordering, regressions
from harness import photoviews
from scale import fill, made_files

from photoviews.featurestore.store.store import Store
from photoviews.featurestore.views.catalog import parse_view
from photoviews.pipelines import evaluate, finetune, predict, read_views, train
from photoviews.pipelines.tasks.score import ScoreTask
from photoviews.pipelines.tasks.settings import preset

DEALINGS = (100, 101, 102)  # no setting was chosen on these folds
QUALITY = "path=Image Name,score=MOS"


def _series(bench, name, gap):
    table = bench.data / name / "scores.csv"
    stored = read_views(table, "clip,focus", compute=kept(bench))
    photos = pd.read_csv(table).set_index("path").loc[stored["path"]].reset_index(names="path")
    photos["Laplacian variance"] = laplacian(table.parent / path for path in photos["path"])
    tested = []
    for seed, fold in itertools.product(DEALINGS, range(5)):
        said = {}
        for head in ("linear", "mvg"):
            run = train("series", table, bench.fresh(), head=head, seed=seed, folds=5, fold=fold, compute=kept(bench))
            said[head] = photos["path"].map(predict(run, table, compute=kept(bench)).set_index("path")["score"])
        test = photos["path"].isin(run.dataset.photos.query("split == 'test'")["path"]).to_numpy()
        said |= regressions([stored["clip"], stored["focus"]], photos["score"].to_numpy(), ~test, photos["series"])
        tested.append(photos.assign(dealing=seed, **said)[test])
    for scorer in ("Laplacian variance", "Ridge", "RBF kernel ridge", "linear", "mvg"):
        yield {"Scorer": scorer} | ordering(pd.concat(tested, ignore_index=True), scorer, gap)


def rated(bench):
    yield from _series(bench, "rated", 0.1)


def beauty(bench):
    yield from _series(bench, "beauty", 0.5)


def quality(bench):
    folder, tables = bench.data / "quality", [f"{name} (Images and MOS).csv" for name in ("Train", "Test")]
    theirs = {"columns": QUALITY, "root": folder / "Images", "compute": kept(bench)}
    runs = {
        head: train("score", folder / tables[0], bench.fresh(), head=head, test=folder / tables[1], **theirs)
        for head in ("linear", "mvg")
    }
    data = runs["mvg"].dataset
    photos, test = data.photos, (data.photos["split"] == "test").to_numpy()
    views = [data.features(kept(bench)).read(parse_view(name)) for name in ("clip", "focus")]
    said = {"Laplacian variance": np.log(laplacian(data.root / path for path in photos["path"]))}
    said |= regressions(views, photos["score"].to_numpy(), ~test, photos["unit"])
    figures = {}
    for name, values in said.items():
        outcomes = photos.assign(predicted_score=values, loss=(values - photos["score"]) ** 2)[test]
        figures[name] = pd.DataFrame(ScoreTask.summarise(outcomes)).T
    for name, table in (figures | {head: evaluate(run) for head, run in runs.items()}).items():
        yield {"Scorer": name} | {metric: figure(table, metric) for metric in table.index}


def finetuning(bench):
    frozen = train("series", bench.data / "rated" / "scores.csv", bench.fresh(), "resnet18", compute=kept(bench))
    for name, run in {"Frozen": frozen, "Fine-tuned": finetune(frozen, bench.fresh(), compute=kept(bench))}.items():
        yield {"Run": name, "Validation": run.metrics["validation"]["accuracy"], "Test": figure(evaluate(run))}


def training_time(bench):
    """`train score` on made values of the default views' widths."""
    count, generator = bench.count(10_000), np.random.default_rng(0)
    (folder, ids), store, scores = made_files(bench, count, 1), Store(bench.fresh()), generator.random(count)
    real = read_views(bench.data / "rated" / "IMG_0001.jpg", [*preset("score")[1], "signature"], compute=kept(bench))
    for name in real.keys() - {"path"}:
        values = generator.normal(size=(count, real[name].shape[1])) + scores[:, None]
        fill(store, name, ids, values.__getitem__)
    table = pd.DataFrame({"path": [f"0/{number:07d}.jpg" for number in range(count)], "score": scores})
    table.to_csv(folder / "scores.csv", index=False)
    options = ("--set", "test=0", "--out", bench.fresh(), "--store", store.root)
    yield {"Photos": count, "Seconds": photoviews("train", "score", folder / "scores.csv", *options).seconds}


PARTS = [rated, beauty, quality, finetuning, training_time]

"""Accuracy on the real photos, with the product's defaults."""

import itertools
import shutil

import cv2
import numpy as np
import pandas as pd
from plain_faults import make_pairs
from sklearn.linear_model import RidgeCV

from photoviews.pipelines import Compute, evaluate, finetune, pick, read_views, tag, train
from photoviews.pipelines.tasks.statistics import mean_intervals


def kept(bench):
    return Compute(bench.work / "store")


def figure(table, metric="accuracy"):
    return "{value:.3f} [{low:.3f}, {high:.3f}]".format(**table.loc[metric]) if metric in table.index else ""


def beauty(bench):
    """Five folds by theme, dealt four times. Pairs whose scores differ by 0.5 or more."""
    table, parts = bench.data / "beauty" / "scores.csv", []
    views = read_views(table, "clip", compute=kept(bench))
    for seed, fold in itertools.product(range(100, 104), range(5)):
        run = train("series", table, bench.fresh(), seed=seed, folds=5, fold=fold, compute=kept(bench))
        photos, test = run.dataset.photos, (run.dataset.photos["split"] == "test").to_numpy()
        values, pairs = (
            pd.DataFrame(views["clip"], views["path"]).loc[photos["path"]],
            run.dataset.pairs[test[run.dataset.pairs["a"]]],
        )
        said = RidgeCV(np.logspace(-2, 4, 13)).fit(values[~test], photos["score"][~test]).predict(values)
        ridge = ((said[pairs["a"]] > said[pairs["b"]]) == pairs["preference"]).to_numpy(float)
        parts.append(run.outcomes.assign(ridge=ridge).query("gap > 0.4999"))
    pooled = pd.concat(parts, ignore_index=True)
    columns = {
        "default head": pooled["correct"],
        "ridge on clip": pooled["ridge"],
        "difference": pooled["correct"] - pooled["ridge"],
    }
    figures = pd.DataFrame(mean_intervals(pooled["unit"], columns, shares=False)).T
    for name in columns:
        yield {"Model": name, "Pair accuracy": figure(figures, name)}


def sports(bench):
    for kind, folder, other in (("style", "base", None), ("fewshot", "novel", "base")):
        rows = {"default": {}} | ({"default, siamese": {"head": "siamese"}} if other else {})
        rows |= {name: {"preset": name} for name in ("paper-wide-resnet", "paper-resnext", "paper-efficientnet")}
        for name, options in rows.items():
            run = train(kind, bench.data / "sports" / folder, bench.fresh(), compute=kept(bench), **options)
            table = evaluate(run, compute=kept(bench))
            unseen = (
                figure(evaluate(run, bench.data / "sports" / other, compute=kept(bench)), "unseen_10way_5shot")
                if other
                else ""
            )
            yield {
                "Run": f"{kind}, {name}",
                "Head": run.settings.head,
                "Accuracy": figure(table),
                "10-way protocol": figure(table, "paper_protocol"),
                "Unseen 10-way 5-shot": unseen,
            }


def finetuning(bench):
    base = None
    for kind, dataset in (
        ("series", "beauty/scores.csv"),
        ("style", "sports/base"),
        ("fewshot", "sports/novel"),
        ("route", ""),
    ):
        if kind == "route":
            frozen, tuned = (
                train(
                    "fewshot", bench.data / "sports/novel", bench.fresh(), base=one, preset="paper", compute=kept(bench)
                )
                for one in base
            )
        else:
            options = {"head": "siamese"} if kind == "fewshot" else {}
            frozen = train(kind, bench.data / dataset, bench.fresh(), "resnet18", compute=kept(bench), **options)
            tuned = finetune(frozen, bench.fresh(), compute=kept(bench))
            base = (frozen, tuned) if kind == "style" else base
        before, after = (figure(evaluate(run, compute=kept(bench))) for run in (frozen, tuned))
        validation = " to ".join(
            "{accuracy:.3f} ({loss:.3f})".format(**run.metrics["validation"]) for run in (frozen, tuned)
        )
        yield {
            "Run": kind,
            "Validation (loss)": validation,
            "Kept": tuned.metrics.get("finetuning", {}).get("kept", ""),
            "Test before": before,
            "Test after": after,
        }


def picking(bench):
    def row(work, ours, simple=""):
        return {"Work": work, "Ours": ours, "Laplacian variance": simple}

    def first_places(table):
        picks = pick(table, bench.fresh(), compute=kept(bench)).merge(
            pd.read_csv(table).drop(columns="series"), on="path"
        )
        picks["laplacian"] = [
            cv2.Laplacian(cv2.imread(str(table.parent / path), 0), cv2.CV_32F).var() for path in picks["path"]
        ]
        best = picks.query("rank == 1").set_index("series")
        return best.assign(simple=picks.loc[picks.groupby("series")["laplacian"].idxmax()].set_index("series")["score"])

    real = first_places(bench.data / "series" / "scores.csv")
    yield row(f"sharp frame first, {len(real)} real series", real["score"].mean(), real["simple"].mean())
    sources = [
        bench.data / "series" / path
        for path in pd.read_csv(bench.data / "series" / "scores.csv").query("score == 1")["path"]
    ]
    sources += sorted(bench.data.glob("shoots/panorama/*"))[::4] + sorted(bench.data.glob("beauty/*.jpg"))[1::6]
    for fault, made in first_places(make_pairs(sources, bench.fresh(), seed=2)).groupby("fault"):
        yield row(f"better frame first, {len(made)} made pairs: {fault}", made["score"].mean(), made["simple"].mean())

    mixed, truth = bench.fresh(), dict(pd.read_csv(bench.data / "series" / "scores.csv")[["path", "series"]].values)
    paths = [*bench.data.glob("series/*.jpg"), *bench.data.glob("singles/*.jpg"), *bench.data.glob("shoots/shake*/*")]
    series = {}
    for number, path in zip(np.random.default_rng(0).permutation(len(paths)), sorted(paths), strict=True):
        shutil.copyfile(path, mixed / f"{number}.jpg")  # shuffled names, so that their order says nothing
        series[f"{number}.jpg"] = {"series": truth.get(path.name), "singles": path}.get(path.parent.name, path.parent)
    picks = pick(mixed, bench.fresh(), compute=kept(bench))
    found, true = (
        {frozenset(pair) for _, paths in picks.groupby(key)["path"] for pair in itertools.combinations(paths, 2)}
        for key in (picks["series"], picks["path"].map(series).astype(str))
    )
    yield row(
        f"grouping {len(picks)} real photos without EXIF, pairwise F1", 2 * len(found & true) / (len(found) + len(true))
    )
    shoots = pick(bench.data / "shoots", bench.fresh(), compute=kept(bench))
    sets = shoots[~shoots["path"].str.startswith("shake")]
    yield row(f"rejected of {len(sets)} real bracket and panorama frames", int((~sets["keep"]).sum()))


def tagging(bench):
    """With examples, each photo of a style is tested in turn against the others."""

    def judged(folders, shots, turns, **options):
        results = []
        for turn in range(turns):
            examples, tested = bench.fresh(), bench.fresh()
            for folder in folders:
                paths = np.roll(sorted(folder.iterdir()), turn)
                for place, path in enumerate(paths):
                    target = (examples if place < shots else tested) / folder.name / path.name
                    target.parent.mkdir(exist_ok=True)
                    shutil.copyfile(path, target)
            results.append(
                tag(tested, bench.fresh(), examples=examples if shots else None, compute=kept(bench), **options)
            )
        tags = pd.concat(results)
        right = tags["style"] == tags["path"].str.partition("/")[0]
        return {"Photos": len(tags), "Accuracy": right.mean(), "Mean confidence": tags["confidence"].mean()}

    styles, sport = sorted(bench.data.glob("styles/*/*")), sorted(bench.data.glob("sports/*/*"))
    yield {"Work": "20 styles, no examples"} | judged(styles, 0, 1)
    yield {"Work": "20 styles, 2 examples each"} | judged(styles, 2, 3)
    yield {"Work": "20 sports by name"} | judged(sport, 0, 1, styles=[folder.name for folder in sport])
    yield {"Work": "20 sports, 3 examples each"} | judged(sport, 3, 1)


PARTS = [beauty, sports, finetuning, picking, tagging]

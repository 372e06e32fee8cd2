"""The default picker's recipe on scenes that it has not seen, and the shipped picker on other faults."""

import pandas as pd
from accuracy import kept
from baselines import laplacian, ordering
from PIL import Image
from plain_faults import make_pairs
from ratings import QUALITY

from photoviews.pipelines import predict
from photoviews.pipelines.datasets.layout import Layout
from photoviews.pipelines.outputs import RUN_FILE, claim_folder
from photoviews.pipelines.runs.description import SHIPPED_PICKER
from photoviews.pipelines.runs.run import Run
from photoviews.pipelines.synthetic.picker import read_ratings, synthetic_series, train_picker
from photoviews.pipelines.tasks.series import reliability_curve

FOLDS = 5


def fold_pickers(bench):
    """Pickers made as the shipped one is, each without a fifth of the rated scenes. They are kept between runs."""
    folders = [bench.work / "pickers" / str(fold) for fold in range(FOLDS)]
    if not all((folder / RUN_FILE).exists() for folder in folders):
        synthetic = synthetic_series(bench.data / "singles", bench.fresh(), 0, beside_ratings=True)
        series = [bench.data / name / "scores.csv" for name in ("rated", "beauty")]
        quality = bench.data / "quality"
        rated = read_ratings(series, quality / "Train (Images and MOS).csv", Layout.of(QUALITY, quality / "Images"))
        for fold, folder in enumerate(folders):
            if not (folder / RUN_FILE).exists():
                run = train_picker([synthetic, *rated], kept(bench), folds=FOLDS, fold=fold)
                run.save(claim_folder(folder, "run"))
    return [Run.load(folder) for folder in folders]


def _tested(run):
    return run.dataset.photos.query("split == 'test'")[["path", "series", "score"]]


def _rated_by(run, photos, bench):
    photos[["path"]].to_csv(table := bench.fresh() / "photos.csv", index=False)
    return photos.assign(said=predict(run, table, compute=kept(bench))["score"].to_numpy())


def unseen_scenes(bench):
    photos = pd.concat([_rated_by(run, _tested(run), bench) for run in fold_pickers(bench)], ignore_index=True)
    photos["laplacian"] = laplacian(photos["path"])
    for name, column in {"Laplacian variance": "laplacian", "Picker": "said"}.items():
        srocc = photos["score"].corr(photos[column], "spearman")
        yield {"Scorer": name} | ordering(photos, column, 0.1) | {"SROCC between scenes": srocc}


def reliability(bench):
    curve = reliability_curve(pd.concat([run.outcomes for run in fold_pickers(bench)], ignore_index=True))
    yield from curve.reset_index().to_dict("records")


def resolution(bench):
    """One fold's scenes, enlarged. That adds no detail, so the order and the scores should stay."""
    run = fold_pickers(bench)[0]
    photos, folder = _rated_by(run, _tested(run), bench), bench.fresh()
    yield {"Pixels": "512 x 512"} | ordering(photos, "said", 0.1) | {"Mean change of score": 0.0}
    for width, height in ((800, 800), (4000, 3000)):
        paths = [folder / f"{width}-{number}.jpg" for number in range(len(photos))]
        for source, path in zip(photos["path"], paths, strict=True):
            Image.open(source).resize((width, height), Image.Resampling.LANCZOS).save(path, quality=92)
        large = _rated_by(run, photos.assign(path=paths), bench)
        change = (large["said"] - photos["said"]).abs().mean()
        yield {"Pixels": f"{width} x {height}"} | ordering(large, "said", 0.1) | {"Mean change of score": change}


def other_faults(bench):
    """Real series, and Pillow's faults on photos that the picker has not seen."""
    real = bench.data / "series" / "scores.csv"
    sources = [real.parent / path for path in pd.read_csv(real).query("score == 1")["path"]]
    sources += sorted(bench.data.glob("shoots/panorama/*"))[::4] + sorted(bench.data.glob("sports/*/*/*"))[40::75]
    for table in (real, make_pairs(sources, bench.fresh(), seed=2)):
        photos = pd.read_csv(table).assign(path=lambda rows, root=table.parent: [root / path for path in rows["path"]])
        photos = _rated_by(SHIPPED_PICKER, photos, bench).assign(laplacian=laplacian(photos["path"]))
        for fault, frames in photos.groupby("fault") if "fault" in photos else [("real series", photos)]:
            first = {
                name: frames.loc[frames.groupby("series")[name].idxmax(), "score"] for name in ("said", "laplacian")
            }
            counts = {"Fault": fault, "Series": frames["series"].nunique()}
            yield counts | {"Picker": first["said"].mean(), "Laplacian variance": first["laplacian"].mean()}


def unseen_singles(bench):
    folder = bench.data / "quality"
    table, where = folder / "Test (Images and MOS).csv", {"columns": QUALITY, "root": folder / "Images"}
    said, truth = predict(SHIPPED_PICKER, table, compute=kept(bench), **where)["score"], pd.read_csv(table)["MOS"]
    yield {"Photos": len(said), "SROCC": said.corr(truth, "spearman"), "RMSE": ((said - truth) ** 2).mean() ** 0.5}


PARTS = [unseen_scenes, reliability, resolution, other_faults, unseen_singles]

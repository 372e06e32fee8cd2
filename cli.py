"""The command line: parse, call one pipeline, print. Pipelines load on first use, so help needs none of them."""

from __future__ import annotations

import atexit
import functools
import gc
import json
import logging
import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from photoviews import pipelines
from photoviews.featurestore.errors import PhotoviewsError, is_out_of_memory

if TYPE_CHECKING:
    import pandas as pd

    from photoviews.pipelines.runs.run import Run

EXIT_DAMAGE, EXIT_INTERRUPTED = 3, 130

Command = Callable[..., Any]
log = logging.getLogger("photoviews")


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)  # looked up now, since a progress bar stands in for it


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # torch's optimisers load it, and it reports what is not collected as a leak
        gc.freeze()


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        log.handlers, log.propagate = [_Stderr()], False
        log.setLevel(logging.INFO)
        # Importing torch makes a million objects, which the collector would search again and again, and at exit.
        gc.set_threshold(100_000)
        atexit.register(_skip_last_collection)
        # By default torch's idle threads spin, so two jobs at once take each other's cores.
        os.environ.setdefault("OMP_WAIT_POLICY", "passive")
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise click.ClickException(f"{error.filename or 'A file'}: {error.strerror or error}.") from error
        except PhotoviewsError as error:
            raise click.ClickException(str(error)) from error
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
            raise click.ClickException("Out of memory. Free some, or use fewer --workers or views.") from error
        except KeyboardInterrupt:
            if ctx.invoked_subcommand in ("train", "fit"):
                click.echo("Interrupted. Nothing trained is saved; only the photos' views are kept.", err=True)
            else:
                click.echo("Interrupted. What is done is kept; run the command again to go on.", err=True)
            ctx.exit(EXIT_INTERRUPTED)


def _settings(ctx: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    from photoviews.pipelines.tasks.settings import check_names

    changes = {name.replace("-", "_"): value for name, _, value in (pair.partition("=") for pair in pairs)}
    check_names(changes)
    return changes


def options(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(lambda inner, decorate: decorate(inner), reversed(decorators), command)


store_option = click.option(
    "--store", metavar="DIR", help="The store. [default: $PHOTOVIEWS_STORE, or your cache folder]"
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
views_option = click.option("--views", metavar="A,B", help="Views, such as clip,color,hsv,sift,focus.")
kind_argument = click.argument("kind", type=click.Choice(["series", "score", "style", "fewshot"]))
set_option = click.option(
    "--set",
    "changes",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_settings,
    help="Any other setting; see docs/methods.md.",
)
table_options = options(
    click.option("--columns", metavar="NAME=TITLE,...", help='Titles in the table, as in "path=Image Name,score=MOS".'),
    click.option("--root", metavar="DIR", help="Where the table's paths count from. [default: its folder]"),
)
test_option = click.option("--test", metavar="TABLE", type=click.Path(path_type=Path), help="Test on this dataset.")
copy_option = click.option("--copy-to", metavar="DIR", help="Copy the keepers here, each with its RAW and sidecars.")
xmp_options = options(
    click.option(
        "--xmp", metavar="APP", help="Write sidecars for lightroom, captureone, darktable, digikam or immich."
    ),
    click.option("--dry-run", is_flag=True, help="Write nothing outside --out, and list what would be written."),
)


def out_option(what: str, metavar: str = "DIR") -> Callable[[Command], Command]:
    return click.option("--out", required=True, metavar=metavar, help=what)


def computing(command: Command) -> Command:
    """Adds the options of every command that needs views. Options that were not given are left to the pipeline."""

    @options(
        store_option,
        click.option("--workers", type=click.IntRange(1), help="Photos decoded at a time. [default: one a core]"),
        click.option("--device", default="auto", metavar="NAME", help="auto, cpu, cuda, cuda:N or mps."),
        click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
        json_option,
    )
    @functools.wraps(command)
    def wrapped(store: str, workers: int, device: str, scheduler: str, as_json: bool, **given: Any) -> None:
        changes = given.pop("changes", {})
        given = changes | {name: value for name, value in given.items() if value not in (None, ())}
        facts, text = command(compute=pipelines.Compute(store, workers, device, scheduler), **given)
        show(facts, text, as_json)

    return wrapped


def show(facts: dict[str, Any], text: str, as_json: bool) -> None:
    click.echo(json.dumps(facts) if as_json else text.encode(errors="replace").decode())


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return list(table.astype(object).where(table.notna(), None).to_dict("records"))


def results(table: pd.DataFrame, out: str) -> tuple[dict[str, Any], str]:
    from photoviews.pipelines.evaluation.results import for_reading

    log.info("Open %s/index.html.", out)
    return {"rows": records(table)}, for_reading(table).to_string(index=False)


def trained(run: Run) -> tuple[dict[str, Any], str]:
    validation, tuning = run.metrics["validation"], run.metrics.get("finetuning")

    def figures(values: dict[str, float]) -> str:
        return ", ".join(f"{name} {value:.3f}" for name, value in values.items())

    text = f"Saved the {run.settings.head} head in {run.folder}. Validation {figures(validation)}."
    if tuning:
        text += f" Kept the {tuning['kept']} backbone; frozen, it had {figures(tuning['frozen'])}."
    facts = {name: value for name, value in run.metrics.items() if name != "test"}
    return {"run": str(run.folder), "head": run.settings.head, **facts}, text


def picked(picks: pd.DataFrame) -> tuple[dict[str, Any], str]:
    counts = {"photos": len(picks), "series": int((picks.groupby("series")["rank"].max() > 1).sum())}
    counts |= {"kept": int(picks["keep"].sum()), "review": int(picks["review"].sum())}
    return counts, "{photos} photos, {series} series: {kept} kept, {review} of them to review.".format(**counts)


def ranked(name: str, table: pd.DataFrame) -> tuple[dict[str, Any], str]:
    return {name: records(table)}, "\n".join(f"{row.similarity:.4f}\t{row.path}" for row in table.itertuples())


def evaluated(table: pd.DataFrame) -> tuple[dict[str, Any], str]:
    rows = records(table.reset_index())
    facts = {row["metric"]: row["value"] for row in rows if ":" not in row["metric"]} | {"metrics": rows} | table.attrs
    text = table.round(3).to_string()
    if "confusion" in table.attrs:
        text += (
            "\n\nConfusion matrix, true class by row:\n"
            + type(table).from_dict(table.attrs["confusion"], "index").to_string()
        )
    return facts, text


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="photoviews")
def main() -> None:
    """Compute every view of a photo once, then pick, tag, train and ablate from the cache.

    \b
    Example: photoviews pick ~/Pictures/trip --out trip-picks
    """


@main.command()
@click.option("--out", metavar="DIR", help="Where it all goes. [default: photoviews-demo]")
@computing
def demo(**given: Any) -> Any:
    """Train on synthetic series, and compare the result with a simple baseline.

    \b
    Example: photoviews demo
    """
    table = pipelines.demo(**given)
    pairs, scenes, sheet = table["pairs"].iloc[0], table.attrs["scenes"], table.attrs["sheet"]
    lines = [
        f"Synthetic faults: how often a sound frame outranks a slightly faulty one, in {pairs} pairs.",
        f"Each of the {scenes} scenes is judged by a head that never saw it. low and high bound a 95% interval.",
        "",
        table.drop(columns="pairs").rename_axis(None).to_string(float_format="{:.2f}".format, na_rep=""),
        "",
        f"Open {sheet} to see each series, and which frame each scorer chose.",
    ]
    facts = {"accuracy": table["accuracy"].iloc[0], "scorers": records(table.reset_index())} | table.attrs
    return facts, "\n".join(lines)


@main.command()
@click.argument("dataset")
@views_option
@table_options
@computing
def extract(**given: Any) -> Any:
    """Compute the views that the store lacks.

    \b
    Example: photoviews extract photos --views clip,focus
    """
    counts = pipelines.extract(**given).counts
    return counts, "{photos} photos: {computed} computed, {cached} cached, {failed} failed.".format(**counts)


@main.command()
@kind_argument
@click.argument("dataset")
@out_option("A new folder for the run.", "RUN")
@views_option
@click.option(
    "--preset", metavar="NAME", help="default or paper; for classes also paper-wide-resnet, paper-efficientnet."
)
@click.option(
    "--head",
    metavar="NAME",
    help="series: mvg, hybrid, linear, pacnet, panet. score: mvg, linear. style: probe, softmax. "
    "fewshot: auto, means, probe, siamese.",
)
@click.option("--seed", type=int, help="Decides the split and the training. [default: 0]")
@click.option("--epochs", type=int, help="The most epochs.")
@click.option("--shots", type=int, help="Train on this many photos a class.")
@click.option("--start", metavar="RUN", help="Continue this series run; `picker` is the default picker.")
@click.option("--base", metavar="RUN", help="Stand a few-shot head on this style run's backbone.")
@click.option("--on-logits", is_flag=True, help="With --base: on its classifier's logits.")
@set_option
@test_option
@table_options
@computing
def train(**given: Any) -> Any:
    """Train a head on cached views.

    \b
    Example: photoviews train series scores.csv --out runs/first
    """
    return trained(pipelines.train(**given))


@main.command()
@click.argument("run")
@out_option("A new folder for the run. Name it again to resume.", "RUN2")
@click.option("--preset", metavar="NAME", help="default, or paper: all blocks, with the run's own optimiser.")
@click.option("--blocks", type=int, help="How many of the backbone's last blocks learn; 0 is all. [default: 4]")
@click.option("--epochs", type=int, help="The most epochs. [default: 5]")
@click.option("--seed", type=int, help="Decides the order and the augmentation.")
@click.option("--photos", metavar="DIR", help="The dataset's folder, if it has moved.")
@set_option
@computing
def finetune(**given: Any) -> Any:
    """Continue a run with gradients into its backbone.

    \b
    Example: photoviews finetune runs/first --out runs/tuned --blocks 2
    """
    return trained(pipelines.finetune(**given))


@main.command()
@click.argument("run")
@click.argument("dataset", required=False)
@click.option("--min-gap", type=click.FloatRange(0), help="Count only pairs whose scores differ by at least this.")
@click.option("--ways", type=int, help="Classes in a few-shot episode. [default: up to 10]")
@click.option("--shots", type=int, help="Examples of each. [default: up to 5]")
@click.option("--episodes", type=int, help="How many episodes. [default: 2000]")
@click.option(
    "--predictions", metavar="FILE", help="Instead, write predictions for Photo Triage's unlabelled test list."
)
@table_options
@computing
def evaluate(predictions: str | None = None, **given: Any) -> Any:
    """Score a run on its test split, or on all of DATASET.

    \b
    Example: photoviews evaluate runs/first --min-gap 0.5
    """
    if predictions:
        count = len(pipelines.predict_triage(given["run"], predictions, given.get("dataset"), compute=given["compute"]))
        return {"predictions": count}, f"Wrote {count} predictions to {predictions}."
    return evaluated(pipelines.evaluate(**given))


@main.command()
@click.argument("run")
@click.argument("dataset")
@out_option("A new CSV file.", "FILE.csv")
@table_options
@computing
def predict(**given: Any) -> Any:
    """Write each photo's score, or its probability of each class.

    \b
    Example: photoviews predict runs/first photos --out scores.csv
    """
    photos = len(pipelines.predict(**given))
    return {"photos": photos}, f"Wrote {photos} predictions to {given['out']}."


@main.command()
@kind_argument
@click.argument("dataset")
@out_option("The folder for the runs and the report. Name it again to resume or widen.")
@click.option(
    "--preset", metavar="NAME", help="series: table1, table2, baselines, figure5. style: table2. fewshot: table3."
)
@click.option("--grid", metavar="FILE", help="A grid in TOML.")
@click.option("--views", metavar="A,B", multiple=True, help="One set of views; repeat for more.")
@click.option("--backbones", metavar="A,B", help="Each takes the place of the deep view.")
@click.option("--pooling", metavar="A,B", help="Of max+avg, max, avg, none.")
@click.option("--graph", metavar="A,B", help="Of on, star, off.")
@click.option("--fusion", metavar="A,B", help="Of score, subtract, join.")
@click.option("--head", metavar="A,B", help="Of the heads that train takes.")
@click.option("--seeds", metavar="N", help="A count, or a list such as 4,5,6. [default: 3]")
@click.option("--names-only", is_flag=True, help="Add a row for CLIP told just the classes' names.")
@click.option("--folds", type=int, help="Cross-validate in this many folds.")
@set_option
@test_option
@table_options
@computing
def ablate(**given: Any) -> Any:
    """Train a grid of heads and compare them. With no grid: what is each view and each part worth?

    \b
    Example: photoviews ablate series scores.csv --out study --pooling max,avg --graph on,off
    """
    return results(pipelines.ablate(**given), given["out"])


@main.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
@out_option("The folder for the report.")
@computing
def report(**given: Any) -> Any:
    """Compare runs in tables and one HTML page.

    \b
    Example: photoviews report runs/first runs/tuned --out comparison
    """
    return results(pipelines.report(**given), given["out"])


@main.command()
@click.argument("dataset")
@out_option("The folder for picks.csv and the contact sheet.")
@click.option("--run", metavar="RUN", help="A series or score run to rank with. [default: the default picker]")
@click.option("--keep", type=int, help="Frames to keep of each series. [default: 1]")
@click.option("--target", metavar="N|P%", help="Keep this many photos in all, or this share of them.")
@copy_option
@xmp_options
@table_options
@computing
def pick(**given: Any) -> Any:
    """Find the series in a folder, and the keepers in each.

    \b
    Example: photoviews pick photos --out picks --xmp darktable --dry-run
    """
    counts, text = picked(pipelines.pick(**given))
    return counts, f"{text} Go through them with: photoviews review {shlex.quote(given['out'])}"


@main.command()
@click.argument("folder", metavar="DIR")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="On 127.0.0.1. [default: any free one]")
@click.option("--browser/--no-browser", default=True, help="Open the page, or only print its address.")
def review(**given: Any) -> None:
    """Look at the picks in DIR at 100%, and keep, reject or rate any photo.

    \b
    Example: photoviews review picks
    """
    pipelines.serve_review(**given)


@main.command()
@click.argument("folder", metavar="DIR")
@copy_option
@xmp_options
@json_option
def apply(as_json: bool, **given: Any) -> None:
    """Carry out the picks in DIR and your decisions, with no extraction.

    \b
    Example: photoviews apply picks --xmp darktable --copy-to keepers
    """
    show(*picked(pipelines.apply(**given)), as_json)


@main.command()
@click.argument("dataset")
@out_option("The folder for tags.csv and its page.")
@click.option("--styles", metavar="A,B", help="Styles by name. [default: Photozilla's 20]")
@click.option("--examples", metavar="DIR", help="A folder for each style, with 1 to 25 photos of it.")
@click.option("--run", metavar="RUN", help="A style or few-shot run to tag with.")
@click.option("--threshold", type=float, help="Under this confidence, the style is `none`. [default: by the styles]")
@xmp_options
@table_options
@computing
def tag(**given: Any) -> Any:
    """Give each photo a style.

    \b
    Example: photoviews tag photos --out tags --styles macro,night,portrait
    """
    styles = pipelines.tag(**given)["style"].value_counts()
    log.info("Open %s/index.html.", given["out"])
    return {"photos": int(styles.sum()), "styles": styles.to_dict()}, styles.to_string(header=False)


@main.command()
@click.argument("liked", metavar="PHOTO...", nargs=-1, required=True)
@click.option("--in", "dataset", required=True, metavar="DATASET", help="Where to look.")
@click.option("--view", metavar="NAME", help="The view to compare by. [default: clip]")
@click.option("--run", metavar="RUN", help="Compare by this few-shot run's embedding.")
@click.option("--count", type=int, help="The most photos to list. [default: 10, or all over --threshold]")
@click.option("--threshold", type=float, help="The least cosine.")
@table_options
@computing
def similar(**given: Any) -> Any:
    """List the photos nearest to some that you like.

    \b
    Example: photoviews similar sunset.jpg --in photos --count 20
    """
    return ranked("similar", pipelines.similar(**given))


@main.command()
@click.argument("text")
@click.option("--in", "dataset", required=True, metavar="DATASET", help="Where to look.")
@click.option("--count", type=int, help="How many photos to list. [default: 10]")
@click.option("--out", metavar="DIR", help="Also write search.csv and a page of the photos here.")
@table_options
@computing
def search(**given: Any) -> Any:
    """List the photos that best fit some words, in English.

    \b
    Example: photoviews search sunset --in photos --out found
    """
    table = pipelines.search(**given)
    if "out" in given:
        log.info("Open %s/index.html.", given["out"])
    return ranked("search", table)


@main.group()
def fit() -> None:
    """Rebuild what ships with photoviews, from your own photos.

    \b
    Example: photoviews fit picker good-photos --out runs/picker
    """


@fit.command()
@click.argument("dataset")
@out_option("A new folder for the run.", "RUN")
@click.option("--series", metavar="TABLE", multiple=True, help="Series that people rated; repeat for more.")
@click.option("--scores", metavar="TABLE", help="Single photos rated from 0 to 1. --columns and --root describe it.")
@table_options
@click.option("--seed", type=click.IntRange(0), help="[default: 0]")
@computing
def picker(**given: Any) -> Any:
    """Train a picker on people's ratings, and on synthetic faults of the good photos in DATASET.

    \b
    Example: photoviews fit picker good-photos --out runs/picker
    """
    return trained(pipelines.fit_picker(**given))


@fit.command()
@click.argument("dataset")
@out_option("A new folder for culling.safetensors.")
@computing
def culling(**given: Any) -> Any:
    """Fit how pick groups frames, compares their content and reads faces.

    \b
    Example: photoviews fit culling examples --out fitted
    """
    path = pipelines.fit_culling(**given)
    return {"file": str(path)}, f"Saved {path}."


@fit.command()
@click.argument("dataset")
@out_option("A new .safetensors file.", "FILE")
@click.option("--dimensions", default=32, show_default=True, help="Kept by PCA.")
@click.option("--components", default=16, show_default=True, help="Of the Gaussian mixture.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
def codebook(**given: Any) -> None:
    """Fit a SIFT codebook, on training photos only.

    \b
    Example: photoviews fit codebook training-photos --out mine.safetensors
    """
    click.echo(f"Use it with --views sift:codebook={pipelines.fit_codebook(**given)}")


@main.group()
def store() -> None:
    """Look after the store.

    \b
    Example: photoviews store info
    """


@store.command()
@store_option
@json_option
def info(store: str | None, as_json: bool) -> None:
    """List the views in the store.

    \b
    Example: photoviews store info --json
    """
    facts, line = pipelines.store_info(store), "{view:28} {fingerprint:16} {photos:>9} {shards:>6} {bytes:>13}"
    lines = [line.format(**view) for view in facts["views"]]
    header = line.format(**{name: name for name in facts["views"][0]}) if lines else "It is empty."
    show(facts, "\n".join([facts["path"], header, *lines]), as_json)


@store.command()
@store_option
@json_option
def verify(store: str | None, as_json: bool) -> None:
    """Check every shard, and set aside the damaged ones.

    \b
    Example: photoviews store verify
    """
    facts = pipelines.store_verify(store)
    lines = ["{shard}: {cause}".format(**damaged) for damaged in facts["damaged"]]
    show(facts, "\n".join([*lines, f"Checked {facts['shards']} shards: {len(lines)} damaged."]), as_json)
    sys.exit(EXIT_DAMAGE if lines else 0)


@store.command()
@click.option("--views", default="", metavar="A,B", help="Also these views, by name or fingerprint.")
@click.option("--yes", is_flag=True, help="Remove the files. Without it they are only listed.")
@store_option
@json_option
def prune(views: str, yes: bool, store: str | None, as_json: bool) -> None:
    """List, or remove, damaged shards, leftovers of killed jobs and views that you name.

    \b
    Example: photoviews store prune --views vgg16 --yes
    """
    facts = pipelines.store_prune(store, tuple(filter(None, views.split(","))), remove=yes)
    total = f"{len(facts['files'])} files, {sum(file['bytes'] for file in facts['files'])} bytes"
    ending = f"Removed {total}." if yes else f"Would remove {total}. Add --yes to do it."
    show(facts, "\n".join([*(file["file"] for file in facts["files"]), ending]), as_json)


@store.command()
@click.argument("dataset")
@views_option
@out_option("A new HDF5 file.", "FILE.h5")
@table_options
@computing
def export(**given: Any) -> Any:
    """Write a dataset's views to one HDF5 file.

    \b
    Example: photoviews store export photos --views clip --out clip.h5
    """
    photos = pipelines.export_views(**given)
    return {"photos": photos}, f"Wrote {photos} photos to {given['out']}."


@store.command("import")
@click.argument("file", metavar="FILE.h5")
@click.option("--in", "dataset", required=True, metavar="DATASET", help="The photos that its `path` names.")
@table_options
@computing
def import_(**given: Any) -> Any:
    """Make a view of each array of features in an HDF5 file.

    \b
    Example: photoviews store import mine.h5 --in photos
    """
    views, line = pipelines.import_views(**given), "Imported the view {view}: {photos} photos, width {width}."
    return {"views": views}, "\n".join(line.format(**view) for view in views)

"""`tag` on real photos that its fit never saw, and the time of a warm `search`."""

import numpy as np
import pandas as pd
from fit_tagger import LABELS, embeddings, split_ordinary
from harness import photoviews, timed

from photoviews.featurestore.backbones.text import embed_texts
from photoviews.featurestore.store.ids import content_id, pack
from photoviews.featurestore.store.store import Store
from photoviews.featurestore.views.catalog import make_view
from photoviews.featurestore.views.columns import CAPTURE_COLUMNS
from photoviews.pipelines import Compute, read_views
from photoviews.pipelines.commands.search import search
from photoviews.pipelines.tagging.names import Names, photozilla_styles
from photoviews.pipelines.tagging.styles import Styles
from photoviews.pipelines.tagging.tags import NONE, rank_styles

DRAWS = 20


def kept(bench):
    return Compute(bench.work / "store")


def tags_of(styles, photos, aspects=None):
    confidence = styles.confidence(photos, np.ones(len(photos)) if aspects is None else aspects)
    return rank_styles(styles.names, confidence, least_chance=styles.least_chance)


def by_folder(photos):
    return photos.to_numpy(), photos.index.str.split("/").str[-2].to_numpy()


def stray_tags(bench):
    """The twenty sports in groups. Ordinary photos should get no tag, though a few of them do show these sports."""
    sports, labels = by_folder(embeddings(bench.data / "sports", kept(bench)))
    ordinary = split_ordinary(bench.data, kept(bench))[1].to_numpy()
    names = np.random.default_rng(0).permutation(np.unique(labels))
    texts = Names.of(names)
    for count in (1, 2, 5, 10, 20):
        parts = []
        for start in range(0, len(names), count):
            group = slice(start, start + count)
            styles = Styles(list(names[group]), Names(texts.keys[group], texts.prompts[group]))
            tags = tags_of(styles, np.r_[sports, ordinary]).assign(truth=np.r_[labels, [NONE] * len(ordinary)])
            parts.append(tags.assign(named=tags["truth"].isin(styles.names)))
        tags = pd.concat(parts).eval("right = style == truth").assign(tagged=lambda tags: tags["style"] != NONE)
        given = tags.query("tagged and (named or truth == @NONE)")
        yield {
            "Names": count,
            "Recall": tags.query("named")["right"].mean(),
            "Stray, ordinary": tags.query("truth == @NONE")["tagged"].mean(),
            "Stray, other sports": tags.query("not named and truth != @NONE")["tagged"].mean(),
            "Tags right": given["right"].mean(),
            "Mean confidence": given["confidence"].mean(),
        }


def examples(bench):
    """Examples are drawn again and again, and the other photos are tagged with and without them."""
    ordinary, unseen = split_ordinary(bench.data, kept(bench))
    clear = LABELS["style"][LABELS["style"] != ""]
    capture = read_views(bench.data / "styles", "capture", compute=kept(bench))["capture"]
    thumbnails = by_folder(embeddings(bench.data / "styles", kept(bench)))
    sports = by_folder(embeddings(bench.data / "sports", kept(bench)))
    for work, (photos, labels), aspects, names, shots in (
        ("styles", thumbnails, capture[:, CAPTURE_COLUMNS.index("aspect")], photozilla_styles(), 2),
        ("quality", (ordinary.loc[clear.index].to_numpy(), clear.to_numpy()), None, photozilla_styles(), 3),
        ("sports", sports, None, sorted(set(sports[1])), 3),
    ):
        named, generator, rows = Styles.named(names), np.random.default_rng(0), []
        aspects, numbers = np.ones(len(photos)) if aspects is None else aspects, pd.Index(names).get_indexer(labels)
        for _ in range(DRAWS):
            drawn = np.concatenate([generator.permutation(np.flatnonzero(labels == name))[:shots] for name in names])
            rest = np.setdiff1d(np.arange(len(photos)), drawn)
            taught = named.taught(photos[drawn], aspects[drawn], numbers[drawn])
            tags = tags_of(taught, photos[rest], aspects[rest])
            rows.append(
                {
                    "Nearest name": np.mean((photos[rest] @ embed_texts(names).T).argmax(axis=1) == numbers[rest]),
                    "Names": np.mean(tags_of(named, photos[rest], aspects[rest])["style"] == labels[rest]),
                    "With examples": np.mean(tags["style"] == labels[rest]),
                    "Mean confidence": tags["confidence"].mean(),
                    "Ordinary tagged": np.mean(tags_of(taught, unseen.to_numpy())["style"] != NONE),
                }
            )
        yield {"Photos": work, "Examples a style": shots} | pd.DataFrame(rows).mean().to_dict()


def warm_search(bench):
    """Made rows for tiny files, since a warm search opens no photo. The words have been embedded before."""
    folder, store, count = bench.fresh(), Store(bench.fresh()), bench.count(100_000)
    contents = [str(number).encode() for number in range(count)]
    for number, content in enumerate(contents):
        (folder / str(number // 1000)).mkdir(exist_ok=True)
        (folder / str(number // 1000) / f"{number}.jpg").write_bytes(content)
    clip, rows = make_view("clip"), np.random.default_rng(0).standard_normal((count, 512), np.float32)
    store.describe(clip)
    store.write(clip, pack(map(content_id, contents)), rows)
    arguments = ("search", "a dog on a beach", "--in", folder, "--store", store.root)
    photoviews(*arguments)
    seconds, _ = timed(lambda: search("a dog on a beach", folder, compute=Compute(store.root)), 5)
    yield {"Photos": count, "Call, s": seconds, "Whole command, s": photoviews(*arguments).seconds}


PARTS = [stray_tags, examples, warm_search]

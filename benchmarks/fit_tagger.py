"""Rebuilds data/tagger.safetensors from the real photos. docs/tagging.md gives the method.

python benchmarks/fit_tagger.py ../shared/data
"""

import re
import sys
import tomllib
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.numpy import save_file
from scipy.optimize import minimize, minimize_scalar
from sklearn.linear_model import LogisticRegression

from photoviews.data import DATA
from photoviews.pipelines import Compute, read_views
from photoviews.pipelines.datasets.album import unit_rows
from photoviews.pipelines.tagging.examples import Examples
from photoviews.pipelines.tagging.names import Names, log_sum_exp, softmax
from photoviews.pipelines.tagging.tagger import TAGGER_FILE, Tagger, log_odds

# Model-labelled: 480 photos drawn from `quality`, with a Photozilla style where one is clear, and what they show.
LABELS = pd.read_csv(Path(__file__).with_name("tagging-labels.csv"), keep_default_na=False, index_col="path")
THEMES = {"graveyard": "cemetery", "officesupplies": "office supplies", "skijump": "ski jump"}
SHOTS, DRAWS = (1, 3, 8), 10


@dataclass
class Labelled:
    embeddings: np.ndarray  # (photos, 512)
    names: Names
    shows: np.ndarray  # (photos, names) bool

    @classmethod
    def of(cls, photos, labels):
        shows = labels.str.get_dummies(";")
        return cls(photos.to_numpy(), Names.of(shows.columns), shows.to_numpy(bool))

    def evidence(self, subjects):
        return self.names.evidence(self.embeddings, self.logits, subjects)

    @property
    def logits(self):
        return self.names.logits(self.embeddings, np.ones(len(self.embeddings)))


def embeddings(folder, compute):
    """Unit `clip` rows, by path."""
    views = read_views(folder, "clip", compute=compute)
    return pd.DataFrame(unit_rows(views["clip"]), views["path"])


def split_ordinary(data, compute):
    """The photos of `quality` and `singles` that the fit sees, and those kept for measuring stray tags."""
    quality = embeddings(data / "quality", compute).rename(index=lambda path: Path(path).name)
    singles = embeddings(data / "singles", compute)
    return pd.concat([quality.loc[LABELS.index], singles[::2]]), pd.concat([quality.drop(LABELS.index), singles[1::2]])


def embed_subjects():
    groups = tomllib.loads((DATA / "subjects.toml").read_text("utf-8")).values()
    return Names.of([subject for group in groups for subject in group.split(",")]).centres


def logistic_weights(cases):
    """From pairs of evidence (photos, styles, signs) and truth (photos, styles)."""
    evidence = np.concatenate([signs.reshape(-1, signs.shape[-1]) for signs, _ in cases])
    truth = np.concatenate([shows.ravel() for _, shows in cases])
    model = LogisticRegression(alpha=0, solver="newton-cholesky").fit(evidence, truth)
    return np.r_[model.coef_[0], model.intercept_]


def breadth_weights(styles, plain_odds, generator):
    """By the likelihood that a photo with a clear style has one of a random subset of the styles."""
    clear, cases = styles.shows.any(axis=1), []
    for count in np.repeat(np.arange(1, len(styles.names.keys) + 1), DRAWS):
        chosen = generator.choice(len(styles.names.keys), count, replace=False)
        breadth = Names([styles.names.keys[number] for number in chosen], []).breadth()
        cases.append(
            (plain_odds[clear][:, chosen], breadth, np.where(styles.shows[clear][:, chosen].any(axis=1), -1, 1))
        )

    def loss(weights):
        return np.mean([np.logaddexp(0, sign * log_sum_exp(odds + breadth @ weights)) for odds, breadth, sign in cases])

    return minimize(loss, np.zeros(2)).x


def inverse_temperature(cases):
    """From pairs of scores and truth (photos, styles), by the likelihood of the photos that have a style."""

    def loss(scale):
        chances = [(softmax(scale * scores) * shows).sum(axis=1)[shows.any(axis=1)] for scores, shows in cases]
        return -np.log(np.concatenate(chances) + 1e-12).mean()

    return np.array([minimize_scalar(loss, bounds=(0.1, 50)).x])


def episodes(labelled, origin, generator):
    """Draws examples of each style that has enough. Yields the scores, evidence and truth of the other photos."""
    logits = labelled.logits
    for shots in np.repeat(SHOTS, DRAWS):
        styles = np.flatnonzero(labelled.shows.sum(axis=0) > shots)
        shows, named = labelled.shows[:, styles], logits[:, styles]
        drawn = np.concatenate([generator.choice(np.flatnonzero(column), shots, replace=False) for column in shows.T])
        examples = Examples.fit(labelled.embeddings[drawn], named[drawn], shows[drawn].argmax(axis=1), origin)
        others, named, shows = (np.delete(values, drawn, axis=0) for values in (labelled.embeddings, named, shows))
        yield examples.scores(others, named), examples.evidence(others), shows


def fit(data, compute):
    ordinary, _ = split_ordinary(data, compute)
    beauty, quality = embeddings(data / "beauty", compute), ordinary.loc[LABELS.index]
    themes = Labelled.of(
        beauty, beauty.index.to_series().map(lambda path: re.sub(r"\d.*", "", path).lower()).replace(THEMES)
    )
    styles, things = Labelled.of(quality, LABELS["style"]), Labelled.of(quality, LABELS["subjects"])

    subjects, mean_photo = embed_subjects(), np.concatenate([ordinary, beauty]).mean(axis=0)
    name_weights = logistic_weights([(one.evidence(subjects), one.shows) for one in (themes, things)])
    generator = np.random.default_rng(0)
    taught = [episode for one in (themes, styles) for episode in episodes(one, mean_photo, generator)]
    return Tagger(
        subjects=subjects.astype(np.float16),
        mean_photo=mean_photo,
        name_weights=name_weights,
        breadth_weights=breadth_weights(styles, log_odds(styles.evidence(subjects), name_weights), generator),
        example_weights=logistic_weights([(evidence, shows) for _, evidence, shows in taught]),
        name_scale=inverse_temperature([(one.logits, one.shows) for one in (themes, styles)]),
        example_scale=inverse_temperature([(scores, shows) for scores, _, shows in taught]),
    )


if __name__ == "__main__":
    save_file(asdict(fit(Path(sys.argv[1]), Compute())), TAGGER_FILE)

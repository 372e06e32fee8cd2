import shutil

import pytest
from helpers import DATA, cli, cli_json, make_classes, needs_data, save
from PIL import Image
from sklearn import metrics

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.pipelines import evaluate, train


def test_the_figures_are_scikit_learn_s(classes, tmp_path):
    run = train("style", classes, tmp_path, "sift", test=0.5)  # blind to colour, so that it errs
    table, truth, said = evaluate(run), run.outcomes["label"], run.outcomes["predicted"]
    assert 0.1 < table.value["accuracy"] < 0.95
    assert table.value["accuracy"] == pytest.approx(metrics.accuracy_score(truth, said))
    assert table.value["f1"] == pytest.approx(metrics.f1_score(truth, said, average="macro"))
    expected = metrics.classification_report(truth, said, output_dict=True, zero_division=0)["red"]
    assert table.value[["recall:red", "f1:red"]].tolist() == pytest.approx([expected["recall"], expected["f1-score"]])
    counts = [list(row.values()) for row in table.attrs["confusion"].values()]
    assert counts == metrics.confusion_matrix(truth, said).tolist()


@pytest.mark.parametrize(
    "kind, changes",
    [("style", {}), ("style", {"preset": "paper"}), ("fewshot", {"preset": "paper"})]
    + [("fewshot", {"head": head}) for head in ("means", "probe", "siamese")],
)
def test_every_head_learns_colours(classes, tmp_path, kind, changes):
    assert evaluate(train(kind, classes, tmp_path, "color,hsv", **changes)).value["accuracy"] > 0.9


def test_a_small_class_is_not_swamped(tmp_path):
    make_classes(tmp_path / "photos", ["yellow"], each=120)
    make_classes(tmp_path / "photos", ["red"], each=5)
    run = train("style", tmp_path / "photos", tmp_path / "run", "color")
    assert evaluate(run, make_classes(tmp_path / "new", ["red"], first=500)).value["recall:red"] > 0.9


def test_the_default_few_shot_head_is_the_validation_winner(classes, tmp_path):
    run = train("fewshot", classes, tmp_path, "sift,hsv")
    tried = run.metrics["candidates"]
    assert set(tried) == {"means", "probe", "siamese"}
    assert tried[run.settings.head]["accuracy"] == max(figures["accuracy"] for figures in tried.values())
    assert {"accuracy", "paper_protocol", "unseen_2way_5shot"} <= set(cli_json("evaluate", tmp_path))


def test_episodes_on_other_classes(classes, tmp_path):
    run = train("fewshot", classes, tmp_path / "run", "color", head="means")
    others = make_classes(tmp_path / "others", ("cyan", "magenta"), each=8)
    table = evaluate(run, others, shots=2, episodes=50)
    assert table.loc["unseen_2way_2shot", "n"] == 50 and table.value[["accuracy", "unseen_2way_2shot"]].min() > 0.9
    with pytest.raises(PhotoviewsError, match=r"class '(cyan|magenta)' has 8 distinct photo\(s\), too few for 8 shot"):
        evaluate(run, others, shots=8)


def test_a_few_shot_head_on_a_style_run_s_logits(classes, tmp_path):
    base = train("style", classes, tmp_path / "base", "color")
    others = make_classes(tmp_path / "others", ("cyan", "magenta"))
    run = train("fewshot", others, tmp_path / "run", base=base, on_logits=True, head="siamese")
    assert run.reducers[0].width == 4 and evaluate(run).value["accuracy"] > 0.9
    with pytest.raises(PhotoviewsError, match="used in training"):
        evaluate(run, classes)


def test_bad_input_names_the_class(classes, tmp_path):
    photos = shutil.copytree(classes, tmp_path / "photos")
    run = train("style", photos, tmp_path / "run", "color")

    def complaint(*arguments):
        return cli(*arguments, code=1).stderr

    assert "class 'cyan' was never trained on" in complaint(
        "evaluate", run.folder, make_classes(tmp_path / "new", ["cyan"], 2)
    )
    assert "has 5 training photo(s), fewer than 9 shots" in complaint(
        "train", "fewshot", photos, "--out", tmp_path / "a", "--views", "color", "--shots", 9
    )
    make_classes(photos, ["cyan"], each=1)
    assert "class 'cyan' has 1 distinct photo" in complaint(
        "train", "style", photos, "--out", tmp_path / "b", "--views", "color"
    )


def test_a_resaved_training_photo_is_no_test(classes, tmp_path, caplog):
    run = train("style", classes, tmp_path / "run", "color")
    path = run.dataset.photos.query("split == 'train' and label == 'red'")["path"].iloc[0]
    save(
        Image.open(classes / path).resize((100, 75)),
        make_classes(tmp_path / "new", ["red"], 3, first=50) / "red" / "copy.png",
    )
    assert evaluate(run, tmp_path / "new").n["accuracy"] == 3
    assert "1 of the 4 photos" in caplog.text and "red/copy.png" in caplog.text


def test_known_classes_in_another_case_beside_new_ones(classes, tmp_path):
    run = train("fewshot", classes, tmp_path / "run", "color", head="means")
    photos = make_classes(tmp_path / "photos", ("red", "cyan", "magenta"), each=6, first=50)
    (photos / "red").rename(photos / "Red")
    table = evaluate(run, photos, shots=2, episodes=10)
    assert table.n[["accuracy", "accuracy_known", "accuracy_new", "recall:red"]].tolist() == [18, 6, 12, 6]
    assert "unseen_2way_2shot" in table.index


@needs_data
@pytest.mark.parametrize("kind, folder, every, target", [("style", "base", 1, 0.96), ("fewshot", "novel", 2, 0.97)])
def test_real_sports(tmp_path, kind, folder, every, target):
    for sport in sorted((DATA / "sports" / folder).iterdir())[::every]:
        (tmp_path / "sports" / sport.name).mkdir(parents=True)
        for path in sorted(sport.iterdir())[:21]:  # the benchmark takes all
            shutil.copyfile(path, tmp_path / "sports" / sport.name / path.name)
    assert evaluate(train(kind, tmp_path / "sports", tmp_path / "run")).value["accuracy"] >= target

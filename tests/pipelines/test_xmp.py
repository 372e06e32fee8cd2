"""Sidecars, as exiftool and darktable read them."""

import shutil
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from helpers import DATA, cli, make_classes, needs_data, snapshot
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from PIL import Image
from shoots import decide, kept, make_shoot, needs_exiftool, set_tags, tags_of, write_dng

from photoviews.pipelines import apply, pick, tag, train
from photoviews.pipelines.export.apps import APPS
from photoviews.pipelines.export.marking import Marks, mark
from photoviews.pipelines.metadata.marks import Choice, persons_choice
from photoviews.pipelines.metadata.xmp import Packet

pytestmark = needs_exiftool

SOFT, SHARP = "coffee-1-soft", "coffee-2-sharp"
EDITED = """<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<!-- a comment -->
<rdf:Description rdf:about="" xmlns:darktable="http://darktable.sf.net/" darktable:xmp_version="5">
<darktable:history>
<rdf:Seq><rdf:li darktable:operation="exposure" darktable:params="00ff"/></rdf:Seq></darktable:history>
</rdf:Description>
<rdf:Description rdf:about="" xmlns:xap="http://ns.adobe.com/xap/1.0/" xmlns:dc="http://purl.org/dc/elements/1.1/">
<xap:Rating>5</xap:Rating><dc:subject><rdf:Bag><rdf:li>Zoë</rdf:li></rdf:Bag></dc:subject>
</rdf:Description></rdf:RDF></x:xmpmeta>
<?xpacket end="w"?>"""
# What 0.1.0 wrote for darktable beside a rejected photo with the keyword "harbour".
RELEASED = """<?xml version='1.0' encoding='UTF-8'?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:photoviews="urn:photoviews:xmp:1/"
 xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:digiKam="http://www.digikam.org/ns/1.0/"
 xmlns:lr="http://ns.adobe.com/lightroom/1.0/" rdf:about="" xmp:Rating="-1" photoviews:Rating="-1">
<dc:subject><rdf:Bag><rdf:li>harbour</rdf:li><rdf:li>reject</rdf:li></rdf:Bag></dc:subject>
<photoviews:PickKeywords><rdf:Bag><rdf:li>dc:subject reject</rdf:li><rdf:li>digiKam:TagsList Pick/reject</rdf:li>
<rdf:li>lr:hierarchicalSubject Pick|reject</rdf:li></rdf:Bag></photoviews:PickKeywords>
<digiKam:TagsList><rdf:Seq><rdf:li>Pick/reject</rdf:li></rdf:Seq></digiKam:TagsList>
<lr:hierarchicalSubject><rdf:Bag><rdf:li>Pick|reject</rdf:li></rdf:Bag></lr:hierarchicalSubject>
</rdf:Description></rdf:RDF></x:xmpmeta>"""


@pytest.fixture
def photos(tmp_path):
    return make_shoot(tmp_path / "photos", ["coffee"], [])


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def results(out):
    return pd.read_csv(out / "xmp.csv").set_index("path")["result"]


@pytest.mark.parametrize(
    "app, ending, keeper, rejected",
    [
        ("lightroom", ".xmp", {"Pick": 1, "Good": True}, {"Rating": 1, "Pick": -1, "Good": False}),
        ("captureone", ".xmp", {"HierarchicalSubject": "Pick|keep"}, {"Subject": "reject"}),
        ("darktable", ".jpg.xmp", {"Subject": "keep"}, {"Rating": -1}),
        ("digikam", ".jpg.xmp", {"PickLabel": 3}, {"PickLabel": 1}),
        ("immich", ".jpg.xmp", {"TagsList": "Pick/keep"}, {"Rating": 1}),
    ],
)
def test_each_app_s_names_and_flags(photos, out, app, ending, keeper, rejected):
    before = snapshot(photos)
    score = pick(photos, out, xmp=app).set_index("path")["score"][f"{SHARP}.jpg"]
    assert (keeper | {"Rating": max(2, np.ceil(5 * score))}).items() <= tags_of(photos / f"{SHARP}{ending}").items()
    assert rejected.items() <= tags_of(photos / f"{SOFT}{ending}").items()
    assert before.items() <= snapshot(photos).items() and len(snapshot(photos)) == 4
    assert [file.read_text() for file in out.glob("*.txt")] == ([f"{SHARP}.jpg\n"] if app == "lightroom" else [])


def test_a_keeper_s_stars_follow_its_score():
    assert [APPS["immich"].rating(True, score, None) for score in (0, 0.39, 0.41, 0.7, 0.81, 1)] == [2, 2, 3, 4, 5, 5]
    assert APPS["immich"].rating(False, 0.9, None) == 1 and APPS["immich"].rating(True, 0.9, 2) == 2


def test_a_dry_run_writes_nothing_beside_the_photos(photos, out):
    before = snapshot(photos)
    cli("pick", photos, "--out", out, "--xmp", "digikam", "--dry-run")
    assert snapshot(photos) == before and set(results(out)) == {"to create"}


def test_merging_keeps_everything_of_a_person_s(photos, out):
    (photos / f"{SOFT}.jpg.xmp").write_text(EDITED)
    (photos / f"{SHARP}.jpg.xmp").write_text(EDITED[:300])
    assert "cannot be parsed" in cli("pick", photos, "--out", out, "--xmp", "darktable").stderr
    assert (photos / f"{SHARP}.jpg.xmp").read_text() == EDITED[:300]
    read = tags_of(photos / f"{SOFT}.jpg.xmp")
    assert (read["Rating"], read["HierarchicalSubject"], read["HistoryParams"]) == (5, ["Zoë", "Pick|keep"], "00ff")
    assert all(part in (photos / f"{SOFT}.jpg.xmp").read_text() for part in ("<!-- a comment -->", "<?xpacket end"))
    before = snapshot(photos)
    pick(photos, out, xmp="darktable")
    assert snapshot(photos) == before


def test_it_fails_when_no_sidecar_can_be_written(photos, out):
    (photos / f"{SOFT}.jpg").rename(photos / f"{SHARP}.png")
    result = cli("pick", photos, "--out", out, "--xmp", "captureone", code=1)
    assert "another photo has this sidecar name" in result.stderr and "No sidecar could be written" in result.stderr
    assert not (photos / f"{SHARP}.xmp").exists()


def test_every_list_holds_every_keyword(photos, out):
    set_tags(photos / f"{SOFT}.jpg", "XMP:Subject=harbour", "XMP:Subject=AC/DC", "IPTC:Keywords=Zoë")
    set_tags(photos / f"{SHARP}.jpg.xmp", "Subject=Paris", "HierarchicalSubject=Places|Paris")
    pick(photos, out, xmp="digikam")
    soft, sharp = tags_of(photos / f"{SOFT}.jpg.xmp"), tags_of(photos / f"{SHARP}.jpg.xmp")
    assert soft["Subject"][:3] == soft["TagsList"][:3] == soft["HierarchicalSubject"][:3] == ["harbour", "AC/DC", "Zoë"]
    assert (sharp["Subject"], sharp["TagsList"]) == (["Paris", "keep"], ["Places/Paris", "Pick/keep"])

    set_tags(photos / f"{SHARP}.jpg.xmp", "Subject+=later")  # by an app that does not know the list that we began
    apply(out, xmp="digikam")
    assert "later" in tags_of(photos / f"{SHARP}.jpg.xmp")["TagsList"] and results(out)[f"{SOFT}.jpg"] == "unchanged"


def test_a_new_sidecar_hides_nothing_inside_the_photo(photos, out):
    applied = ["XMP-crs:Exposure2012=1", "XMP-crs:AlreadyApplied=True"]
    region = "RegionInfo={RegionList=[{Name=Ada,Type=Face,Area={X=0.5,Y=0.4,W=0.1,H=0.2,Unit=normalized}}]}"

    set_tags(
        photos / f"{SOFT}.jpg",
        "XMP:Title=Dawn",
        "XMP:Title-de=Morgen",
        "XMP:Label=Red",
        region,
        *applied,
    )
    older = ["IPTC:ObjectName=Café", "EXIF:ImageDescription=A cup", "EXIF:Artist=Zoë", "IPTC:CopyrightNotice=© Zoë"]
    set_tags(photos / f"{SHARP}.jpg", *older, "EXIF:Rating=2", "EXIF:GPSLatitude=48.1")
    pick(photos, out, xmp="immich")
    soft, sharp = tags_of(photos / f"{SOFT}.jpg.xmp"), tags_of(photos / f"{SHARP}.jpg.xmp")
    assert [soft[name] for name in ("Title", "Title-de", "Label", "RegionName")] == ["Dawn", "Morgen", "Red", "Ada"]
    assert [sharp[name] for name in ("Title", "Description", "Creator", "Rights")] == ["Café", "A cup", "Zoë", "© Zoë"]
    assert sharp["Rating"] == 2 and "GPSLatitude" not in sharp and "Exposure2012" not in soft


@pytest.mark.parametrize("app, theirs, ours", [("darktable", ".xmp", ".jpg.xmp"), ("lightroom", ".jpg.xmp", ".xmp")])
def test_stars_under_the_other_name_decide_and_are_not_shadowed(photos, out, app, theirs, ours):
    set_tags(photos / f"{SOFT}{theirs}", "Rating=5", "Title=Dawn")
    picks = pick(photos, out, xmp=app).set_index("path")
    assert picks.loc[f"{SOFT}.jpg", ["keep", "decided_by"]].tolist() == [True, "person"]
    assert {"Rating": 5, "Title": "Dawn", "Subject": "keep"}.items() <= tags_of(photos / f"{SOFT}{ours}").items()
    set_tags(photos / f"{SOFT}{theirs}", "Rating=4")
    apply(out, xmp=app)
    assert tags_of(photos / f"{SOFT}{ours}")["Rating"] == 4


@pytest.mark.parametrize(
    "app, name, change, keep",
    [
        ("lightroom", f"{SOFT}.xmp", ["XMP-xmp:Rating=4"], True),
        ("lightroom", f"{SOFT}.xmp", ["XMP-xmpDM:Pick#=0", "XMP-xmpDM:Good="], True),
        ("darktable", f"{SOFT}.jpg.xmp", ["XMP-xmp:Rating=0"], True),
        ("darktable", f"{SHARP}.jpg.xmp", ["XMP-xmp:Rating=-1"], False),
        ("captureone", f"{SHARP}.xmp", ["XMP-xmp:Rating=1"], False),
        ("digikam", f"{SHARP}.jpg.xmp", ["PickLabel=1"], False),
    ],
)
def test_a_change_in_the_app_decides_and_stays(photos, out, app, name, change, keep):
    pick(photos, out, xmp=app)
    set_tags(photos / name, *change)
    theirs, photo = tags_of(photos / name), name.partition(".")[0] + ".jpg"
    picks = apply(out, xmp=app).set_index("path")
    assert picks.loc[photo, ["keep", "decided_by"]].tolist() == [keep, "person"]
    changed = change[0].partition("=")[0].rpartition(":")[2].rstrip("#")
    assert tags_of(photos / name)[changed] == theirs[changed]


def test_our_own_marks_are_no_decision_and_change(photos, out):
    pick(photos, out, xmp="digikam")
    assert set(pick(photos, out, xmp="digikam", keep=2)["decided_by"]) == {"model"}
    assert tags_of(photos / f"{SOFT}.jpg.xmp")["PickLabel"] != 1


def test_darktable_s_automatic_star_is_nobody_s_rating(photos, out):
    (photos / f"{SOFT}.jpg.xmp").write_text(EDITED.replace(">5<", ">1<"))
    assert set(pick(photos, out, xmp="darktable")["decided_by"]) == {"model"}
    assert tags_of(photos / f"{SOFT}.jpg.xmp")["Rating"] == -1


def test_a_sidecar_of_the_first_release_is_mended(photos, out):
    set_tags(photos / f"{SOFT}.jpg", "XMP:Subject=harbour", "XMP:Title=Dawn")
    set_tags(photos / f"{SOFT}.xmp", "Rating=5")
    (photos / f"{SOFT}.jpg.xmp").write_text(RELEASED)
    pick(photos, out, xmp="darktable")
    read = tags_of(photos / f"{SOFT}.jpg.xmp")
    assert (read["Rating"], read["Title"], read["TagsList"]) == (5, "Dawn", ["harbour", "Pick/keep"])


def test_a_decision_can_be_taken_back_but_holds_for_another_folder(photos, out, tmp_path):
    pick(photos, out)
    decide(out, f"{SOFT}.jpg,true,4")
    apply(out, xmp="lightroom")
    assert f"{SOFT}.jpg" in kept(pick(photos, tmp_path / "another", xmp="lightroom"))
    assert {"Rating": 4, "Pick": 1}.items() <= tags_of(photos / f"{SOFT}.xmp").items()
    decide(out)
    assert kept(apply(out, xmp="lightroom")) == [f"{SHARP}.jpg"]
    assert {"Rating": 1, "Pick": -1}.items() <= tags_of(photos / f"{SOFT}.xmp").items()


def test_a_typed_decision_leaves_the_app_s_stars_and_says_so(photos, out):
    set_tags(photos / f"{SHARP}.jpg.xmp", "Rating=5")
    pick(photos, out)
    decide(out, f"{SHARP}.jpg,false,")
    assert f"{SHARP}.jpg" not in kept(apply(out, xmp="darktable"))
    assert tags_of(photos / f"{SHARP}.jpg.xmp")["Rating"] == 5
    assert results(out)[f"{SHARP}.jpg"] == "updated: your own rating stayed"


@needs_data
@pytest.mark.parametrize("app", ["lightroom", "darktable", "digikam"])
def test_real_sidecars_lose_no_tag(photos, out, app):
    sidecar = photos / (f"{SHARP}.xmp" if app == "lightroom" else f"{SHARP}.jpg.xmp")
    shutil.copyfile(DATA / "metadata" / f"{app}.xmp", sidecar)
    before = {name: value for name, value in tags_of(sidecar).items() if not name.startswith("File")}
    pick(photos, out, xmp=app)
    after = tags_of(sidecar)
    for name in {name for name in before if before[name] != after[name]}:
        is_automatic_star = (app, name) == ("darktable", "Rating")
        assert is_automatic_star or after[name][:-1] == before[name]


@pytest.mark.skipif(not shutil.which("darktable-cli"), reason="needs darktable")
@pytest.mark.parametrize("ending", [".jpg", ".dng"])
def test_darktable_reads_the_marks_and_develops_as_before(photos, out, tmp_path, ending):
    photo = photos / f"{SHARP}{ending}"
    if ending == ".dng":
        write_dng(photo, Image.open(photos / f"{SHARP}.jpg"))
    set_tags(photo, "XMP:Subject=harbour", "XMP:Title=Dawn", "EXIF:Artist=Ada")

    def develop(name):
        options = ["--configdir", tmp_path / name, "--cachedir", tmp_path / name, "--library", tmp_path / f"{name}.db"]
        command = ["darktable-cli", photo, tmp_path / f"{name}.png", "--width", "100", "--core", "--disable-opencl"]
        subprocess.run([*command, *options], check=True, capture_output=True)
        with closing(sqlite3.connect(tmp_path / f"{name}.db")) as library:
            library.execute("attach ? as data", [str(tmp_path / name / "data.db")])
            texts = library.execute("select value from meta_data union select name from tags").fetchall()
            (flags,) = library.execute("select flags from images").fetchone()
        return np.asarray(Image.open(tmp_path / f"{name}.png")), {text for (text,) in texts}, flags & 7

    plain, _, _ = develop("plain")
    pick(photos, out)
    decide(out, f"{photo.name},true,4")
    apply(out, xmp="darktable")
    marked, texts, stars = develop("marked")
    assert {"harbour", "Pick|keep", "Dawn", "Ada"} <= texts and stars == 4
    assert plain.std() > 5 and np.array_equal(plain, marked)


def test_styles_stay_text_and_hide_no_stars(tmp_path):
    label, photos = '="a" & <script>|b', make_classes(tmp_path / "photos", ("red", "blue"), each=5)
    (photos / "red").rename(photos / label)
    set_tags(photos / label / "0.xmp", "Rating=5")
    tag(photos, tmp_path / "out", run=train("style", photos, tmp_path / "run", "color"), xmp="digikam")
    read = tags_of(photos / label / "0.jpg.xmp")
    assert (read["Subject"], read["HierarchicalSubject"]) == (label, "Style|" + label.replace("|", " "))
    assert read["Rating"] == 5


@given(st.lists(st.text(min_size=1).map("a".__add__), min_size=1, max_size=3))
def test_any_keyword_replaces_only_our_last_one(keywords):
    content = EDITED.encode()
    for keyword in keywords:
        mark(packet := Packet(content), [], Marks("Style", keyword))
        content = packet.to_bytes()
    for name in ("dc:subject", "lr:hierarchicalSubject", "digiKam:TagsList"):
        assert Packet(content).items(name)[0] == "Zoë" and len(Packet(content).items(name)) == 2
    assert len(etree.fromstring(content).findall(".//{http://darktable.sf.net/}history")) == 1


@given(st.lists(st.tuples(st.sampled_from(list(APPS.values())), st.booleans(), st.floats(0, 1)), min_size=1))
def test_nothing_that_the_model_writes_passes_for_a_person_s(writes):
    packet = Packet()
    for app, keep, score in writes:
        verdict = "keep" if keep else "reject"
        mark(packet, [], Marks("Pick", verdict, app.rating(keep, score, None), app.flags.get(verdict, {}), "review"))
        assert persons_choice([Packet(packet.to_bytes())]) == Choice()

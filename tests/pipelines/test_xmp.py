"""Sidecars, as exiftool reads them."""

import json
import shutil
import subprocess

import pandas as pd
import pytest
from helpers import cli, make_classes, save, snapshot
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from PIL import Image, ImageFilter
from skimage import data

from photoviews.pipelines import pick, tag, train
from photoviews.pipelines.export.sidecars import Marks, merge
from photoviews.pipelines.export.xmp import Packet

pytestmark = pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")

EDITED = """<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<!-- a comment -->
<rdf:Description rdf:about="" xmlns:darktable="http://darktable.sf.net/" darktable:history_end="1">
<darktable:history>
<rdf:Seq><rdf:li darktable:operation="exposure" darktable:params="00ff"/></rdf:Seq></darktable:history>
</rdf:Description>
<rdf:Description rdf:about="" xmlns:xap="http://ns.adobe.com/xap/1.0/" xmlns:dc="http://purl.org/dc/elements/1.1/">
<xap:Rating>5</xap:Rating><dc:subject><rdf:Bag><rdf:li>Zoë</rdf:li></rdf:Bag></dc:subject>
</rdf:Description></rdf:RDF></x:xmpmeta>
<?xpacket end="w"?>"""


def exiftool(path, *arguments):
    output = subprocess.check_output(["exiftool", *(arguments or ("-json", "-n")), path], text=True)
    return None if arguments else json.loads(output)[0]


@pytest.fixture
def photos(tmp_path):
    image = Image.fromarray(data.coffee())
    save(image.filter(ImageFilter.GaussianBlur(3)), tmp_path / "photos" / "soft.jpg")
    return save(image, tmp_path / "photos" / "sharp.jpg").parent


@pytest.mark.parametrize(
    "app, ending, kept, rejected",
    [
        ("lightroom", ".xmp", {"Rating": 3, "Pick": 1, "Good": True}, {"Rating": 1, "Pick": -1, "Good": False}),
        ("captureone", ".xmp", {"Rating": 3, "HierarchicalSubject": "Pick|keep"}, {"Subject": "reject"}),
        ("darktable", ".jpg.xmp", {"Rating": 3}, {"Rating": -1}),
        ("digikam", ".jpg.xmp", {"PickLabel": 3}, {"PickLabel": 1}),
        ("immich", ".jpg.xmp", {"TagsList": "Pick/keep"}, {"Rating": 1}),
    ],
)
def test_each_app_s_names_and_flags(photos, tmp_path, app, ending, kept, rejected):
    before = snapshot(photos)
    result = cli("pick", photos, "--out", tmp_path / "out", "--xmp", app)
    assert kept.items() <= exiftool(photos / f"sharp{ending}").items()
    assert rejected.items() <= exiftool(photos / f"soft{ending}").items()
    assert before.items() <= snapshot(photos).items() and len(snapshot(photos)) == 4
    assert ("Lightroom will ignore 2" in result.stderr) == (app == "lightroom")


def test_a_dry_run_writes_nothing_beside_the_photos(photos, tmp_path):
    before = snapshot(photos)
    cli("pick", photos, "--out", tmp_path / "out", "--xmp", "digikam", "--dry-run")
    assert snapshot(photos) == before and set(pd.read_csv(tmp_path / "out" / "xmp.csv")["result"]) == {"to create"}


def test_merging_keeps_everything_of_a_person_s(photos, tmp_path):
    (photos / "soft.jpg.xmp").write_text(EDITED)
    (photos / "sharp.jpg.xmp").write_text(EDITED[:300])
    assert "cannot be parsed" in cli("pick", photos, "--out", tmp_path / "out", "--xmp", "darktable").stderr
    assert (photos / "sharp.jpg.xmp").read_text() == EDITED[:300]
    read = exiftool(photos / "soft.jpg.xmp")
    assert (read["Rating"], read["Subject"], read["HistoryParams"]) == (5, ["Zoë", "reject"], "00ff")
    assert all(part in (photos / "soft.jpg.xmp").read_text() for part in ("<!-- a comment -->", "<?xpacket end"))
    before = snapshot(photos)
    pick(photos, tmp_path / "out", xmp="darktable")
    assert snapshot(photos) == before


def test_our_own_marks_change_until_a_person_changes_them(photos, tmp_path):
    pick(photos, tmp_path / "out", xmp="digikam")
    pick(photos, tmp_path / "out", xmp="digikam", keep=2)
    assert {"Rating": 3, "PickLabel": 3, "Subject": "keep"}.items() <= exiftool(photos / "soft.jpg.xmp").items()
    exiftool(photos / "soft.jpg.xmp", "-overwrite_original", "-XMP-xmp:Rating=4")
    pick(photos, tmp_path / "out", xmp="digikam")
    assert {"Rating": 4, "PickLabel": 1}.items() <= exiftool(photos / "soft.jpg.xmp").items()


def test_a_new_sidecar_does_not_hide_a_rating_inside_the_photo(photos, tmp_path):
    exiftool(
        photos / "soft.jpg", "-overwrite_original", "-XMP:Rating=5", "-XMP:Subject=holiday", "-XMP:GPSLatitude=48.1"
    )
    exiftool(photos / "sharp.jpg", "-overwrite_original", "-EXIF:Rating=2")
    pick(photos, tmp_path / "out", xmp="immich")
    read = exiftool(photos / "soft.jpg.xmp")
    assert (read["Rating"], read["Subject"]) == (5, ["holiday", "reject"]) and "GPSLatitude" not in read
    assert exiftool(photos / "sharp.jpg.xmp")["Rating"] == 2


def test_two_photos_of_one_name_do_not_share_a_verdict(photos, tmp_path):
    (photos / "soft.jpg").rename(photos / "sharp.png")
    assert (
        "another photo has this sidecar name"
        in cli("pick", photos, "--out", tmp_path / "out", "--xmp", "captureone").stderr
    )
    assert not (photos / "sharp.xmp").exists()


def test_styles_stay_text(tmp_path):
    label, photos = '="a" & <script>|b', make_classes(tmp_path / "photos", ("red", "blue"), each=5)
    (photos / "red").rename(photos / label)
    tag(photos, tmp_path / "out", run=train("style", photos, tmp_path / "run", "color"), xmp="digikam")
    read = exiftool(photos / label / "0.jpg.xmp")
    assert (read["Subject"], read["HierarchicalSubject"]) == (label, "Style|" + label.replace("|", " "))


@given(st.lists(st.text(min_size=1), min_size=1, max_size=3))
def test_any_keyword_replaces_only_our_last_one(keywords):
    content = EDITED.encode()
    for keyword in keywords:
        merge(packet := Packet(content), Marks("Style", keyword))
        content = packet.to_bytes()
    assert Packet(content).items("dc:subject")[0] == "Zoë" and len(Packet(content).items("lr:hierarchicalSubject")) == 1
    assert len(etree.fromstring(content).findall(".//{http://darktable.sf.net/}history")) == 1

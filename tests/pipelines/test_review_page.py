"""The review page in Chromium."""

import shutil
from dataclasses import replace

import pandas as pd
import pytest
from helpers import picture, save
from PIL import ImageFilter
from playwright.sync_api import expect
from shoots import kept, make_shoot, needs_exiftool, picks_in, tags_of

from photoviews.pipelines import apply, pick
from photoviews.pipelines.datasets.shoot import Shoot
from photoviews.pipelines.review.server import serving

FIRST, SOFT, SHARP = "chelsea-1-soft.jpg", "coffee-1-soft.jpg", "coffee-2-sharp.jpg"


@pytest.fixture
def out(tmp_path):
    pick(make_shoot(tmp_path / "photos"), tmp_path / "out")
    return tmp_path / "out"


@pytest.fixture
def address(out):
    with serving(out) as address:
        yield address


@pytest.fixture
def sheet(page, address):
    page.goto(address)
    return page


def card(page, path):
    return page.locator(f'.card[data-path="{path}"]')


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def decided(page, out):
    """The rows of decisions.csv, once the page has saved."""
    expect(page.locator("#saving")).to_have_text("Saved")
    if not (out / "decisions.csv").exists():
        return {}
    rows = pd.read_csv(out / "decisions.csv", dtype=str).fillna("")
    return dict(zip(rows["path"], (rows["keep"] + " " + rows["stars"]).str.strip(), strict=True))


def reshoot(out, change):
    """Gives the saved shoot other verdicts or faces."""
    shoot = Shoot.load(out)
    change(shoot).save()
    apply(out)


@needs_exiftool
def test_from_a_key_to_the_copies_and_sidecars(sheet, out, tmp_path):
    card(sheet, SOFT).locator("img").click()
    press(sheet, "p 4 ArrowRight x ArrowRight x")
    expect(card(sheet, SOFT)).to_contain_text("Keep★★★★")
    expect(card(sheet, SHARP)).to_contain_text("Rejected by you")
    sheet.click("[data-action=export]")
    sheet.select_option("[name=xmp]", "darktable")
    sheet.fill("[name=copy_to]", str(tmp_path / "keepers"))
    press(sheet, "Enter")
    expect(sheet.locator("output")).to_contain_text("Sidecars: 5 created")
    copies = sorted(path.name for path in (tmp_path / "keepers").glob("*.jpg"))
    assert copies == kept(picks_in(out)) == ["chelsea-2-sharp.jpg", SOFT]
    sidecars = [f"keepers/{SOFT}", f"photos/{SOFT}", f"photos/{SHARP}", "photos/rocket.jpg"]
    assert [tags_of(tmp_path / f"{name}.xmp")["Rating"] for name in sidecars] == [4, 4, -1, -1]


def test_looking_decides_nothing(sheet, out):
    card(sheet, FIRST).locator("img").dblclick()
    sheet.locator(".stage").dblclick()
    sheet.locator(".thumbnail img").last.click()
    press(sheet, "Enter Space c z ArrowRight ArrowDown Enter Escape Space Space")
    sheet.focus("[name=keepers]")
    press(sheet, "Enter")
    assert sheet.locator(".card").count() == 3 and decided(sheet, out) == {}

    sheet.click("[data-action=keep]")
    press(sheet, "ArrowLeft Space Space Enter")  # none of which may press that button again
    assert len(decided(sheet, out)) == 1


def test_undo_redo_and_a_second_tab(sheet, address, out):
    other = sheet.context.new_page()
    other.goto(address)
    press(sheet, "o")
    card(other, "rocket.jpg").locator(".reject").dblclick()
    press(other, "Home 2")
    decided(other, out)
    assert decided(sheet, out) == {FIRST: "true 2", "chelsea-2-sharp.jpg": "false", "rocket.jpg": "false"}
    expect(card(sheet, "rocket.jpg")).to_contain_text("Rejected by you")
    press(sheet, "Control+z")
    assert decided(sheet, out) == {FIRST: "2", "rocket.jpg": "false"}
    expect(card(sheet, "chelsea-2-sharp.jpg")).to_have_attribute("data-verdict", "keep")
    press(sheet, "Control+Shift+Z")
    assert decided(sheet, out)["chelsea-2-sharp.jpg"] == "false"


def test_what_cannot_be_saved_is_said_and_saved_later(sheet, out):
    (out / "decisions.csv").write_text("path,keep\nrocket.jpg,perhaps\n")
    press(sheet, "p")
    expect(sheet.locator("#trouble")).to_contain_text("Not saved: 1 change")
    (out / "decisions.csv").write_text("path,keep\nrocket.jpg,no\n")
    assert decided(sheet, out) == {FIRST: "true", "rocket.jpg": "false"}


def test_splitting_and_joining(sheet, out, tmp_path):
    press(sheet, "ArrowRight s")
    expect(card(sheet, FIRST)).to_have_attribute("data-verdict", "close")  # no longer covered by the sharp frame
    card(sheet, "rocket.jpg").locator("img").click()
    sheet.dblclick("[data-action=join]")
    expect(sheet.locator("#grid h2").last).to_contain_text("2 of 3 kept")
    series = pick(tmp_path / "photos", out).groupby("series")["path"].agg(sorted)
    assert sorted(series) == [[FIRST], ["chelsea-2-sharp.jpg"], [SOFT, SHARP, "rocket.jpg"]]


def test_filters_hold_still_and_follow_back(page, out):
    reshoot(out, lambda shoot: replace(shoot, target=2))
    with serving(out) as address:
        page.goto(address)
        assert page.inner_text("#count") == "3 kept, 1 over the target of 2"
        page.click("[name=changes]")
        expect(page.locator("#empty")).to_contain_text("You have not decided anything yet")
        page.click("[name=keepers]")
        press(page, "x")
        expect(page.locator("#count")).to_have_text("2 kept, on the target of 2")
        assert page.locator(".card").count() == 3
        page.go_back()
        expect(page.locator("#filters [aria-pressed=true]")).to_have_text("Changes 1")
        assert page.locator(".card").count() == 1


def test_many_photos_and_no_key_acts_off_screen(page, out):
    def multiply(shoot):
        photos = pd.concat([shoot.photos] * 400, ignore_index=True)
        photos = photos.assign(path=photos.index.map("{}.jpg".format), order=photos.index, series=photos.index // 5)
        return replace(shoot, photos=photos, files=photos[["path", "id"]].assign(photo=photos.index, stamp=""))

    multiply(Shoot.load(out)).save()
    with serving(out) as address:
        page.goto(address)
        page.evaluate("document.querySelector('#grid').scrollTop = 30000")
        expect(page.locator("#status")).to_have_text("No photo is selected.")
        press(page, "x")
        assert decided(page, out) == {} and page.locator(".card").count() < 60
        press(page, "End")
        page.wait_for_timeout(300)  # for the address
        page.reload()
        expect(card(page, "1999.jpg")).to_be_in_viewport()
        press(page, "x")
        assert decided(page, out) == {"1999.jpg": "false"}


def test_linked_zoom_faces_and_the_next_frame(page, tmp_path):
    image, out = picture(0, (2400, 1600)), tmp_path / "out"
    for number in range(3):
        save(image.filter(ImageFilter.GaussianBlur(4 - 2 * number)), tmp_path / "photos" / f"{9 + number}.jpg")
    (tmp_path / "photos" / "series.csv").write_text("path,series\n10.jpg,a\n11.jpg,a\n9.jpg,a\n")
    pick(tmp_path / "photos" / "series.csv", out)
    face = {"x": 0.6, "y": 0.3, "width": 0.1, "height": 0.15, "closed": True, "person": 0}
    reshoot(out, lambda shoot: replace(shoot, photos=shoot.photos.assign(face_boxes=[[face]] * 3)))
    with serving(out) as address:
        page.goto(address)
        assert page.locator(".card img").evaluate_all("all => all.map((img) => img.alt)") == [
            "9.jpg",
            "10.jpg",
            "11.jpg",
        ]
        next_id = Shoot.load(out).photos.set_index("path")["id"]["10.jpg"]
        with page.expect_response(f"**/originals/{next_id}.jpg"):
            press(page, "c")
        expect(page.locator(".face.closed img[src^=faces]")).to_have_count(3)
        page.locator(".face").first.click()
        expect(page.locator(".detail")).to_have_text(["100%", "100%"])

        def centres():
            """The pixel of the original that is in the middle of each pane."""
            boxes = [[node.bounding_box() for node in page.locator(name).all()] for name in (".stage", ".original")]
            assert [box["width"] for box in boxes[1]] == [2400, 2400]
            return [stage["x"] + stage["width"] / 2 - frame["x"] for stage, frame in zip(*boxes, strict=True)]

        assert centres() == pytest.approx([0.65 * 2400] * 2, abs=1)
        page.mouse.move(300, 300)
        page.mouse.down()
        page.mouse.move(400, 300)
        page.mouse.up()
        assert centres() == pytest.approx([0.65 * 2400 - 100] * 2, abs=1)


def test_by_touch(browser, address, out):
    with browser.new_context(viewport={"width": 390, "height": 800}, has_touch=True, is_mobile=True) as context:
        (page := context.new_page()).goto(address)
        for path in (FIRST, "chelsea-2-sharp.jpg"):
            card(page, path).locator(".keep").tap()
        card(page, FIRST).locator(".enlarge").tap()
        expect(page.locator(".pane")).to_contain_text(FIRST)
        page.tap("[data-action=stars3]")
        assert decided(page, out) == {FIRST: "true 3", "chelsea-2-sharp.jpg": "true"}


def test_as_a_file_it_is_read_only_and_names_stay_text(page, out, tmp_path):
    hostile = "=<img src=x onerror=alert(1)><!--\"'.jpg"
    shutil.move(tmp_path / "photos" / FIRST, tmp_path / "photos" / hostile)
    pick(tmp_path / "photos", out)
    page.goto((out / "index.html").as_uri())
    assert f'photoviews review "{out}"' in page.inner_text("#read-only") and not page.is_visible("[data-action=keep]")
    press(page, "p e")
    assert page.inner_text(".pane figcaption").startswith("Reject") and hostile in page.inner_text(".pane")
    assert page.evaluate("document.querySelector('.pane img').decode().then(() => true)")
    assert f'\n"./{hostile[:9]}' in (out / "picks.csv").read_text()

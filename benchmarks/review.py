"""The review page and `apply` as a shoot grows. Needs Chromium."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
from harness import timed
from inputs import photos
from playwright.sync_api import sync_playwright

from photoviews.featurestore.store.ids import content_id
from photoviews.pipelines import Compute, apply, pick
from photoviews.pipelines.datasets.decisions import Decisions
from photoviews.pipelines.datasets.shoot import Shoot, stamp_of
from photoviews.pipelines.review.server import serving

NEXT_PAINT = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
SAVED = "document.querySelector('#saving').textContent === 'Saved'"
ORIGINAL_SHOWN = "document.querySelector('.pane .original')"


def large_shoot(bench, count):
    """Real verdicts on 20 photos, repeated over `count` files in series of five, of which half are decided."""
    out, root = bench.fresh(), bench.fresh()
    pick(photos(bench, "800px", 20), out, compute=Compute(bench.work / "review-store"))
    small = Shoot.load(out)
    table = small.photos.iloc[np.arange(count) % 20].reset_index(drop=True)
    paths, ids = [f"{number:06d}.jpg" for number in range(count)], []
    for path, source in zip(paths, table.itertuples(), strict=True):
        (root / path).write_bytes(content := (small.root / source.path).read_bytes() + path.encode())
        ids.append(content_id(content).hex())
        (out / "previews" / f"{ids[-1]}.jpg").hardlink_to(out / "previews" / f"{source.id}.jpg")
    place = table.index % 5
    table = table.assign(
        path=paths, id=ids, order=table.index, series=table.index // 5, rank=place + 1, keep=place == 0
    )
    files = pd.DataFrame({"path": paths, "photo": table.index, "id": ids, "stamp": [stamp_of(root / p) for p in paths]})
    (shoot := replace(small, root=root, photos=table, files=files)).save()
    decisions = Decisions(shoot)
    for photo in range(count // 2, count):
        decisions.change(photo, keep=photo % 3 == 0)
    decisions.write()
    return out


def press_and_wait(page, key, *conditions):
    page.keyboard.press(key)
    page.evaluate(NEXT_PAINT)
    for condition in conditions:
        page.wait_for_function(f"() => {condition}")


def page_by_size(bench):
    """Times include the browser driver's own delay."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(bypass_csp=True)
        for count in (bench.count(1000), bench.count(10_000)):
            yield _page_row(page, large_shoot(bench, count), count)


def _page_row(page, out, count):
    with serving(out) as address:
        opening, _ = timed(lambda: (page.goto(address), page.evaluate(NEXT_PAINT)))
        keys = iter("px" * 20)
        row = {
            "Photos": count,
            "Open, s": opening,
            "Move, ms": 1000 * timed(lambda: press_and_wait(page, "ArrowDown"), 15)[0],
            "Decision shown, ms": 1000 * timed(lambda: press_and_wait(page, next(keys)), 15)[0],
            "Decision on disk, ms": 1000 * timed(lambda: press_and_wait(page, next(keys), SAVED), 15)[0],
        }
        page.goto("about:blank")
    return row | {"apply --xmp, s": timed(lambda: apply(out, xmp="darktable"))[0]}


def next_frame(bench):
    """From a key to the original on the screen: as the page opens, after 1.5 s on a photo, and after 3 s at 100%."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(bypass_csp=True)
        for kind in ("12mp", "24mp", "45mp", "heic", "raw"):
            pick(photos(bench, kind, 10), out := bench.fresh(), compute=Compute(bench.work / "review-store"))
            with serving(out) as address:
                page.goto(address)
                cold, ahead = timed(lambda: press_and_wait(page, "z", ORIGINAL_SHOWN))[0], []
                for _ in range(5):
                    page.wait_for_timeout(3000)
                    ahead.append(timed(lambda: press_and_wait(page, "ArrowRight", ORIGINAL_SHOWN))[0])
                page.goto("about:blank")
            with serving(out) as address:
                page.goto(address)
                page.keyboard.press("ArrowRight")
                page.wait_for_timeout(1500)
                rested = timed(lambda: press_and_wait(page, "z", ORIGINAL_SHOWN))[0]
                page.goto("about:blank")
            times = {"100% at once, ms": cold, "100% after a look, ms": rested, "Next frame, ms": np.median(ahead)}
            yield {"File": kind} | {name: 1000 * seconds for name, seconds in times.items()}


PARTS = [page_by_size, next_frame]

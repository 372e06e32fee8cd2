"""The review's server, without a browser."""

import io
import json
import re
import signal
import urllib.request

import numpy as np
import pandas as pd
import psutil
import pytest
from helpers import picture, save, spawn
from PIL import Image
from shoots import decide, kept, make_shoot, needs_exiftool, picks_in, set_tags, tags_of, write_dng

from photoviews.pipelines import apply, pick
from photoviews.pipelines.review.routes import make_app
from photoviews.pipelines.review.state import Review

HOST = "http://127.0.0.1:5000"


class Client:
    def __init__(self, out):
        self.review = Review(out)
        self.app = make_app(self.review, "token").test_client()

    def photo(self, path):
        photos = self.review.page_data()["photos"]
        return pd.DataFrame(photos["data"], columns=photos["columns"]).set_index("path").loc[path]

    def get(self, path, **options):
        return self.app.get(path, **{"base_url": HOST} | options)

    def send(self, path, headers=None, **fields):
        body = {"since": 0, "changes": [{"key": self.photo(path)["key"], **fields}]}
        return self.app.post("/token/decisions", base_url=HOST, json=body, headers=headers)


@pytest.fixture
def photos(tmp_path):
    return make_shoot(tmp_path / "photos", ["coffee"])


@pytest.fixture
def out(photos, tmp_path):
    pick(photos, tmp_path / "out")
    return tmp_path / "out"


@pytest.fixture
def client(out):
    yield (client := Client(out))
    client.review.close()


def test_only_its_own_page_is_answered(client, out):
    assert client.get("/token/").status_code == 200
    for path in ("/", "/wrong/", f"/previews/{client.photo('rocket.jpg')['id']}.jpg"):
        assert client.get(path).status_code == 403
    assert client.get("/token/", base_url="http://photos.example:5000").status_code == 403
    assert client.send("rocket.jpg", {"Origin": "http://photos.example"}, keep=False).status_code == 403
    for path in ("picks.csv", "originals/rocket.jpg", "previews/../picks.csv", f"originals/{'0' * 32}.jpg"):
        assert client.get(f"/token/{path}").status_code == 404
    for fields in ({"stars": 6}, {"keep": "yes"}, {"series": "=1"}, {"rank": 1}):
        assert client.send("rocket.jpg", **fields).status_code == 400
    assert not (out / "decisions.csv").exists()


def test_originals_come_at_full_size(tmp_path):
    image = picture(0, (1500, 1100))
    write_dng(save(image, tmp_path / "photos" / "a.heic").with_name("b.dng"), image)
    save(image, tmp_path / "photos" / "c.jpg")
    pick(tmp_path / "photos", tmp_path / "out")
    client = Client(tmp_path / "out")
    served = {
        name: client.get(f"/token/originals/{client.photo(name)['id']}.jpg") for name in ("a.heic", "b.dng", "c.jpg")
    }
    for response in served.values():
        gray = np.asarray(Image.open(io.BytesIO(response.data)).convert("L"))
        assert np.corrcoef(gray.ravel(), np.asarray(image.convert("L")).ravel())[0, 1] > 0.97
    save(picture(1), tmp_path / "photos" / "c.jpg")
    assert client.get(f"/token/originals/{client.photo('c.jpg')['id']}.jpg").status_code == 404
    client.review.close()


def test_a_second_server_an_editor_and_a_rerun_all_take_part(client, photos, out):
    decide(out, "rocket.jpg,,4")
    other = Client(out)
    client.send("coffee-1-soft.jpg", keep=True)
    other.send("rocket.jpg", keep=False)
    make_shoot(photos, [], ["astronaut"])
    pick(photos, out)
    client.send("astronaut.jpg", stars=5)
    other.review.close()
    rows = pd.read_csv(out / "decisions.csv", dtype=str).fillna("")[["path", "keep", "stars"]].values.tolist()
    assert rows == [["astronaut.jpg", "", "5"], ["coffee-1-soft.jpg", "true", ""], ["rocket.jpg", "false", "4"]]


def test_a_broken_file_is_never_written_over(client, out):
    key = client.photo("rocket.jpg")["key"]
    decide(out, "rocket.jpg,perhaps,")
    response = client.app.post(
        "/token/decisions", base_url=HOST, json={"since": 0, "changes": [{"key": key, "stars": 2}]}
    )
    assert response.status_code == 409 and "line 2" in response.json["error"]
    assert "perhaps" in (out / "decisions.csv").read_text()


@needs_exiftool
def test_the_later_of_the_page_and_the_app_wins(client, photos, out):
    sidecar = photos / "rocket.jpg.xmp"
    set_tags(sidecar, "Rating=5")
    client.send("rocket.jpg", stars=2, keep=True)
    apply(out, xmp="darktable")
    assert tags_of(sidecar)["Rating"] == 2
    set_tags(sidecar, "XMP-xmp:Rating=-1")
    assert "rocket.jpg" not in kept(apply(out, xmp="darktable")) and tags_of(sidecar)["Rating"] == -1
    client.send("rocket.jpg", keep=True)
    assert "rocket.jpg" in kept(apply(out, xmp="darktable")) and tags_of(sidecar)["Rating"] > 1


def test_the_command_listens_on_loopback_and_leaves_the_picks_up_to_date(out):
    # A job in the background inherits an ignored SIGINT.
    with spawn(
        "review", out, "--no-browser", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as server:
        try:
            address = server.stdout.readline().strip()
            assert {link.laddr.ip for link in psutil.Process(server.pid).net_connections()} == {"127.0.0.1"}
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            key = re.search(r'"rocket.jpg".*?"(\w{32}-0)"', opener.open(address).read().decode())[1]
            body = json.dumps({"since": 0, "changes": [{"key": key, "keep": False}]}).encode()
            opener.open(urllib.request.Request(f"{address}decisions", body, {"Content-Type": "application/json"}))
        finally:
            server.send_signal(signal.SIGINT)
        assert server.wait() == 0 and "Traceback" not in server.stderr.read()
    assert kept(picks_in(out)) == ["coffee-2-sharp.jpg"]

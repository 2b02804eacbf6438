import re
import shutil

import cv2
import numpy as np
import pytest
import torch

import vidpipe
from tests.datasets.test_ntu import ID, ingest_frames, person
from tests.stores import flip_bit, ingest_folder, ingest_into, write_text
from tests.videos import HERE, barcodes, decode, read_barcodes, write_video
from vidpipe.tools import drawing

NASTY = ["<script>alert(1)<", 'a&b"c', "<img src=x onerror=alert(1)>"]
CANVASES = """clip => [...clip.querySelectorAll("canvas")].map(c => [
    c.height, c.width, [...c.getContext("2d").getImageData(0, 0, c.width, c.height).data]
])"""


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    source = tmp_path_factory.mktemp("preview") / "source"
    for number, name in enumerate([*NASTY, "go_left", "go_right", "turn_clockwise"]):
        write_video(source / "train" / name / f"{name}.mp4", barcodes(20, 100 * number))
    (source / "train/go_left/<b>broken&amp;.mp4").touch()
    store = ingest_folder(source)
    for render in (vidpipe.render_aff, vidpipe.render_afd, vidpipe.render_hsv):
        render(store, **HERE)
    return store


@pytest.fixture(scope="module")
def page(store, tmp_path_factory):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on the path")
    path = tmp_path_factory.mktemp("page") / "page.html"
    vidpipe.preview(store, path)
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        page, events = playwright.chromium.launch(executable_path=chromium).new_page(), []
        for name in ("dialog", "pageerror"):
            page.on(name, lambda event: events.append(event))
        page.on("console", lambda x: x.type == "error" and events.append(x))
        page.on("request", lambda x: x.url.startswith(("data:", path.as_uri())) or events.append(x))
        page.goto(path.as_uri())
        yield page
        assert not events


def tiles_at(clip, frame):
    clip.locator("input").fill(str(frame))
    for _ in range(500):
        if clip.evaluate("x => [...x.querySelectorAll('video')].every(v => !v.seeking)"):
            break
        clip.page.wait_for_timeout(20)
    clip.page.wait_for_timeout(100)
    assert clip.locator("output").inner_text() == str(frame)
    return [np.reshape(x, (h, w, 4))[..., :3] for h, w, x in clip.evaluate(CANVASES)]


def test_names_stay_text(page):
    for name in NASTY:
        assert name in page.inner_text("#balance") and name in page.inner_text(".summary")
        assert f"train/{name}/{name}" in page.locator(".id").all_inner_texts()
    assert "<b>broken&amp;.mp4\trgb\tthe file is empty" in page.inner_text("#failures")
    assert page.locator("script").count() == 1 and page.locator("img").count() == 0
    assert "1 of the 7 clips of train" in page.inner_text("#audit")
    assert "dots 500" in page.inner_text("#streams")


def test_clips_play(page):
    clip = page.locator(".clip").first
    clip.scroll_into_view_if_needed()
    page.check("#play")
    for pattern in (r"^[1-9]$", r"^1\d$"):
        clip.locator("output", has_text=re.compile(pattern)).wait_for()


def test_streams_are_in_step_and_a_flip_changes_pixels_and_label(page, store):
    clip, clip_id = page.locator(".clip", has_text="go_left/go_left"), "train/go_left/go_left"
    names = [text.split()[0] for text in clip.locator("figcaption").all_inner_texts()]
    assert names == ["rgb", "flow", "hsv", "afd", "aff"]
    for flipped, label in [(False, "go_left"), (True, "go_right flipped, was go_left")]:
        page.set_checked("#flip", flipped)
        rgb, *_, dots = (x[:, ::-1] if flipped else x for x in tiles_at(clip, 7 + flipped))
        assert clip.locator(".label:visible").inner_text() == label
        assert read_barcodes([rgb]) == [307 + flipped]
        assert np.abs(store.read(clip_id, "aff") - dots).mean((1, 2, 3)).argmin() == 7 + flipped
    unpaired = page.locator(".clip", has_text="turn_clockwise")
    assert "never flipped" in unpaired.locator(".label:visible").inner_text()
    assert read_barcodes(tiles_at(unpaired, 3)[:1]) == [503]


def test_only_an_earlier_preview_is_replaced(cli, store, tmp_path):
    for _run in range(2):
        assert cli("preview", store.location.url, "--clips", 0).stdout == "store.html\n"
    (tmp_path / "store.html").write_text("mine")
    assert cli("preview", store.location.url).exit_code == 2
    assert (tmp_path / "store.html").read_text() == "mine"


def test_a_damaged_store_still_gets_its_page(source, tmp_path):
    flip_bit(ingest_folder(source).shard_urls(None)[0], 1400)
    vidpipe.preview(tmp_path / "store", tmp_path / "page.html")
    assert "a checksum does not match" in (tmp_path / "page.html").read_text()


def test_a_store_in_jupyter(store):
    html = store._repr_html_()
    assert "&lt;script&gt;" in html and "<script" not in html and "go_left ↔ go_right" in html


def contains(sheet, tile):
    errors = cv2.matchTemplate(sheet, np.ascontiguousarray(tile), cv2.TM_SQDIFF)
    top, left = np.unravel_index(errors.argmin(), errors.shape)
    return np.array_equal(sheet[top : top + len(tile), left : left + tile.shape[1]], tile)


def test_a_sample_is_drawn_exactly_as_the_loader_made_it(cli, motion_store, tmp_path):
    options = {"streams": ["rgb", "flow"], "protocol": "x3d"}
    dataset = vidpipe.ClipDataset(motion_store, "train", train=True, **options)
    sample = dataset.sample(2, epoch=0)
    words = ["--sample", 2, "--split", "train", "--protocol", "x3d", "--streams", "rgb,flow"]
    assert cli("preview", motion_store.location.url, *words, "-o", "a.png").exit_code == 0
    sheet = cv2.imread("a.png")[..., ::-1].copy()
    assert contains(sheet, sample["rgb"][0]) and contains(sheet, sample["rgb"][-1])
    batches = {
        "loader": next(iter(vidpipe.Loader(dataset, 4, shuffle=False))),
        "torch": torch.utils.data.default_collate([dataset.sample(n) for n in range(4)]),
    }
    for name, batch in batches.items():
        vidpipe.preview_sample(dataset, batch, f"{name}.png", index=2)
        assert (tmp_path / f"{name}.png").read_bytes() == (tmp_path / "a.png").read_bytes()
    with pytest.raises(vidpipe.UsageError, match="before `normalize`"):
        vidpipe.preview_sample(dataset, vidpipe.normalize(batches["loader"]), "b.png")


def test_a_clip_as_a_video(cli, store):
    words = ["preview", store.location.url, "--streams", "rgb", "-o", "clip.mp4", "--clip"]
    assert "the file is empty" in cli(*words, "train/go_left/<b>broken&amp;").stderr
    assert cli(*words, "train/go_left/go_left").exit_code == 0
    assert read_barcodes(decode("clip.mp4")[:, -40:-8, :128]) == list(range(300, 320))


def test_arrows_point_the_way_of_the_flow(motion_store):
    flows = np.zeros((1, 140, 140, 2), np.float32)
    flows[0, 75, 75] = -3.75, 2.5
    picture = drawing.drawn({"f": flows}, {"f": motion_store.stream("flow")})["f (arrows x8)"]
    rows, columns = np.nonzero(picture[0].min(axis=2) > 100)
    assert (columns.max(), rows.min()) == pytest.approx((75, 75), abs=1)
    assert (columns.min(), rows.max()) == pytest.approx((45, 95), abs=2)


def test_skeletons_keep_their_sides_under_a_flip(tmp_path):
    pose = person(1, frames=3)
    pose[:, [4, 5, 6, 7, 12, 13, 14, 15, 21, 22], 0] -= 1
    pose[:, [8, 9, 10, 11, 16, 17, 18, 19, 23, 24], 0] += 1
    store = ingest_frames(tmp_path, [[(ID, each)] for each in pose])
    for flip in (False, True):
        vidpipe.preview_clip(store, "S001C001P001R001A050", tmp_path / f"{flip}.png", flip=flip)
        first = cv2.imread(str(tmp_path / f"{flip}.png"))[:, :262, ::-1]
        left, right = (
            np.nonzero((first == x).all(2))[1].mean() for x in (drawing.LEFT, drawing.RIGHT)
        )
        assert left < 100 and right > 160


def test_an_untrimmed_clip_is_labelled_with_its_actions(tmp_path):
    write_video(tmp_path / "d/P08_01.mp4", barcodes(90), fps=30)
    rows = ["1,P08_01,00:00:00.00,00:00:00.20,0", "2,P08_01,00:00:01.00,00:00:02.00,4"]
    write_text(
        tmp_path / "d/D1_test.csv", "uid,video_id,start_timestamp,stop_timestamp,verb_class", *rows
    )
    store = ingest_into(tmp_path, "epic-domains", tmp_path / "d", untrimmed=True)
    vidpipe.preview(store, tmp_path / "page.html")
    assert '"label plain">wash<' in (tmp_path / "page.html").read_text()


def test_one_picture_is_not_taken_for_a_video(tmp_path):
    with pytest.raises(vidpipe.UsageError, match="sides are"):
        vidpipe.save_video(np.zeros((40, 50, 3), np.uint8), tmp_path / "a.mp4")
    assert not list(tmp_path.iterdir())

import numpy as np
import pytest
from browsing import drag
from PIL import Image
from playwright.sync_api import expect
from scenes import iou, rolling_ball, still_life

from semikernel import web
from semikernel.core.errors import InputError
from semikernel.io.video import video_writer
from semikernel.vision.masks import PALETTE
from semikernel.web.painting import frame_cache
from semikernel.web.painting.canvas import Canvas
from semikernel.web.painting.messages import Stroke

SKY, BALL, LEAF = [(0.05, 0.08), (0.95, 0.08)], [(0.24, 0.47), (0.32, 0.47)], [(0.75, 0.5)]


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(still_life()[0]).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


def paint(page, key, points):
    expect(page.locator(".hint")).not_to_be_empty()
    page.keyboard.press(key)
    with page.expect_response("**/api/paint"):
        drag(page, ".picture", points)


def wait_for_segment(page, point, label):
    """Wait until the layer of segments has that label's color at a point."""
    page.locator("canvas.segments").evaluate(
        """async (layer, [[x, y], color]) => {
            const giveUp = AbortSignal.timeout(120_000);
            const pixel = () =>
                layer.getContext("2d").getImageData(x * layer.width, y * layer.height, 1, 1).data;
            while (color.some((channel, at) => Math.abs(pixel()[at] - channel) > 8)) {
                await new Promise((resolve) => setTimeout(resolve, 50));
                giveUp.throwIfAborted();
            }
        }""",
        [point, PALETTE[label].tolist()],
    )


@pytest.mark.firefox
def test_segments_follow_the_brush_and_the_eraser_and_are_exported(photo, open_tab):
    before, truth = photo.read_bytes(), still_life()[1]
    in_ball, in_leaf = (0.28, 0.6), (0.8, 0.7)
    with web.paint(photo, wait=False) as server:
        page = open_tab(server.url)
        paint(page, "1", SKY)
        expect(page.get_by_role("button", name="Export")).to_be_disabled()
        paint(page, "2", BALL)
        wait_for_segment(page, in_ball, 2)
        paint(page, "2", LEAF)
        wait_for_segment(page, in_leaf, 2)
        page.get_by_label("Brush", exact=True).fill("80")
        paint(page, "e", LEAF)
        paint(page, "3", [(0.7, 0.4)])
        wait_for_segment(page, in_leaf, 3)
        paint(page, "1", [in_ball])
        wait_for_segment(page, in_ball, 1)
        page.keyboard.press("Control+z")
        wait_for_segment(page, in_ball, 2)
        page.close()

    with web.paint(photo, wait=False) as server:  # the strokes outlive the server
        page = open_tab(server.url)
        wait_for_segment(page, in_leaf, 3)
        for name in "photo_mask.png", "photo_mask_2.png":
            page.get_by_role("button", name="Export").click()
            expect(page.get_by_role("dialog")).to_contain_text(name)
            page.keyboard.press("Escape")
    assert (np.asarray(Image.open(photo.with_name("photo_mask.png"))) == truth).mean() > 0.98
    assert photo.with_name("photo_overlay.png").exists()
    assert photo.read_bytes() == before


@pytest.mark.firefox
def test_a_video_is_marked_in_its_middle_tracked_corrected_and_exported(tmp_path, open_tab):
    pictures, balls, _ = rolling_ball(n_frames=6, post=(150, 170))
    with video_writer(tmp_path / "ball.mp4", 24) as write:
        for picture in pictures:
            write(picture)
    with web.paint(tmp_path / "ball.mp4", wait=False) as server:
        page = open_tab(server.url)
        expect(page.locator(".player")).to_contain_text("0 / 5")
        page.get_by_label("Frame").fill("2")
        paint(page, "1", [(0.05, 0.9), (0.95, 0.9)])
        paint(page, "2", [(30 / 170, 23 / 60)])
        page.get_by_role("button", name="Track").dblclick(delay=100)
        expect(page.locator(".hint")).to_contain_text("All 6 frames are tracked")
        page.get_by_label("Frame").fill("4")
        wait_for_segment(page, (44 / 170, 24 / 60), 2)
        paint(page, "3", [(0.94, 0.2), (0.94, 0.7)])
        expect(page.get_by_role("button", name="Track again")).to_be_enabled()
        page.get_by_role("button", name="Export").dblclick()
        expect(page.get_by_role("dialog")).to_contain_text("have not reached the other frames")
        page.get_by_role("button", name="Cancel").click()
        page.get_by_role("button", name="Track again").click()
        expect(page.locator(".hint")).to_contain_text("All 6 frames are tracked")

        paint(page, "4", [(0.5, 0.2)])
        page.get_by_label("Frame").fill("0")
        page.keyboard.press("Control+z")  # it finds the stroke on another frame, and shows that
        expect(page.locator(".player")).to_contain_text("4 / 5")
        expect(page.locator(".hint")).to_contain_text("All 6 frames are tracked")
        page.get_by_role("button", name="Export").dblclick()
        expect(page.get_by_role("dialog")).to_contain_text("overlay.mp4")
    assert len(list(tmp_path.glob("ball_tracked*"))) == 1
    masks = [np.asarray(Image.open(p)) for p in sorted(tmp_path.glob("ball_tracked/masks/*.png"))]
    assert min(iou(mask == 2, ball) for mask, ball in zip(masks, balls, strict=True)) > 0.75
    assert all(mask[25, 160] == 3 and 4 not in mask for mask in masks)


@pytest.mark.firefox
def test_painting_works_by_keyboard_and_has_no_barriers(photo, open_tab, barriers):
    with web.paint(photo, wait=False) as server:
        page = open_tab(server.url)
        page.get_by_role("application").focus()
        for key in ["Enter", "ArrowUp", "Enter", "2", *["Shift+ArrowLeft"] * 2, "Enter", "Enter"]:
            page.keyboard.press(key)
        wait_for_segment(page, (0.28, 0.6), 2)
        assert barriers(page) == []


def test_a_large_photo_is_exported_at_its_own_size(photo, monkeypatch):
    image, truth, _ = (np.repeat(np.repeat(a, 4, axis=0), 4, axis=1) for a in still_life())
    Image.fromarray(image).save(photo)
    monkeypatch.setattr(frame_cache, "SHOWN_PIXELS", 10_000)
    canvas = Canvas(photo)
    for segment, point in enumerate([[180, 20], [100, 112], [272, 120]], 1):
        canvas.paint(Stroke(0, segment, 8, [point]))
    assert canvas.mask(0).size < 11_000
    canvas.export()
    canvas.wait()
    canvas.close()
    assert (np.asarray(Image.open(canvas.state().exported[0])) == truth).mean() > 0.98


def test_mistakes_are_refused_at_the_start(photo):
    with pytest.raises(InputError, match="is an input"):
        Canvas(photo, output=photo)
    with pytest.raises(InputError, match="Cannot keep strokes"):
        Canvas(photo, store=photo)
    Canvas(photo).close()
    Image.new("RGB", (30, 20)).save(photo)
    with pytest.raises(InputError, match="strokes for 90×60 pixels"):
        Canvas(photo)

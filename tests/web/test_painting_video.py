"""The masks of a painted video, without a browser."""

import shutil
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image
from scenes import BALL, LEAF, SKY, disk, iou, render, rolling_ball

from semikernel.core.errors import InputError
from semikernel.web.painting.canvas import Canvas
from semikernel.web.painting.messages import Stroke, UndoStrokeRequest

SHAPE, N_FRAMES = (60, 110), 8


def truth(number):
    """A ball that enters from the left after the first frame, and one that is always there."""
    labels = 1 + disk(SHAPE, (16, 6 * number - 10), 8)
    labels[disk(SHAPE, (42, 95 - 4 * number), 8)] = 3
    return labels


def sky(frame):
    return Stroke(frame, 1, 2, [[5, 56], [105, 56]])


def dot(frame, label, segment=None):
    """A stroke in the middle of that ball."""
    row, column = np.argwhere(truth(frame) == label).mean(axis=0).tolist()
    return Stroke(frame, segment or label, 2, [[column, row]])


def save_frames(folder, pictures):
    folder.mkdir()
    for number, picture in enumerate(pictures):
        Image.fromarray(picture).save(folder / f"{number}.png")
    return folder


@pytest.fixture
def clip(tmp_path):
    pictures = (render(truth(n), [SKY, BALL, LEAF], n) for n in range(N_FRAMES))
    return save_frames(tmp_path / "clip", pictures)


@pytest.fixture
def start():
    with ExitStack() as stack:

        def start(source, **settings):
            canvas = stack.enter_context(closing(Canvas(source, **settings)))
            assert canvas.frames.wait(60)
            return canvas

        yield start


def shown(canvas):
    return np.array([canvas.mask(number) for number in range(canvas.frames.count)])


def tracked(canvas, *strokes):
    for stroke in strokes:
        canvas.paint(stroke)
    canvas.track()
    canvas.wait()
    state = canvas.state()
    assert (state.problem, set(state.timeline)) == ("", {"t"})
    return shown(canvas)


def exported(canvas):
    canvas.export()
    canvas.wait()
    assert canvas.state().problem == ""
    files = sorted(Path(canvas.state().exported[0]).glob("*.png"))
    return np.array([Image.open(file) for file in files])


def fit(masks, label, frames):
    return min(iou(masks[number] == label, truth(number) == label) for number in frames)


def test_an_object_that_enters_later_is_exported(clip, start):
    canvas = start(clip)
    canvas.paint(sky(5))
    canvas.paint(dot(5, 2))
    canvas.paint(dot(5, 3, segment=1))
    masks = exported(canvas)
    assert set(masks[0].flat) == {1}
    assert fit(masks, 2, range(3, N_FRAMES)) > 0.85


def test_what_was_shown_is_exported_after_tracking_again_and_after_a_restart(clip, start):
    canvas = start(clip)
    first = tracked(canvas, sky(3), dot(3, 3), dot(3, 2))
    canvas.paint(Stroke(6, 3, 3, [[71, 42], [58, 42]]))
    corrected = shown(canvas)
    assert (corrected[6] != first[6]).any()
    np.testing.assert_array_equal(exported(canvas), corrected)
    np.testing.assert_array_equal(shown(start(clip, random_state=1)), corrected)

    again = tracked(canvas)
    np.testing.assert_array_equal(again[:7], corrected[:7])
    assert (again[7] != first[7]).any()
    np.testing.assert_array_equal(again == 2, first == 2)

    # Tracking from an earlier frame stops short of the corrected one.
    latest = tracked(canvas, Stroke(4, 3, 3, [[79, 42], [92, 42]]))
    assert (latest[5] != again[5]).any()
    np.testing.assert_array_equal(latest[6:], again[6:])
    np.testing.assert_array_equal(exported(start(clip, random_state=1)), latest)


@pytest.mark.parametrize("is_tracked_between", [True, False])
def test_a_second_object_is_followed_both_ways(clip, start, is_tracked_between):
    canvas = start(clip)
    for stroke in sky(3), dot(3, 2), Stroke(3, 1, 2, [[5, 30], [105, 30]]):
        canvas.paint(stroke)
    if is_tracked_between:
        tracked(canvas)
    masks = tracked(canvas, dot(5, 3))
    assert fit(masks, 3, range(N_FRAMES)) > 0.85
    assert fit(masks, 2, range(3, N_FRAMES)) > 0.85


def test_a_lost_object_is_followed_back_to_where_it_was_lost(tmp_path, start):
    truths = [1 + disk(SHAPE, (30, 15 + 3 * n + 60 * (n > 2)), 8) for n in range(7)]
    canvas = start(save_frames(tmp_path / "cut", (render(t, [SKY, BALL]) for t in truths)))
    first = tracked(canvas, sky(0), Stroke(0, 2, 2, [[15, 30]]))
    assert 2 not in first[3:]
    masks = tracked(canvas, Stroke(5, 2, 2, [[90, 30]]))
    np.testing.assert_array_equal(masks[:3], first[:3])
    assert min(iou(mask == 2, t == 2) for mask, t in zip(masks, truths, strict=True)) > 0.85


def test_undo_and_the_eraser_take_a_segment_back_from_all_frames(clip, start):
    canvas = start(clip)
    first = tracked(canvas, sky(3), dot(3, 3), dot(3, 2))
    assert 4 in tracked(canvas, dot(5, 3, segment=4))[0]
    canvas.undo(UndoStrokeRequest(canvas.strokes()[-1].id))
    np.testing.assert_array_equal(shown(canvas), first)
    np.testing.assert_array_equal(shown(start(clip)), first)
    assert set(canvas.state().timeline) == {"t"}

    tracked(canvas, dot(5, 3, segment=4))
    masks = tracked(canvas, Stroke(5, 0, 8, dot(5, 3).points))
    assert 4 not in masks
    assert fit(masks, 3, range(N_FRAMES)) > 0.85


def test_tracking_goes_on_after_a_stop_and_a_second_click_does_no_harm(clip, start, monkeypatch):
    canvas = start(clip)
    for stroke in sky(3), dot(3, 3), dot(3, 2):
        canvas.paint(stroke)
    add_layer = canvas.store.add_layer

    def click_again_and_stop(layer):
        add_layer(layer)
        canvas.track()
        canvas._should_stop = layer.frame == 5

    monkeypatch.setattr(canvas.store, "add_layer", click_again_and_stop)
    canvas.track()
    canvas.wait()
    assert (canvas.state().timeline, canvas.state().problem) == ("---stt--", "")
    masks = tracked(start(clip))
    np.testing.assert_array_equal(masks[4], canvas.mask(4))
    assert fit(masks, 3, range(N_FRAMES)) > 0.85


def test_a_video_that_lost_or_regained_its_end_keeps_its_masks(clip, start, tmp_path):
    last = clip / f"{N_FRAMES - 1}.png"
    last.rename(tmp_path / "last.png")
    canvas = start(clip)
    tracked(canvas, sky(3), dot(3, 3), dot(3, 2))
    masks = tracked(canvas, dot(6, 3))
    (clip / "6.png").rename(tmp_path / "6.png")
    canvas = start(clip)
    assert "now ends with frame 5" in canvas.state().notice
    np.testing.assert_array_equal(exported(canvas), masks[:6])

    (tmp_path / "6.png").rename(clip / "6.png")
    (tmp_path / "last.png").rename(last)
    whole = tracked(start(clip))
    np.testing.assert_array_equal(whole[:7], masks)
    assert min(fit(whole, label, [7]) for label in (2, 3)) > 0.85


def test_a_video_that_lost_its_start_is_not_given_the_masks_of_other_frames(clip, start):
    tracked(start(clip), sky(3), dot(3, 3))
    (clip / "0.png").unlink()
    canvas = start(clip)
    for step in canvas.track, canvas.export, lambda: canvas.paint(sky(3)):
        with pytest.raises(InputError, match="Frame 3 is not the one that was painted on"):
            step()
    assert len(canvas.strokes()) == 2


def test_a_retouched_photo_is_segmented_anew(clip, start):
    canvas = start(clip / "3.png")
    for stroke in sky(0), Stroke(0, 2, 2, [[81, 42]]):
        canvas.paint(stroke)
    canvas.mask(0)
    shutil.copy(clip / "4.png", clip / "3.png")
    assert iou(start(clip / "3.png").mask(0) == 2, truth(4) == 3) > 0.9


def test_the_sound_part_of_a_damaged_video_is_used(tmp_path, start):
    with av.open(path := tmp_path / "clip.mov", "w") as container:
        stream = container.add_stream("png", 24, width=110, height=60, pix_fmt="rgb24")
        for number in range(N_FRAMES):
            picture = render(truth(number), [SKY, BALL, LEAF])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    parts = path.read_bytes().split(b"\x89PNG")
    path.write_bytes(b"\x89PNG".join(parts[:7]) + b"oops" + b"\x89PNG".join(parts[7:]))
    canvas = start(path)
    assert "first 6 frames can be used. " in canvas.state().notice
    masks = tracked(canvas, sky(3), dot(3, 3))
    assert len(masks) == 6
    np.testing.assert_array_equal(exported(canvas), masks)


def test_a_store_of_format_1_opens_whole(tmp_path, start):
    pictures, balls, _ = rolling_ball(n_frames=6, post=(150, 170))
    store = shutil.copy(Path(__file__).parent / "format_1_strokes/ball.strokes.sqlite", tmp_path)

    def query(text):
        with closing(sqlite3.connect(store)) as database:
            return database.execute(text).fetchall()

    before = query("SELECT * FROM strokes")
    canvas = start(save_frames(tmp_path / "ball", pictures), store=store)
    assert [stroke.id for stroke in canvas.strokes()] == [1, 2, 4, 5, 6]
    masks = exported(canvas)
    assert min(iou(mask == 2, ball) for mask, ball in zip(masks, balls, strict=True)) > 0.85
    assert (masks[:, 25, 160] == 3).all()
    assert (query("SELECT * FROM strokes"), query("PRAGMA user_version")) == (before, [(2,)])


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("CREATE TABLE labels (row)", "holds something else"),
        ("CREATE TABLE picture (height); PRAGMA user_version = 3", "newer semikernel"),
    ],
)
def test_another_database_is_left_as_it_is(clip, tmp_path, script, message):
    with closing(sqlite3.connect(store := tmp_path / "other.sqlite")) as database:
        database.executescript(script)
    before = store.read_bytes()
    with pytest.raises(InputError, match=message):
        Canvas(clip, store=store)
    assert store.read_bytes() == before

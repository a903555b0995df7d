from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scenes import disk, iou, rolling_ball, still_life

from semikernel import workflow
from semikernel.io.video import read_frames, video_writer

PAINTS = np.array([[0, 0, 0, 0], [255, 0, 255, 255], [0, 255, 255, 255], [0, 0, 255, 255]], "u1")


def labels(path):
    return np.asarray(Image.open(path))


def files():
    return sorted(map(str, Path().rglob("*")))


@pytest.fixture
def truth(run):
    image, truth, marks = still_life()
    Image.fromarray(image).save("photo.jpg", quality=95)
    Image.fromarray(PAINTS[marks]).save("marks.png")
    return truth


@pytest.fixture
def balls(run):
    frames, balls, marks = rolling_ball(4)
    Path("clip").mkdir()
    with video_writer(Path("clip.mp4"), Fraction(10)) as write:
        for number, frame in enumerate(frames, 8):
            Image.fromarray(frame).save(f"clip/f{number}.png")
            write(frame)
    Image.fromarray(PAINTS[marks]).save("marks.png")
    return balls


def test_segment_writes_a_mask_and_an_overlay(run, truth):
    summary = run("segment photo.jpg --marks marks.png --json").json
    assert [segment["color"] for segment in summary["segments"]] == [
        "#ff00ff",
        "#00ffff",
        "#0000ff",
    ]
    assert (labels("photo_mask.png") == truth).mean() > 0.98
    assert labels("photo_overlay.png").shape == (60, 90, 3)
    assert "exists already" in run("segment photo.jpg -k 2").error
    assert run("segment photo.jpg -k 2 --overwrite").status == 0
    assert set(labels("photo_mask.png").flat) == {1, 2}


def test_segment_finds_further_segments(run, truth):
    assert run("segment photo.jpg --marks marks.png -k 4 -o out.png").status == 0
    assert set(labels("out.png").flat) == {1, 2, 3, 4}
    assert Path("out_overlay.png").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("photo.jpg", "Give --marks"),
        ("none.jpg -k 2", "none.jpg: No such file"),
        ("photo.jpg --marks marks.png -o marks.png", "is an input"),
        ("photo.jpg -k 2 -o mask.jpg", "must end in .png"),
        ("photo.jpg --marks marks.png -k 2", "3 segments are marked"),
    ],
)
def test_segment_refuses_in_one_line(run, truth, options, message):
    before = files()
    assert message in run(f"segment {options}").error
    assert files() == before


@pytest.mark.parametrize(("source", "last"), [("clip", "f11"), ("clip.mp4", "00003")])
def test_track_writes_masks_and_an_animation(run, balls, source, last):
    summary = run(f"track {source} --marks marks.png --json").json
    assert (summary["frames"], summary["background"]) == (4, 1)
    assert iou(labels(f"clip_tracked/masks/{last}.png") == 2, balls[-1]) > 0.85
    assert len(list(read_frames("clip_tracked/overlay.mp4"))) == 4


def test_track_takes_a_mask_and_marks_on_a_saved_frame(run, balls):
    Image.fromarray(balls[0]).save("first.png")
    assert run("track clip.mp4 --save-frame 2").status == 0
    painted = np.array(Image.open("clip_frame2.png"))
    painted[disk(painted.shape[:2], (30, 82), 4)] = 0, 255, 0
    Image.fromarray(painted).save("post.png")
    assert run("track clip.mp4 --mask first.png --marks 2=post.png -o out").status == 0
    last = labels("out/masks/00003.png")
    assert iou(last == 1, balls[-1]) > 0.85
    assert (last[:, 68:97] == 3).mean() > 0.9


def test_python_gets_the_same_files_and_the_results(truth):
    result = workflow.segment("photo.jpg", "marks.png")
    assert (result.mask == truth).mean() > 0.95
    np.testing.assert_array_equal(labels(result.written[0]), result.mask)
    assert sum(segment["share"] for segment in result.segments) == pytest.approx(1)
    with pytest.raises(ValueError, match="`overwrite=True`"):
        workflow.segment("photo.jpg", n_segments=2)


def test_python_tracks_a_file(balls):
    assert workflow.save_frame("clip.mp4", 1) == Path("clip_frame1.png")
    result = workflow.track("clip.mp4", "marks.png", "out")
    assert (result.n_frames, result.background) == (4, 1)
    assert iou(labels(result.written[0] / "00003.png") == 2, balls[-1]) > 0.85
    with pytest.raises(ValueError, match="Frame 0 has two files"):
        workflow.track("clip.mp4", "marks.png", mask={0: "marks.png"})


def test_track_replaces_only_its_own_results(run, balls):
    Path("out/masks").mkdir(parents=True)
    Path("out/masks/stale.png").touch()
    assert "earlier results" in run("track clip --marks marks.png -o out").error
    assert run("track clip --marks marks.png -o out --overwrite").status == 0
    assert not Path("out/masks/stale.png").exists()
    Path("out/notes.txt").touch()
    for folder in "out", "clip", ".", "marks.png":
        assert "other files" in run(f"track clip --marks marks.png -o {folder} --overwrite").error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("clip", "--save-frame 0"),
        ("clip --marks clip/f8.png", "would be read as a frame"),
        ("clip --marks marks.png --marks marks.png", "two files"),
        ("clip.mp4 --marks marks.png --marks 4=marks.png", "from 0 to 3"),
        ("clip --marks marks.png", "f11.png is damaged"),
        ("marks.png --marks marks.png", "no video"),
    ],
)
def test_track_refuses_in_one_line_and_leaves_nothing(run, balls, options, message):
    Path("clip/f11.png").write_bytes(Path("clip/f11.png").read_bytes()[:500])
    before = files()
    assert message in run(f"track {options}").error
    assert files() == before

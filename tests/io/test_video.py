from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from semikernel.io.video import frame_rate, read_frames, video_writer


def test_a_video_of_odd_size_comes_back(tmp_path):
    frames = [np.full((31, 45, 3), (40 * n, 100, 200), np.uint8) for n in range(5)]
    with video_writer(tmp_path / "a.mp4", Fraction(30000, 1001)) as write:
        for frame in frames:
            write(frame)
    np.testing.assert_allclose(
        np.array([*read_frames(tmp_path / "a.mp4")])[:, :31, :45], frames, atol=5
    )
    assert frame_rate(tmp_path / "a.mp4") == Fraction(30000, 1001)


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
@pytest.mark.parametrize("flip", [None, "hflip", "vflip"])
def test_a_phone_video_is_turned_and_mirrored_as_players_show_it(tmp_path, degrees, flip):
    stored = np.zeros((32, 64, 3), np.uint8)
    stored[:16, :16] = 255
    with av.open(tmp_path / "a.mov", "w") as container:
        stream = container.add_stream("mpeg4", 24, width=64, height=32)
        stream.set_display_rotation(degrees, hflip=flip == "hflip", vflip=flip == "vflip")
        container.mux(stream.encode(av.VideoFrame.from_ndarray(stored, "rgb24")) + stream.encode())
    (frame,) = read_frames(tmp_path / "a.mov")
    turned = np.rot90(stored, degrees // 90)
    expected = np.flip(turned, {None: (), "hflip": 1, "vflip": 0}[flip])
    np.testing.assert_array_equal(frame > 128, expected > 128)


def test_an_animated_gif_is_a_video(tmp_path):
    first, *rest = (Image.new("L", (8, 8), gray) for gray in (10, 100, 200))
    first.save(tmp_path / "a.gif", append_images=rest)
    assert [frame[0, 0, 0] for frame in read_frames(tmp_path / "a.gif")] == [10, 100, 200]


def test_a_folder_is_read_in_number_order_on_the_first_frame_scale(tmp_path):
    for number, level in [(1, 3000), (2, 1200), (10, 2000)]:
        Image.fromarray(np.array([[1000, level]], np.uint16)).save(tmp_path / f"f{number}.PNG")
    (tmp_path / "._f1.png").write_text("left by another system")
    (tmp_path / "notes.txt").write_text("no frame")
    assert [frame[0, 1, 0] for frame in read_frames(tmp_path)] == pytest.approx(
        [255, 25, 127], abs=1
    )


@pytest.mark.parametrize("text", ["", "not a video", "ffconcat version 1.0\nfile a.gif\n"])
def test_other_files_and_playlists_are_refused(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    Image.new("L", (8, 8)).save("a.gif")
    (tmp_path / "a.mp4").write_text(text)
    with pytest.raises(ValueError, match=r"a\.mp4 is damaged or is no video"):
        list(read_frames("a.mp4"))

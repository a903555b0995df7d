import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage import data

from semikernel.io.marks import Paints

PHOTO = data.astronaut()[::2, ::2]
STROKES = {
    (255, 0, 0): [(20, 20), (30, 110)],
    (0, 255, 0): [(60, 170), (110, 200), (70, 240)],
    (0, 0, 255): [(170, 30), (230, 90)],
}


def layer(width=9, blur=0.0, opacity=1.0, strokes=STROKES):
    """Painted strokes as RGBA, and the label of the pixels that each touches."""
    painted, touched = Image.new("RGBA", (256, 256)), np.zeros((256, 256), int)
    for label, (color, points) in enumerate(strokes.items(), 1):
        line, paint = Image.new("L", painted.size), Image.new("RGB", painted.size, color)
        ImageDraw.Draw(line).line(points, 255, width)
        alpha = (opacity * ndimage.gaussian_filter(np.asarray(line), blur)).astype(np.uint8)
        paint.putalpha(Image.fromarray(alpha))
        painted.alpha_composite(paint)
        touched[alpha > 0] = label
    return painted, touched


def on(ground, painted):
    ground = Image.fromarray(np.broadcast_to(np.uint8(ground), PHOTO.shape)).convert("RGBA")
    return Image.alpha_composite(ground, painted).convert("RGB")


def read(path, picture, **options):
    picture.save(path, **options)
    return Paints().read_marks(path, PHOTO)


def assert_found(marks, touched):
    assert np.unique(marks).tolist() == np.unique(touched).tolist()
    assert (marks == touched)[marks > 0].mean() > 0.98
    assert np.bincount(marks.ravel()).min() > 40


@pytest.mark.parametrize("brush", [(1, 0), (9, 0), (5, 0.7), (14, 3.5)], ids=str)
@pytest.mark.parametrize("ground", [None, PHOTO, 0, 255], ids=["layer", "copy", "black", "white"])
def test_hard_and_soft_strokes(tmp_path, ground, brush):
    painted, touched = layer(*brush)
    picture = painted if ground is None else on(ground, painted)
    assert_found(read(tmp_path / "m.png", picture), touched)


@pytest.mark.parametrize("quality", [50, 75, 95])
@pytest.mark.parametrize("brush", [(4, 0), (9, 0), (14, 3.5)], ids=str)
def test_strokes_on_a_jpeg_copy(tmp_path, quality, brush):
    painted, touched = layer(*brush)
    assert_found(read(tmp_path / "m.jpg", on(PHOTO, painted), quality=quality), touched)


@pytest.mark.parametrize("width", [1, 9])
def test_strokes_that_cross(tmp_path, width):
    cross = {(255, 0, 0): [(20, 20), (200, 200)], (0, 0, 255): [(20, 120), (120, 20)]}
    painted, touched = layer(width, strokes=cross)
    assert_found(read(tmp_path / "m.png", on(PHOTO, painted)), touched)


def test_close_colors_are_told_apart_only_if_they_are_exact(tmp_path):
    strokes = dict(zip([(255, 127, 39), (237, 28, 36)], list(STROKES.values())[::2], strict=True))
    painted, touched = layer(strokes=strokes)
    assert_found(read(tmp_path / "m.png", on(PHOTO, painted)), touched)
    with pytest.raises(ValueError, match="may be one color"):
        read(tmp_path / "m.jpg", on(PHOTO, painted))


def test_black_white_and_translucent_paint_on_a_layer(tmp_path):
    strokes = dict(zip([(255, 255, 255), (0, 0, 0)], STROKES.values(), strict=False))
    painted, touched = layer(opacity=0.4, strokes=strokes)
    assert_found(read(tmp_path / "m.png", painted), touched)


def test_a_color_keeps_its_label_across_files(tmp_path):
    paints, (painted, touched) = Paints(), layer()
    layer(strokes={(0, 0, 250): [(9, 9), (50, 50)]})[0].save(tmp_path / "blue.png")
    painted.save(tmp_path / "all.png")
    paints.read_marks(tmp_path / "blue.png", PHOTO)
    marks = paints.read_marks(tmp_path / "all.png", PHOTO)
    np.testing.assert_array_equal(marks, np.array([0, 2, 3, 1])[touched])


def test_a_label_image_keeps_its_numbers(tmp_path):
    numbers = (3 * layer()[1]).astype(np.uint8)
    np.testing.assert_array_equal(read(tmp_path / "m.png", Image.fromarray(numbers)), numbers)


@pytest.mark.parametrize(
    ("name", "value", "labels"), [("m.png", 1, [1, 2]), ("m.jpg", 255, [2, 1])]
)
def test_in_a_mask_black_is_a_segment(tmp_path, name, value, labels):
    inside = layer(30)[1] > 0
    Image.fromarray(np.uint8(inside * value)).save(tmp_path / name)
    mask = Paints().read_mask(tmp_path / name, PHOTO)
    np.testing.assert_array_equal(mask, np.take(labels, inside))


@pytest.mark.parametrize(
    ("name", "picture", "message"),
    [
        ("m.png", on(PHOTO, layer(opacity=0.5)[0]), "the image shows|may be one color"),
        ("m.jpg", on(PHOTO, layer(opacity=0.5)[0]), "the image shows|may be one color"),
        ("m.png", Image.fromarray(PHOTO), "no strokes"),
        ("m.jpg", Image.fromarray(PHOTO), "no strokes"),
        ("m.png", Image.new("RGBA", (256, 256)), "no strokes"),
        ("m.png", Image.fromarray(data.coffee()[:256, :256]), "neither a copy"),
        ("m.png", layer()[0].resize((128, 64)), "128×64 pixels, but the image is 256×256"),
    ],
)
def test_what_cannot_be_read_is_refused(tmp_path, name, picture, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path / name, picture)

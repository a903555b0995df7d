import struct

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps, TiffImagePlugin

from semikernel.core.images import read_image, read_pages

COLORS = np.kron([[[200, 30, 30], [30, 200, 30], [30, 30, 200]]], np.ones((32, 16, 1))).astype("u1")
PICTURE = Image.fromarray(COLORS)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("RGB", s) for s in ("png", "jpg", "tif", "bmp", "webp", "gif", "ppm")]
    + [("RGBA", "png"), ("CMYK", "jpg"), ("CMYK", "tif"), ("P", "png")],
)
def test_colors_survive(tmp_path, mode, suffix):
    picture = PICTURE.quantize() if mode == "P" else PICTURE.convert(mode)
    picture.save(tmp_path / f"a.{suffix}")
    image = read_image(tmp_path / f"a.{suffix}")
    assert image.dtype == np.uint8
    np.testing.assert_allclose(image[8, 8::16], COLORS[8, 8::16], atol=6)


@pytest.mark.parametrize(
    ("dtype", "suffix"), [("u2", "png"), (">u2", "tif"), ("i4", "tif"), ("f4", "tif")]
)
def test_deep_gray_is_stretched_and_not_clipped(tmp_path, dtype, suffix):
    levels = np.repeat([[1000, 2000, 4000]], 8, axis=0).astype(dtype)
    Image.fromarray(levels).save(tmp_path / f"a.{suffix}")
    assert read_image(tmp_path / f"a.{suffix}")[0].tolist() == [[0] * 3, [85] * 3, [255] * 3]


@pytest.mark.parametrize(("ink", "backdrop"), [(0, 255), (255, 0)])
def test_a_cutout_stands_out_from_its_backdrop(tmp_path, ink, backdrop):
    Image.fromarray(np.array([[[ink, 255], [ink, 0]]], np.uint8)).save(tmp_path / "a.png")
    assert read_image(tmp_path / "a.png")[0, :, 0].tolist() == [ink, backdrop]


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_rotation_is_applied(tmp_path, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(COLORS)).save(tmp_path / f"a.{suffix}", exif=exif)
    np.testing.assert_allclose(
        read_image(tmp_path / f"a.{suffix}")[8, 8::16], COLORS[8, 8::16], atol=6
    )


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("orientation", range(10))
def test_every_orientation_is_read_as_pillow_shows_it(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    noise = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
    Image.fromarray(noise).save(path := tmp_path / f"a.{suffix}", exif=exif)
    with Image.open(path) as image:
        np.testing.assert_array_equal(read_image(path), ImageOps.exif_transpose(image))


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_malformed_exif_does_not_stop_the_reading(tmp_path, suffix):
    def shape(exif):
        PICTURE.save(tmp_path / f"a.{suffix}", exif=b"Exif\0\0" + exif)
        return read_image(tmp_path / f"a.{suffix}").shape[:2]

    orientation = struct.pack("<HHII", ExifTags.Base.Orientation, 3, 1, 6)
    text_for_a_number = struct.pack("<HHI4s", ExifTags.Base.XResolution, 2, 4, b"abc")
    exif = b"II*\0" + struct.pack("<IH", 8, 2) + orientation + text_for_a_number + bytes(4)
    assert shape(exif) == (48, 32)
    assert shape(b"no tags at all") == (32, 48)
    random = np.random.default_rng(0)
    for position in range(len(exif)):
        assert sorted(shape(exif[:position])) == [32, 48]
        assert sorted(shape(exif[:position] + random.bytes(1) + exif[position + 1 :])) == [32, 48]


def test_a_jpeg_can_be_decoded_small(tmp_path):
    PICTURE.save(tmp_path / "a.jpg")
    assert read_image(tmp_path / "a.jpg", at_least=8).shape == (8, 12, 3)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp", "gif"])
@pytest.mark.parametrize("share", [0, 0.1, 0.6])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_cut_file_is_refused_by_name(tmp_path, suffix, share):
    path = tmp_path / f"cut.{suffix}"
    PICTURE.save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ValueError, match=r"cut\.\w+ is (damaged|not an image)"):
        read_image(path)


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 50000 50000 255 ")
    with pytest.raises(ValueError, match="too many pixels"):
        read_image(tmp_path / "a.pgm")


def test_no_page_of_a_stack_is_passed_over(tmp_path):
    pages = [Image.fromarray(np.roll(COLORS, 16 * n, axis=1)) for n in range(3)]
    pages[0].save(path := tmp_path / "a.tif", save_all=True, append_images=pages[1:])
    with pytest.raises(ValueError, match="TIFF file of 3 pages"):
        read_image(path)
    np.testing.assert_array_equal(list(read_pages(path)), pages)

    pages[0].save(path := tmp_path / "a.gif", save_all=True, append_images=pages[1:])
    with pytest.warns(UserWarning, match="first frame"):
        np.testing.assert_array_equal(read_image(path), COLORS)


def test_a_preview_is_no_second_page(tmp_path):
    with TiffImagePlugin.AppendingTiffWriter(tmp_path / "a.tif", new=True) as file:
        PICTURE.save(file, "TIFF")
        file.newFrame()
        PICTURE.reduce(4).save(file, "TIFF", tiffinfo={ExifTags.Base.NewSubfileType: 1})
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), COLORS)

import numpy as np
import pytest
import scipy.sparse as sp
from PIL import Image
from scenes import BALL, LEAF, SKY, disk, iou, render, still_life
from sklearn.metrics import adjusted_rand_score

from semikernel.vision import overlay, segment
from semikernel.vision.regions import _LEAK, _connection, find_regions

IMAGE, TRUTH, MARKS = still_life()
GRAY = render(TRUTH, [(120,), (210,), (40,)])[..., 0]


@pytest.mark.parametrize(
    "image",
    [
        IMAGE,
        IMAGE / 255,
        IMAGE.astype(np.int64),
        np.dstack([IMAGE, np.full_like(GRAY, 255)]),
        Image.fromarray(IMAGE).quantize(),
        Image.fromarray(IMAGE).convert("CMYK"),
        GRAY,
        GRAY // 16,
        GRAY.astype(np.uint16) + 30_000,
        GRAY * -1e-9,
    ],
    ids=["rgb", "float", "int64", "rgba", "palette", "cmyk", "gray", "dim", "narrow16", "tiny"],
)
def test_a_dot_in_each_segment_finds_it(image):
    assert (segment(image, MARKS) == TRUTH).mean() > 0.99


def test_labels_keep_their_values_and_inputs_stay_unchanged():
    image, marks = IMAGE.copy(), MARKS * 100
    image.flags.writeable = marks.flags.writeable = False
    with np.errstate(all="raise"):
        mask = segment(image, marks)
    assert (mask == 100 * TRUTH).mean() > 0.99
    np.testing.assert_array_equal(mask, segment(image, marks))


def test_marks_side_by_side_are_both_kept():
    marks = MARKS.copy()
    marks[55, 5:7] = 2, 3
    np.testing.assert_array_equal(segment(IMAGE, marks)[marks > 0], marks[marks > 0])


def test_without_marks_the_segments_are_found_largest_first():
    mask = segment(IMAGE, n_segments=3)
    assert adjusted_rand_score(TRUTH.ravel(), mask.ravel()) > 0.98
    assert np.argsort(-np.bincount(mask.ravel())).tolist() == [1, 2, 3, 0]


@pytest.mark.parametrize("marked", [[1, 2], [2]])
def test_further_segments_are_numbered_after_the_marks(marked):
    mask = segment(IMAGE, MARKS * np.isin(MARKS, marked), n_segments=3)
    assert adjusted_rand_score(TRUTH.ravel(), mask.ravel()) > 0.98
    assert all(iou(mask == label, label == TRUTH) > 0.95 for label in marked)
    assert np.setdiff1d(mask, marked).tolist() == [3, 4][: 3 - len(marked)]


def test_unmarked_objects_go_with_the_marked_one_of_their_color():
    centers = [(y, x) for y in (25, 70) for x in (25, 70, 115)]
    truth = 1 + sum(disk((95, 140), center, 12) for center in centers)
    marks = np.zeros_like(truth)
    marks[3, 3], marks[25, 25] = 1, 2
    assert (segment(render(truth, [SKY, BALL]), marks) == truth).mean() > 0.99


def test_objects_of_one_color_take_their_own_marks():
    truth = 1 + disk((60, 90), (30, 22), 15) + 2 * disk((60, 90), (30, 66), 15)
    marks = np.zeros_like(truth)
    marks[3, 3], marks[30, 22], marks[30, 66] = 1, 2, 3
    assert (segment(render(truth, [SKY, LEAF, LEAF]), marks) == truth).mean() > 0.99


def test_a_large_image_is_cut_at_its_own_resolution():
    truth = 1 + disk((1100, 1300), (500, 600), 301)
    marks = np.zeros_like(truth)
    marks[7, 7], marks[501, 601] = 1, 2
    mask = segment(np.array([SKY, BALL], np.uint8)[truth - 1], marks)
    assert (mask != truth).sum() < 0.25 * 2 * np.pi * 301


@pytest.mark.parametrize("shape", [(1, 2), (1, 50), (50, 1), (3, 3), (30, 30)])
def test_thin_and_blank_images(shape):
    marks = np.zeros(shape, int)
    marks.flat[[0, -1]] = 1, 2
    mask = segment(np.zeros(shape), marks)
    assert set(mask.flat) == {1, 2}
    assert mask.flat[[0, -1]].tolist() == [1, 2]


def test_connection_is_the_correlation_of_a_random_field_on_the_graph():
    ties = np.diag([5.0, 1e-6, 5.0], 1)
    ties += ties.T
    values, vectors = np.linalg.eigh(np.diag(ties.sum(axis=1)) - ties)
    features = vectors / np.sqrt(values + _LEAK * 5)
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    kernel = _connection(sp.csr_array(ties))
    np.testing.assert_allclose(kernel, features @ features.T, atol=1e-6)
    assert kernel[0, 1] > 0.99 > 0.01 > kernel[1, 2]


def test_regions_make_a_valid_kernel_and_never_mix_marks():
    regions = find_regions(IMAGE, MARKS - 1, 0)
    np.testing.assert_array_equal(regions.codes[regions.map][MARKS > 0], MARKS[MARKS > 0] - 1)
    assert regions.kernel.min() >= 0
    assert np.linalg.eigvalsh(regions.kernel)[0] > -1e-9


@pytest.mark.parametrize(
    ("image", "marks", "n_segments", "message"),
    [
        (IMAGE, MARKS.T, None, r"shape \(90, 60\), but the image needs \(60, 90\)"),
        (IMAGE, None, None, "Nothing is marked"),
        (IMAGE, MARKS == 1, None, "Only one segment"),
        (IMAGE, MARKS, 2, "3 segments are marked"),
        (IMAGE, MARKS - 1, None, "0 for unmarked"),
        (IMAGE, MARKS / 2, None, "whole numbers"),
        (IMAGE, np.arange(5400).reshape(60, 90), None, "limit is 255"),
        (IMAGE, np.arange(5400).reshape(60, 90) % 97, None, "mixed all over"),
        (IMAGE.transpose(2, 0, 1), None, 2, "channels"),
        (np.where(MARKS, np.nan, GRAY), MARKS, None, "NaN"),
    ],
)
def test_bad_input_is_explained(image, marks, n_segments, message):
    with pytest.raises(ValueError, match=message):
        segment(image, marks, n_segments=n_segments)


def test_overlay_tints_outlines_and_spares_label_zero():
    mask = np.zeros((9, 9), int)
    mask[2:7, 2:7] = 1
    tinted = overlay(np.full((9, 9), 90, np.uint8), mask, [[0, 0, 0], [255, 0, 0]])
    assert tinted[4, [1, 2, 4]].tolist() == [[90, 90, 90], [255, 0, 0], [145, 60, 60]]

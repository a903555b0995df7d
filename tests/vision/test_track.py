import numpy as np
import pytest
from scenes import BALL, LEAF, SKY, disk, iou, render, rolling_ball
from scipy import ndimage

from semikernel.vision import track
from semikernel.vision.object_tracker import KalmanFilter
from semikernel.vision.segmentation import revise

SHAPE = (60, 110)


def two_balls(number):
    truth = 1 + disk(SHAPE, (16, 15 + 6 * number), 8)
    truth[disk(SHAPE, (44, 95 - 6 * number), 8)] = 3
    return truth


def test_a_ball_is_found_again_behind_an_obstacle():
    frames, balls, marks = rolling_ball(21)
    masks = [mask == 2 for mask in track(frames, marks)]
    hidden = [number for number, ball in enumerate(balls) if not ball.any()]
    assert len(hidden) >= 4
    assert not any(masks[number].any() for number in hidden)
    assert min(iou(m, ball) for m, ball in zip(masks, balls, strict=True) if ball.sum() > 60) > 0.8


def test_fixed_labels_lose_the_ball_at_the_obstacle():
    frames, balls, marks = rolling_ball(21)
    *_, last = track(frames, marks, kalman=False)
    assert iou(last == 2, balls[-1]) < 0.1


def test_two_objects_of_one_color_stay_apart():
    truths = [two_balls(number) for number in range(10)]
    frames = (render(truth, [SKY, BALL, BALL]) for truth in truths)
    *_, last = track(frames, truths[0])
    assert min(iou(last == label, truths[-1] == label) for label in (2, 3)) > 0.9


def test_later_marks_add_an_object_and_keep_the_others():
    truths = [two_balls(number) for number in range(5)]
    frames = [render(truth, [SKY, BALL, LEAF]) for truth in truths]
    marks = {0: np.where(truths[0] == 2, 2, 1), 2: 3 * disk(SHAPE, (44, 83), 2)}
    masks = list(track(frames, marks))
    assert 3 not in masks[1]
    assert min(iou(masks[n] == label, truths[n] == label) for n in (2, 4) for label in (2, 3)) > 0.9


def test_later_marks_remove_an_object():
    frames = [render(two_balls(number), [SKY, BALL, LEAF]) for number in range(4)]
    *_, last = track(frames, {0: two_balls(0), 1: disk(SHAPE, (44, 89), 2)})
    assert set(last.flat) == {1, 2}


def test_an_object_that_grows_or_leaves():
    for center, radius in [
        (lambda n: 55, lambda n: 9 * 1.06**n),
        (lambda n: 85 + 7 * n, lambda n: 8),
    ]:
        truths = [1 + disk(SHAPE, (30, center(n)), radius(n)) for n in range(9)]
        *_, last = track([render(truth, [SKY, BALL]) for truth in truths], truths[0])
        assert (last != truths[-1]).sum() <= 0.1 * (truths[-1] == 2).sum()


def test_frames_are_taken_one_at_a_time_and_results_repeat():
    frames, _, marks = rolling_ball(3)
    source = iter(frames)
    masks = track(source, marks)
    first_two = [next(masks), next(masks)]
    assert next(source) is frames[2]
    np.testing.assert_array_equal(first_two, list(track(frames[:2], marks)))


def test_bad_input_is_explained():
    frame, truth = render(two_balls(0), [SKY, BALL, LEAF]), two_balls(0)
    for frames, marks, options, message in [
        ([], truth, {}, "no frames"),
        ([frame], {1: truth}, {}, "number 0"),
        ([frame, frame[1:]], truth, {}, "Frame 1 has the shape"),
        ([frame], {0: truth, 9: truth[1:]}, {}, "marks have the shape"),
        ([frame], truth == 2, {}, "Only one segment"),
        ([frame], truth, {"background": 7}, "one of the marks"),
    ]:
        with pytest.raises(ValueError, match=message):
            list(track(frames, marks, **options))
    with pytest.raises(TypeError, match="read_frames"):
        track("clip.mp4", truth)
    with pytest.warns(UserWarning, match=r"marks for \[5\] were not used"):
        list(track([frame], {0: truth, 5: truth}))


def test_kalman_filter_equals_conditioning_the_joint_gaussian():
    speed, acceleration, error, measured = 3.0, 0.4, 0.7, np.array([2.1, 3.8, 6.4, 7.9])
    kalman = KalmanFilter(np.zeros(1), np.array([speed]), np.array([acceleration]))
    for value in measured:
        kalman.predict()
        kalman.correct(np.array([value]), np.array([error]))
    # Positions are linear in the first velocity and in each step's acceleration.
    times = np.arange(1, 5)[:, None]
    loadings = np.hstack([speed * times, acceleration * np.maximum(times - times.T + 0.5, 0)])
    prior = loadings @ loadings.T
    gain = np.linalg.solve(prior + error**2 * np.eye(4), prior[-1])
    assert kalman.position[0] == pytest.approx(gain @ measured)
    assert kalman.covariance[0, 0, 0] == pytest.approx(prior[-1, -1] - gain @ prior[-1])


def test_an_object_is_kept_when_it_moves_into_bright_light():
    pattern = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(36, 36)), 1.5)
    frames, truths = np.full((7, 60, 130), 20, np.uint8), np.ones((7, 60, 130), int)
    for number, (frame, truth) in enumerate(zip(frames, truths, strict=True)):
        box = np.s_[12:48, 10 + 5 * number : 46 + 5 * number]
        frame[box], truth[box] = 90 + 60 * pattern, 2
        frame[:, 56:][truth[:, 56:] == 2] += 110
    *_, last = track(frames, truths[0])
    assert iou(last == 2, truths[-1] == 2) > 0.8


def test_an_object_of_one_pixel():
    frames, marks = np.zeros((2, 30, 30)), np.ones((30, 30), int)
    frames[:, 10, 10], marks[10, 10] = 1, 2
    *_, last = track(frames, marks)
    assert (last == 2).sum() <= 9


def test_the_only_object_may_enter_after_the_first_frame():
    truths = [1 + disk(SHAPE, (30, 12 * number - 10), 8) for number in range(5)]
    frames = [render(truth, [SKY, BALL]) for truth in truths]
    masks = list(track(frames, {0: disk(SHAPE, (5, 50), 2), 2: 2 * disk(SHAPE, (30, 14), 2)}))
    assert 2 not in masks[0]
    assert iou(masks[4] == 2, truths[4] == 2) > 0.85


def test_a_correction_does_not_flood_what_looks_like_the_part_that_it_adds():
    """The tire of a car has the color of the road, and no edge parts the two."""
    colors = np.ones((200, 300), int)
    colors[120:], colors[80:120, 100:180] = 3, 2
    frame, tire = render(colors, [SKY, BALL, (50, 50, 50)]), disk(colors.shape, (125, 120), 6)
    first, corrected = track([frame, frame], {0: 1 + (colors == 2), 1: 2 * tire})
    assert (corrected[tire] == 2).all()
    assert not (corrected != first)[~disk(colors.shape, (125, 120), 18) & (colors == 3)].any()


def test_a_stroke_does_not_flood_a_busy_corner_that_has_some_blank_sky():
    """A wall and a shadow close the corner, but it is a view of many things."""
    frame = np.full((200, 300, 3), 100, np.uint8)
    things = np.random.default_rng(0).integers(170, 256, (18, 20, 1))
    frame[:90, 200:] = things.repeat(5, axis=0).repeat(5, axis=1)
    frame[:35, 200:] = 255
    revised = revise(frame, np.ones((200, 300), int), 2 * disk((200, 300), (65, 250), 3))
    assert (revised[~disk(revised.shape, (65, 250), 18)] == 1).all()

"""Generated images and videos whose true segments are known."""

import numpy as np

SKY, BALL, POST, LEAF = (120, 160, 210), (220, 70, 40), (70, 60, 50), (40, 170, 70)


def disk(shape, center, radius):
    rows, columns = np.indices(shape)
    return np.hypot(rows - center[0], columns - center[1]) <= radius


def render(truth, colors, seed=0, noise=8):
    """An 8-bit image with `colors[label - 1]` and noise."""
    pixels = np.random.default_rng(seed).normal(np.array(colors)[truth - 1], noise)
    return pixels.clip(0, 255).astype(np.uint8)


def still_life():
    """An image, its truth, and a dot of marks in each of its three segments."""
    truth = np.ones((60, 90), int)
    truth[disk(truth.shape, (28, 25), 16)] = 2
    truth[15:50, 55:80] = 3
    marks = np.zeros_like(truth)
    for center in (5, 45), (28, 25), (30, 68):
        marks[disk(truth.shape, center, 3)] = truth[center]
    return render(truth, [SKY, BALL, LEAF]), truth, marks


def rolling_ball(n_frames=26, speed=5, radius=9, post=(65, 100), shape=(60, 170)):
    """Frames of a ball that passes behind a post, its visible pixels, and first marks."""
    frames, balls = [], []
    for number in range(n_frames):
        truth = 1 + disk(shape, (22 + number / 2, 20 + speed * number), radius)
        truth[:, slice(*post)] = 3
        frames.append(render(truth, [SKY, BALL, POST], number))
        balls.append(truth == 2)
    marks = 2 * disk(shape, (22, 20), 3)
    marks[-8:-4, 5:-5] = 1
    return frames, balls, marks


def iou(found, truth):
    return (found & truth).sum() / (found | truth).sum()

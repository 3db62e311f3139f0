"""Stereo pairs and disparities whose geometry is known."""

import cv2
import numpy as np


def texture(shape, seed=0):
    noise = np.random.default_rng(seed).normal(size=shape).astype(np.float32)
    return 128 + 150 * cv2.GaussianBlur(noise, (0, 0), 1.0)


def layered_pair(shape, background, layers=(), seed=0, noise=1.0):
    """A wall at one disparity, behind rectangles given as (left, top, right, bottom, disparity)."""
    height, width = shape[:2]
    left, right = np.zeros((2, *shape), np.float32)
    margin = 300
    wall = (-margin, 0, width + margin, height, background)
    for index, (x0, y0, x1, y1, disparity) in enumerate([wall, *layers]):
        paint = texture((height, width + 2 * margin, *shape[2:]), seed + index)
        for image, shift in ((left, 0), (right, disparity)):
            move = np.float32([[1, 0, -margin - shift], [0, 1, 0]])
            seen = cv2.warpAffine(paint, move, (width, height), flags=cv2.INTER_LANCZOS4)
            part = np.s_[y0:y1, max(0, round(x0 - shift)) : max(0, round(x1 - shift))]
            image[part] = seen[part]
    rng = np.random.default_rng(seed)
    return [np.uint8((i + rng.normal(0, noise, shape)).clip(0, 255)) for i in (left, right)]


def ground_disparity(shape, camera, height, pitch=0.0, roll=0.0):
    """Flat ground under a camera that looks down by `pitch` degrees, and its upward normal."""
    down = np.array([np.tan(np.radians(roll)), 1, np.tan(np.radians(pitch))])
    down /= np.linalg.norm(down)
    y, x = np.indices(shape)
    slope = down[0] * (x - camera.cx) / camera.fx + down[1] * (y - camera.cy) / camera.fy + down[2]
    parallax = np.where(slope > 0, camera.fx * camera.baseline * slope / height, np.nan)
    return np.float32(parallax + camera.disparity_offset), -down

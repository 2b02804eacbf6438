"""Skeleton arrays: (T, body, joint, xyz) in metres, all zero where a body is absent."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Skeleton = NDArray[np.float32]

BODIES = 2

# CTR-GCN's marks of a ghost.
_MAX_GHOST_FRAMES = 11
_GHOST_WIDTH_TO_HEIGHT = 0.8
_GHOST_SHARE_OF_WIDE_FRAMES = 0.69754


def body_mask(skeleton: Skeleton) -> NDArray[np.bool_]:
    """(..., body): whether that body is there."""
    return skeleton.any(axis=(-2, -1))  # type: ignore[return-value]


def track_bodies(
    num_frames: int, frames: NDArray[np.int64], ids: NDArray[np.uint64], joints: NDArray[np.float32]
) -> Skeleton:
    """Takes one (joint, xyz) array for each sighting of a body, with its frame and tracking id.

    The track that moves most becomes body 0. Others join the first body that is free throughout.
    """
    sighted = np.flatnonzero(body_mask(joints))
    tracks = [sighted[ids[sighted] == each] for each in np.unique(ids[sighted])]
    if len(tracks) > 1:
        real = [track for track in tracks if not _is_ghost(joints[track])]
        tracks = real or [max(tracks, key=len)]
        tracks.sort(key=lambda track: -joints[track].reshape(-1, 3).var(axis=0).sum())
    skeleton = np.zeros((num_frames, BODIES, *joints.shape[1:]), np.float32)
    taken = np.zeros((num_frames, BODIES), bool)
    for track in tracks:
        span = taken[frames[track[0]] : frames[track[-1]] + 1]
        for body in np.flatnonzero(~span.any(axis=0))[:1]:
            skeleton[frames[track], body], span[:, body] = joints[track], True
    return skeleton


def _is_ghost(track: NDArray[np.float32]) -> bool:
    width, height = np.ptp(track[..., 0], axis=1), np.ptp(track[..., 1], axis=1)
    is_wide = np.mean(width > _GHOST_WIDTH_TO_HEIGHT * height) >= _GHOST_SHARE_OF_WIDE_FRAMES
    return len(track) <= _MAX_GHOST_FRAMES or bool(is_wide)


def mirrored(skeleton: Skeleton, left: Sequence[int], right: Sequence[int]) -> Skeleton:
    order = np.arange(skeleton.shape[2])
    order[[*left, *right]] = [*right, *left]
    return skeleton[:, :, order] * np.array([-1, 1, 1], np.float32)


def centred(skeleton: Skeleton, joint: int) -> Skeleton:
    """Moves the origin to this joint of the first pose."""
    present = body_mask(skeleton)[..., None, None]
    return (skeleton - _first_pose(skeleton)[joint]) * present


def aligned(skeleton: Skeleton, spine: Sequence[int], shoulders: Sequence[int]) -> Skeleton:
    """As pyskl: turns the first pose's spine onto z, then its shoulders, left to right, onto x."""
    for (start, end), axis in ((spine, (0, 0, 1)), (shoulders, (1, 0, 0))):
        pose = _first_pose(skeleton)
        skeleton = skeleton @ _rotation(pose[end] - pose[start], np.array(axis)).T
    return skeleton


def _first_pose(skeleton: Skeleton) -> NDArray[np.float32]:
    """Of body 0, in the first frame that has it."""
    return skeleton[np.argmax(body_mask(skeleton)[:, 0]), 0]


def _rotation(vector: NDArray[np.float32], axis: NDArray[np.int64]) -> NDArray[np.float32]:
    """The smallest one that turns `vector` onto a coordinate axis, by Rodrigues' formula."""
    normal = np.cross(vector, axis)
    angle = np.arctan2(np.linalg.norm(normal), vector @ axis)
    if not normal.any():  # already on the axis, or opposite: any perpendicular will do
        normal = np.roll(axis, -1)
    cross = np.cross(np.eye(3), normal / np.linalg.norm(normal))
    return (np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross).astype("f4")

"""Turn between the world's frame and the bases' frames, for a batch of wxyz quaternions."""

from __future__ import annotations

import numpy as np

# v -> q v q* is linear in the products of q's parts. This is Hamilton's table: [a, b, a b].
_PRODUCT = np.zeros((4, 4, 4))
_PRODUCT[0], _PRODUCT[:, 0] = np.eye(4), np.eye(4)
_PRODUCT[1:, 1:, 0] = -np.eye(3)
_PRODUCT[1:, 1:, 1:] = np.cross(np.eye(3)[:, None], np.eye(3))
_ROTATION = np.einsum("ajc,cbi,b->abij", _PRODUCT, _PRODUCT, [1, -1, -1, -1])[..., 1:, 1:]
_ROTATION = _ROTATION.reshape(16, 9)


def rotations(quaternion: np.ndarray) -> np.ndarray:
    """Return matrices whose columns are each base's axes. SciPy's cost more than the policy."""
    products = quaternion[:, :, None] * quaternion[:, None]
    return np.asarray(products.reshape(-1, 16).dot(_ROTATION).reshape(-1, 3, 3))


def to_base_frame(quaternion: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return np.asarray((vector[:, None] @ rotations(quaternion))[:, 0])


def gravity_in(quaternion: np.ndarray) -> np.ndarray:
    return -rotations(quaternion)[:, 2]

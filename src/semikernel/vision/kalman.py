"""The constant-velocity Kalman filter."""

import numpy as np

from semikernel.core.types import Array


class KalmanFilter:
    """Positions that move at a nearly constant velocity, each on its own axis.

    `speed` and `acceleration` are standard deviations, a step: of the unknown first velocity,
    and of its random changes. The first position is taken as exact.
    """

    def __init__(self, position: Array, speed: Array, acceleration: Array) -> None:
        self.state = np.stack([position, np.zeros(len(position))], axis=1)
        self.covariance = np.multiply.outer(speed**2, [[0.0, 0.0], [0.0, 1.0]])
        self._disturbance = np.multiply.outer(acceleration**2, [[0.25, 0.5], [0.5, 1.0]])

    @property
    def position(self) -> Array:
        return self.state[:, 0].copy()

    def predict(self) -> None:
        """Move on by one step."""
        step = np.array([[1.0, 1.0], [0.0, 1.0]])
        self.state = self.state @ step.T
        self.covariance = step @ self.covariance @ step.T + self._disturbance

    def correct(self, measured: Array, error: Array) -> None:
        """Take in a measured position, whose error has the standard deviation `error`."""
        shared = self.covariance[:, 0]
        gain = shared / (shared[:, 0] + error**2)[:, None]
        self.state += gain * (measured - self.position)[:, None]
        self.covariance -= gain[:, :, None] * shared[:, None, :]

"""Flow as colour: hue is the direction, with red at +x, and brightness the speed."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vidpipe.fields import Flow


def flow_colour(flow: Flow, full_speed: float) -> NDArray[np.uint8]:
    """(H, W, 3) RGB that is brightest at `full_speed` pixels a frame."""
    speed, degrees = cv2.cartToPolar(flow[..., 0], flow[..., 1], angleInDegrees=True)
    hsv = np.dstack([degrees, np.ones_like(speed), np.minimum(speed / full_speed, 1)])
    return np.rint(255 * cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)).astype(np.uint8)

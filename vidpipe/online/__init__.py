"""Recognition while a video plays, for any model that maps a window to features and logits."""

from vidpipe.online.boundaries import Dynamic, Static, TrueBoundaries
from vidpipe.online.calibration import calibrate_delta, calibrate_threshold
from vidpipe.online.recognizer import Recognizer
from vidpipe.online.recordings import Recording, record
from vidpipe.online.scoring import evaluate, evaluate_offline, seen_unseen
from vidpipe.online.sliding import frames, windows
from vidpipe.online.timelines import Action, Video, videos

__all__ = [
    "Action",
    "Dynamic",
    "Recognizer",
    "Recording",
    "Static",
    "TrueBoundaries",
    "Video",
    "calibrate_delta",
    "calibrate_threshold",
    "evaluate",
    "evaluate_offline",
    "frames",
    "record",
    "seen_unseen",
    "videos",
    "windows",
]

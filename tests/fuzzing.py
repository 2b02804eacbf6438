"""Feeds the parsers mangled input: python -m tests.fuzzing TARGET ROUNDS [SEED]

It runs under a cap on memory and on the time of each input, with Numba checking array bounds.
Anything but vidpipe's own errors ends it, and leaves the input in `crash-TARGET`.
"""

import contextlib
import faulthandler
import io
import json
import os
import pickle
import random
import resource
import struct
import sys
import tempfile
from pathlib import Path

SCRATCH = tempfile.TemporaryDirectory()
os.environ |= {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": SCRATCH.name}

import numpy as np  # noqa: E402
import psutil  # noqa: E402
import zstandard  # noqa: E402

import vidpipe  # noqa: E402
from vidpipe.fields import Field  # noqa: E402
from vidpipe.media.kinect import parse_skeleton  # noqa: E402
from vidpipe.motion.skeletons import track_bodies  # noqa: E402
from vidpipe.store.flow_codec import decode_flow, encode_field  # noqa: E402

SPARE_BYTES, SECONDS = 1 << 30, 20
TOKENS = [
    *(b"\n", b"\r", b",", b";", b"\t", b" ", b'"', b"'", b"\0", b"\xff", b"-", b".", b":", b"/"),
    *(b"0", b"-1", b"1e999", b"nan", b"inf", b"9" * 5000, b"99999999", b"null", b"true", b"[]"),
    *(b"{}", b"[" * 5000, b'"\\ud800"', "²٣ß".encode(), b"..", b"\xff\xff\xff\x7f", b"1.5"),
]
EPIC = "uid,video_id,start_timestamp,stop_timestamp,verb_class,noun_class\n" + (
    "1,P08_01,00:00:01.00,00:00:02.50,1,2\n2,P08_01,00:00:02.00,00:00:03.00,3,4\n"
)
DIVE = {"vid_name": "a_00001", "label": 3, "start_frame": 0, "end_frame": 9}
LISTS = [
    ("ucf101", "trainlist01.txt", "Swing/v_Swing_g08_c01.avi 89\nSwing/v_Swing_g09_c01.avi 89\n"),
    (
        "hmdb51",
        "run_test_split1.txt",
        "a_run_f_cm_np1_le_med_0.avi 1\nb_run_f_cm_np1_le_med_1.avi 2",
    ),
    (
        "kinetics",
        "val.csv",
        "label,youtube_id,time_start,time_end,split\nyoga,abcdefghijk,0,10,val",
    ),
    ("ssv2", "validation.json", json.dumps([{"id": "7", "template": "Holding [something]"}])),
    ("diving48", "Diving48_V2_test.json", json.dumps([DIVE])),
    ("epic55", "EPIC_train_action_labels.csv", EPIC),
    ("epic-domains", "D1_test.csv", EPIC),
    ("csv", "train.csv", "path,label,split,group,start,end\na.mp4,x;y,train,g,0,1\nb.mp4,y,val,,,"),
    ("csv", "train.txt", "a.mp4 0\nb.mp4 1 2\n"),
]


def mangled(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        start, other = rng.randint(0, len(data)), rng.randint(0, len(data))
        new = rng.choice([rng.choice(TOKENS), rng.randbytes(1), data[other : other + 30], b""])
        data[start : start + rng.choice([0, 1, len(new), 4, 12])] = new
    return bytes(data)


def flow(rng):
    """Mangles inside the compression too, or little would reach the compiled decoder."""
    rows, columns, cell = rng.randint(1, 20), rng.randint(1, 20), rng.randint(1, 2)
    grid = np.random.default_rng(rng.getrandbits(32)).normal(0, 30, (rows, columns, 2))
    packet = encode_field(Field(grid.astype(np.float32), columns * cell, rows * cell, cell))
    header, codes = packet[:10], bytearray(zstandard.decompress(packet[10:]))
    for _ in range(rng.randrange(9)):
        codes[rng.randrange(len(codes))] = rng.choice([127, 126, 129, 255, 128, rng.randrange(256)])
    if rng.random() < 0.5:
        sides = rng.choice([(rows, columns), (rows * columns, 1), (0, 0), (65535, 1024)])
        header = struct.pack("<HHB", *sides, rng.randrange(4)) + rng.randbytes(5)
    packet = header + zstandard.compress(mangled(codes, rng) if rng.random() < 0.2 else codes)
    member = b"VPF1" + struct.pack("<I", len(packet)) + packet
    return mangled(member, rng) if rng.random() < 0.2 else member, decode_flow


def skeleton(rng):
    body = (
        "72057594037931101 0 1 1 1 1 0 0.1 0.2 2\n25\n"
        + "0.21 -0.17 3.7e0 1 2 3 4 5 6 7 8 2\n" * 25
    )
    text = f"3\n1\n{body}0\n2\n{body}{body.replace('101', '102')}"
    return mangled(text.encode(), rng), lambda data: track_bodies(*parse_skeleton(data))


def annotations(rng):
    dataset, name, text = rng.choice(LISTS)
    data = text.encode()
    if rng.random() < 0.1:
        pickled = Path(os.environ.get("VIDPIPE_TEST_DATA", "")) / "epic_mmsada/D1_test.pkl"
        data = pickled.read_bytes() if pickled.exists() else pickle.dumps({"a": [1, io.BytesIO]})
        dataset, name = "epic-domains", "D1_test.pkl"

    def parse(data):
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / name).write_bytes(data)
            for video in ("a.mp4", "b.mp4"):
                (Path(folder) / video).touch()
            vidpipe.ingest(dataset, folder, f"{folder}/store", dry_run=True, workers=0)

    return mangled(data, rng), parse


def main(target, rounds, seed="0"):
    rng, accepted = random.Random(int(seed)), 0
    for number in range(int(rounds)):
        data, parse = {"flow": flow, "skeleton": skeleton, "annotations": annotations}[target](rng)
        faulthandler.dump_traceback_later(SECONDS * (10 if number < 50 else 1), exit=True)
        if number == 50:  # the libraries have been loaded
            cap = psutil.Process().memory_info().vms + SPARE_BYTES
            resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        try:
            with contextlib.suppress(vidpipe.VidpipeError):
                parse(data)
                accepted += 1
        except Exception:
            Path(f"crash-{target}").write_bytes(data)
            raise
    print(accepted)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Opens a large store, and watches a loader's worker."""

import itertools
import sys
import time

import psutil

import vidpipe


def main(path: str) -> None:
    start = time.perf_counter()
    store = vidpipe.open(path)
    opened = time.perf_counter()
    options = {"sampler": vidpipe.Dense(1), "crop": vidpipe.CenterCrop(32)}
    dataset = vidpipe.ClipDataset(store, "train", train=True, **options)
    later = time.perf_counter() - opened
    print(f"{opened - start:.1f} s, imports included; a ClipDataset {later:.1f} s more")
    batches, private = iter(vidpipe.Loader(dataset, 100, num_workers=1)), []
    for count in (10, 90, 100, 100):
        sum(1 for _ in itertools.islice(batches, count))
        (worker,) = psutil.Process().children()
        private.append(f"{worker.memory_full_info().uss / 1e6:.0f}")
    print(f"{', '.join(private)} MB after 1, 10, 20 and 30 thousand samples")


if __name__ == "__main__":
    main(sys.argv[1])

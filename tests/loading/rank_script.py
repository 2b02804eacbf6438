"""One rank of a gloo group. A step that another rank does not take would hang it."""

import json
import sys

import torch
import torch.distributed as distributed

import vidpipe


def main(store, address, ranks, workers, start, rank):
    distributed.init_process_group("gloo", address, world_size=int(ranks), rank=int(rank))
    options = {
        "num_workers": int(workers),
        "multiprocessing_context": start if int(workers) else None,
    }
    crop, sampler = vidpipe.CenterCrop(60, 60), vidpipe.Dense(1, views=3)
    training = vidpipe.ClipDataset(store, train=True, sampler=sampler, crop=crop)
    training[0]
    loader, trained = vidpipe.Loader(training, 4, **options), 0
    for batch in (batch for _epoch in range(2) for batch in loader):
        distributed.all_reduce(count := torch.tensor(len(batch["id"])))
        trained += int(count)
    test = vidpipe.ClipDataset(store, train=False, sampler=sampler)
    evaluator = vidpipe.Evaluator(test)
    for batch in vidpipe.Loader(test, 2, **options):
        distributed.barrier()
        codes = (batch["rgb"][:, 0, 0, 0, 4::8] > 128).long() @ (1 << torch.arange(16))
        evaluator.add(batch, 5.0 * torch.nn.functional.one_hot(codes // 10 % 3, 3))
    result = evaluator.result()
    print(
        json.dumps({key: result[key] for key in ("top1", "scored", "views")} | {"trained": trained})
    )
    distributed.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])

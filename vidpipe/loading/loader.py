"""Batches of torch tensors, the same for any number of workers, and resumable."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from vidpipe.errors import UsageError, require
from vidpipe.loading import schedule
from vidpipe.loading.dataset import ClipDataset, Key, Sample
from vidpipe.loading.samplers import require_counts

try:
    import torch
    from torch.utils.data import DataLoader, default_collate
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("this needs PyTorch: pip install torch") from error

Batch = dict[str, Any]


class Loader:
    """Each iteration is the next epoch. `batch_size` is for one rank, and is never exceeded.

    Further `options`, such as `pin_memory`, go to torch's DataLoader.
    """

    def __init__(
        self,
        dataset: ClipDataset,
        batch_size: int = 1,
        *,
        num_workers: int = 0,
        shuffle: bool | None = None,
        balanced: bool = False,
        drop_last: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        **options: Any,
    ) -> None:
        require(
            isinstance(dataset, ClipDataset), "Loader takes a ClipDataset; DataLoader takes any"
        )
        is_distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
        require((rank is None) == (world_size is None), "give both rank and world_size, or neither")
        self._follows_process_group = rank is None
        if rank is None or world_size is None:
            rank = torch.distributed.get_rank() if is_distributed else 0
            world_size = torch.distributed.get_world_size() if is_distributed else 1
        require_counts(batch_size=batch_size, world_size=world_size)
        require(0 <= rank < world_size, f"rank is {rank}, of {world_size}")
        require(dataset.train or not (balanced or drop_last), "evaluation must see every clip once")
        require(not (balanced and dataset.label_set.multi_label), "balance needs single labels")
        self.dataset, self.rank, self.balanced = dataset, rank, balanced
        self.shuffle = dataset.train if shuffle is None else shuffle
        self._dealing = schedule.Dealing(
            len(dataset), dataset.views, batch_size, world_size, dataset.train, drop_last
        )
        require(len(self) > 0, f"{len(dataset)} samples do not fill one step of every rank")
        self.epoch, self._position, self._step, self._is_running = 0, 0, 0, False
        self._tasks = _Tasks()
        options.setdefault("persistent_workers", num_workers > 0)
        options.setdefault("worker_init_fn", _spare_inherited_objects)
        self._torch_loader: DataLoader[Any] = DataLoader(
            _Collator(dataset),  # type: ignore[arg-type]
            batch_size=None,
            sampler=self._tasks,
            num_workers=num_workers,
            generator=torch.Generator(),  # else it would draw from the user's, and spoil a resume
            **options,
        )

    def __len__(self) -> int:
        """The steps of a whole epoch."""
        return sum(each.steps for each in self._dealing.rounds(0))

    def __iter__(self) -> Iterator[Batch]:
        self._check_process_group()
        if self._is_running:  # the last epoch was left early
            self.set_epoch(self.epoch + 1)
        rounds, skip = self._dealing.rounds(self._position), self._step
        self._tasks.items, self._is_running = self._plan(rounds, skip), True
        for round_, batches in zip(rounds, self._torch_loader, strict=False):
            for step, batch in enumerate(batches, round_.steps - len(batches) + 1):
                if step < round_.steps:
                    self._position, self._step = round_.start, step
                elif round_ is rounds[-1]:
                    self.set_epoch(self.epoch + 1)
                else:
                    self._position, self._step = round_.stop, 0
                yield batch
        if not rounds:
            self.set_epoch(self.epoch + 1)

    def set_epoch(self, epoch: int) -> None:
        """Never needed, and harmless in a loop that has just been resumed within that epoch."""
        if epoch != self.epoch or self._is_running:
            self.epoch, self._position, self._step = epoch, 0, 0
        self._is_running = False

    def state_dict(self) -> dict[str, Any]:
        """Counts the batches that were handed out. It is the same on every rank."""
        layout = [self._dealing.world_size, self._dealing.batch_size]
        progress = {"epoch": self.epoch, "position": self._position, "step": self._step}
        return {**progress, "layout": layout, "order": self._order_settings()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        own = self.state_dict()
        for name, value in own["order"].items():
            saved = state["order"][name]
            require(saved == value, f"the state was saved with {name} {saved}, not {value}")
        require(
            not state["step"] or list(state["layout"]) == own["layout"],
            "the state was saved within a clip's views, so it needs the same ranks and batch size",
        )
        self.epoch, self._position, self._step = state["epoch"], state["position"], state["step"]
        self._is_running = False

    def _order_settings(self) -> dict[str, Any]:
        dataset = self.dataset
        settings = {"seed": dataset.seed, "shuffle": self.shuffle, "balanced": self.balanced}
        return {**settings, "views": dataset.views, "clips": dataset.digest}

    def _check_process_group(self) -> None:
        if self._follows_process_group and torch.distributed.is_available():
            size = torch.distributed.get_world_size() if torch.distributed.is_initialized() else 1
            require(size == self._dealing.world_size, "make the Loader after init_process_group")

    def _plan(self, rounds: Sequence[schedule.Round], skip: int) -> Iterator[list[list[Key]]]:
        """For each round, this rank's batches."""
        dataset, epoch = self.dataset, self.epoch
        count, views = len(dataset.clips), dataset.views
        if self.balanced:
            order = schedule.balanced(dataset.clips["label"].to_numpy(), dataset.seed, epoch)
        else:
            order = (
                schedule.shuffled(count, dataset.seed, epoch) if self.shuffle else np.arange(count)
            )
        uses = schedule.earlier_uses(order) if self.balanced else np.zeros(count, np.int64)

        def key(position: int) -> Key:
            slot, view = divmod(position, views)
            draw = (epoch, int(uses[slot])) if uses[slot] else (epoch,)
            return Key(int(order[slot]) * views + view, draw if dataset.train else ())

        return (
            [list(map(key, x)) for x in self._dealing.batches(each, self.rank)[skip * (n == 0) :]]
            for n, each in enumerate(rounds)
        )


def _spare_inherited_objects(_worker: int) -> None:
    gc.freeze()  # a collection would write to them, and so copy the parent's memory


class _Tasks:
    """The DataLoader's sampler. It stays in the main process, so workers hold no state."""

    items: Iterator[list[list[Key]]] = iter(())

    def __iter__(self) -> Iterator[list[list[Key]]]:
        return self.items


class _Collator:
    def __init__(self, dataset: ClipDataset) -> None:
        self._dataset = dataset

    def __getitem__(self, batches: list[list[Key]]) -> list[Batch]:
        samples = iter(self._dataset.samples([key for keys in batches for key in keys]))
        return [self._collate([next(samples) for _ in keys]) for keys in batches]

    def _collate(self, samples: list[Sample]) -> Batch:
        if not samples:
            return _emptied(self._collate([self._dataset.sample(0)]))
        for name in self._dataset.outputs:
            if len(shapes := {sample[name].shape for sample in samples}) > 1:
                raise UsageError(
                    f"{name} has the shapes {sorted(shapes)} in one batch. "
                    "Give a crop and a sampler of fixed length, or use batch_size=1."
                )
        batch = default_collate(samples)
        for name, output in self._dataset.outputs.items():
            is_skeleton = output.stream.kind == "skeleton"
            batch[name] = batch[name].permute(0, 4, 1, *((3, 2) if is_skeleton else (2, 3)))
        return batch


def _emptied(value: Any) -> Any:
    return {k: _emptied(v) for k, v in value.items()} if isinstance(value, dict) else value[:0]


def normalize(
    batch: Batch,
    device: "torch.device | str | None" = None,
    *,
    mean: Sequence[float] = (0.485, 0.456, 0.406),
    std: Sequence[float] = (0.229, 0.224, 0.225),
    dtype: torch.dtype = torch.float32,
) -> Batch:
    """Moves a batch, then turns its uint8 pictures into (value / 255 - mean) / std.

    Flow stays in pixels and skeletons in metres. All of them become contiguous.
    """

    def convert(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: convert(each) for name, each in value.items()}
        if not isinstance(value, torch.Tensor):
            return value
        value = value.to(device, non_blocking=True)
        if value.ndim != 5:
            return value
        if value.dtype != torch.uint8:
            return value.to(dtype).contiguous()
        require(value.shape[1] == 3, "normalize takes batches of a Loader, (N, C, T, H, W)")
        centre, spread = (
            torch.tensor(x, device=value.device).view(-1, 1, 1, 1) for x in (mean, std)
        )
        return value.contiguous().float().sub_(255 * centre).div_(255 * spread).to(dtype)

    return convert(batch)

"""Spread work over this machine's cores or a Ray cluster. Results come in order."""

from __future__ import annotations

import socket
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from surprise_monitor.errors import InputError

T = TypeVar("T")
CONNECT_SECONDS = 5.0  # ample for a cluster that is there
RETRIES = 3  # a task that kills its worker every time must not run for ever


def _on_one_thread(work: Callable[[Any], T], item: Any) -> T:
    """How a sum is shared among threads changes its last digits."""
    with threadpool_limits(1):
        return work(item)


@dataclass(frozen=True)
class Workers:
    """`jobs` is the most at once: by default, one per core. `cluster` is Ray's address."""

    jobs: int | None = None
    cluster: str | None = None

    def map(self, work: Callable[[Any], T], items: Sequence[Any], title: str) -> Iterator[T]:
        results = self._on_cluster(work, items) if self.cluster else self._here(work, items)
        with tqdm(total=len(items), desc=title, disable=None if len(items) > 1 else True) as bar:
            for result in results:
                bar.update()
                yield result

    def _here(self, work: Callable[[Any], T], items: Sequence[Any]) -> Iterator[T]:
        if self.jobs == 1 or len(items) == 1:
            yield from (_on_one_thread(work, item) for item in items)
            return
        from joblib import Parallel, delayed

        pool = Parallel(self.jobs or -1, return_as="generator")
        yield from pool(delayed(_on_one_thread)(work, item) for item in items)

    def _on_cluster(self, work: Callable[[Any], T], items: Sequence[Any]) -> Iterator[T]:
        """Ray runs a task again if its worker dies, which its joblib back end does not."""
        ray = self._connected()
        task = ray.remote(max_retries=RETRIES)(_on_one_thread)
        ahead = self.jobs or 2 * max(int(ray.cluster_resources().get("CPU", 1)), 1)
        running = [task.remote(work, item) for item in items[:ahead]]
        for index in range(len(items)):
            try:
                result = ray.get(running.pop(0))
            except ray.exceptions.RayTaskError as error:
                raise error.cause from None
            except ray.exceptions.RayError as error:
                raise InputError(f"the cluster lost a task {RETRIES} times: {error}") from None
            running += [task.remote(work, item) for item in items[ahead + index :][:1]]
            yield result

    def _connected(self) -> Any:
        import ray

        if not ray.is_initialized():
            host, _, port = (self.cluster or "").rpartition("/")[2].rpartition(":")
            try:
                if port.isdigit():  # Ray itself would try for minutes
                    socket.create_connection((host, int(port)), CONNECT_SECONDS).close()
                ray.init(self.cluster, logging_level="error", log_to_driver=False)
            except (OSError, ValueError, OverflowError) as error:
                raise InputError(f"no Ray cluster answers at {self.cluster}: {error}") from None
        return ray

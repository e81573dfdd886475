"""Doing on other threads the work that a run is likely to ask for next.

A guess only ever saves time: a result is used if it is for the very job that is then asked for.
The run's own thread takes jobs too, instead of waiting. A thread that sleeps is often woken on a
core that is busy, which loses much of the gain.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Generic, TypeVar

Job = TypeVar("Job")
Done = TypeVar("Done")

JOBS_PER_THREAD = 6


class Lookahead(Generic[Job, Done]):
    """`work` must be safe on any thread, and change nothing. Jobs are compared with `==`."""

    def __init__(self, work: Callable[[Job], Done], threads: int) -> None:
        self.work, self.most = work, JOBS_PER_THREAD * (threads - 1)
        self.warm = False  # the first job may compile kernels, where Ctrl-C must reach it
        self.pool = ThreadPoolExecutor(max(threads - 1, 1))
        self.begun: list[tuple[Job, Future[Done]]] = []

    def result(self, job: Job, following: Iterable[Job]) -> Done:
        """Do a job, and begin those that are expected to follow it."""
        if not self.warm:
            self.warm = True
            return self.work(job)
        if self.begun and self.begun[0][0] != job:
            while self.begun:
                self.begun.pop()[1].cancel()
        if not self.begun:
            self._begin(islice(following, self.most))
            return self.work(job)
        _, wanted = self.begun.pop(0)
        self._begin(islice(following, len(self.begun), self.most))
        if wanted.cancel():
            return self.work(job)
        for place, (later, future) in enumerate(self.begun):
            if not wanted.done() and future.cancel():
                done = Future[Done]()
                done.set_result(self.work(later))
                self.begun[place] = later, done
        return wanted.result()

    def _begin(self, jobs: Iterable[Job]) -> None:
        self.begun += [(job, self.pool.submit(self.work, job)) for job in jobs]

    def close(self) -> None:
        """Drop the guesses, and end the threads."""
        self.pool.shutdown(cancel_futures=True)

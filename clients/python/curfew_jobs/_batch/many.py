"""Runs cases side by side, here or on an executor."""

from __future__ import annotations

import contextlib
import itertools
import os
import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

from .._arguments import combine, read_flags
from .._calls import Call
from .._command_line import with_default_profile
from .._generated import Options, Result
from .._plan import read_plan
from .capacity import fitting_jobs
from .case import ATTEMPTS, Case, Done, failed, run_case
from .ids import Ids

if TYPE_CHECKING:
    from typing_extensions import Unpack

# An executor does not say how many workers it has.
EXECUTORS_JOBS = 256


def run_many(
    cases: Iterable[Case],
    *,
    jobs: int | None = None,
    pin: bool = False,
    executor: Executor | None = None,
    **options: Unpack[Options],
) -> Generator[Done, None, None]:
    """Runs each case in a new folder, by default under `untrusted`, and yields it as it ends.

    `jobs` cases run at once, each on a core of its own if `pin` is set. With an `executor`,
    that many are handed to it at once. Closing the iterator ends those that still run here.
    It raises ValueError for wrong options at once, and for a repeated id once the cases
    before it have been yielded.
    """
    shared = combine(with_default_profile({**options}, "untrusted"), {"fresh": True})
    if jobs is not None and jobs < 1:
        raise ValueError(f"jobs is {jobs}, which is not above zero")
    if executor is not None:
        if pin:
            raise TypeError(
                "pin does not go with an executor, which places its own work"
            )
        read_flags(shared, check=False)
        return results(
            unique(cases),
            lambda case: executor.submit(run_case, case, shared),
            jobs or EXECUTORS_JOBS,
        )
    read_plan(shared)
    return Pool(shared, jobs or fitting_jobs(shared), pin).run(unique(cases))


def unique(cases: Iterable[Case]) -> Iterator[Case]:
    with contextlib.closing(Ids()) as ids:
        for case in cases:
            if not ids.add(case.id):
                raise ValueError(f"the id {case.id!r} is that of an earlier case too")
            yield case


def results(
    cases: Iterator[Case], submit: Callable[[Case], Future[Done]], window: int
) -> Generator[Done, None, None]:
    """Keeps up to `window` cases submitted. One whose worker was lost is submitted again."""
    pending: dict[Future[Done], tuple[Case, int]] = {}
    ended: queue.SimpleQueue[Future[Done]] = queue.SimpleQueue()
    bad_input: Exception | None = None

    def add(case: Case, attempt: int) -> None:
        future = submit(case)
        pending[future] = case, attempt
        future.add_done_callback(ended.put)

    try:
        while True:
            try:
                # The source may be slow, and a result that is there must not wait for it.
                while not bad_input and len(pending) < window and ended.empty():
                    add(next(cases), 1)
            except StopIteration:
                pass
            except Exception as error:  # noqa: BLE001
                bad_input = error
            if not pending:
                break
            future = ended.get()
            case, attempt = pending.pop(future)
            try:
                done = future.result()
            except (BrokenExecutor, TypeError):
                raise
            except Exception as error:  # noqa: BLE001
                if attempt < ATTEMPTS:
                    add(case, attempt + 1)
                    continue
                done = failed(case, f"the case's worker failed: {error!r}")
            yield done
    finally:
        for future in pending:
            future.cancel()
    if bad_input:
        raise bad_input


class Pool:
    """Threads that each wait for one supervisor."""

    def __init__(self, options: Mapping[str, object], jobs: int, pin: bool) -> None:
        cores = sorted(os.sched_getaffinity(0))
        if pin and jobs > len(cores):
            raise ValueError(f"{jobs} jobs can't be pinned to {len(cores)} cores")
        self._options, self._jobs = options, jobs
        self._cores = iter(cores) if pin else itertools.repeat(None)
        self._thread = threading.local()
        self._calls: set[Call] = set()
        self._is_closed = False

    def run(self, cases: Iterator[Case]) -> Generator[Done, None, None]:
        threads = ThreadPoolExecutor(self._jobs, "curfew-jobs", self._take_core)
        try:
            # Some cases wait, so that no thread does while the caller handles a result.
            yield from results(
                cases, lambda case: threads.submit(self._run, case), 2 * self._jobs
            )
        finally:
            self._is_closed = True
            for call in self._calls.copy():
                call.cancel()
            threads.shutdown(cancel_futures=True)

    def _take_core(self) -> None:
        self._thread.options = combine(self._options, {"cpus": next(self._cores)})

    def _run(self, case: Case) -> Done:
        return run_case(case, self._thread.options, self._finish)

    def _finish(self, call: Call) -> Result:
        self._calls.add(call)
        try:
            if self._is_closed:
                call.cancel()
            return call.finish()
        finally:
            self._calls.discard(call)

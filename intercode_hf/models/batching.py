"""One worker thread that serves the requests of many."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

from intercode_hf.errors import ModelError

Job = TypeVar("Job")


class Batcher(Generic[Job]):
    """`advance` works on all the jobs in hand and returns those it finished. More join between calls."""

    def __init__(self, advance: Callable[[list[Job]], list[Job]]) -> None:
        self._advance = advance
        self._lock = threading.Lock()
        self._jobs: dict[Job, Future[None]] = {}
        self._working = False
        self._closed = False
        self.has_newcomers = False

    def run(self, job: Job) -> None:
        done: Future[None] = Future()
        with self._lock:
            self._jobs[job] = done
            self.has_newcomers = True
            if not self._working:
                self._working = True
                # Not a daemon: a thread killed inside PyTorch aborts the process.
                threading.Thread(target=self._work, name="intercode-model", daemon=False).start()
        done.result()

    def close(self) -> None:
        self._closed = True

    def raise_if_closed(self) -> None:
        if self._closed or not threading.main_thread().is_alive():
            raise ModelError("The model was closed.")

    def _work(self) -> None:
        while jobs := self._in_hand():
            try:
                self.raise_if_closed()
                finished = self._advance(jobs)
            except Exception as error:
                for job in jobs:
                    self._release(job).set_exception(error)
            else:
                for job in finished:
                    self._release(job).set_result(None)

    def _in_hand(self) -> list[Job]:
        with self._lock:
            self.has_newcomers = False
            self._working = bool(self._jobs)
            return list(self._jobs)

    def _release(self, job: Job) -> Future[None]:
        with self._lock:
            return self._jobs.pop(job)

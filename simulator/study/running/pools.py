"""Where tasks run: on this process's threads, in local processes, or on a Dask cluster."""

import multiprocessing
import os
import pickle
import signal
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self

from feedback_plugins.errors import InputError
from feedback_plugins.plugin_files import adopt_plugin
from feedback_plugins.storage.cache import cache_folder
from feedback_plugins.storage.files import atomic_path
from simulator.progress import say
from simulator.study.storing.hashing import SOURCE, file_digest, source_digest, versions
from simulator.study.storing.plugin_code import REGISTRIES, PluginCode, code_digest
from simulator.study.tasks.specs import CodecSpec, Files
from simulator.threads import thread_count, threaded_map


class Task(Protocol):
    @property
    def specs(self) -> list[CodecSpec]: ...

    @property
    def plugins(self) -> tuple[PluginCode, ...]: ...

    @property
    def files(self) -> list[Path]: ...

    def portable(self) -> Self: ...

    def run(self, files: Files) -> Any: ...


class _PackedTask:
    """A task for another process. It may hold objects of a plugin's classes, so it is unpickled after they load."""

    def __init__(self, task: Task) -> None:
        self.code = {*task.plugins, *(spec.code for spec in task.specs)}
        self.files = {plugin.file for plugin in self.code if plugin.file}
        self.pickled = pickle.dumps(task)

    def run(self, files: Files) -> Any:
        for file in self.files:
            adopt_plugin(file)
        return pickle.loads(self.pickled).run(files)


class Pool:
    """This process."""

    local = True

    def run[TaskT: Task](self, tasks: Iterable[TaskT]) -> Iterator[tuple[TaskT, Any]]:
        """Each task with its result, in any order. Tasks are taken only as there is room for them."""
        return threaded_map(lambda task: (task, task.run({})), tasks)


class _Workers(Pool):
    local = False

    def __init__(
        self, submit: Callable[[Task], Any], wait_for_one: Callable[[list[Any]], Any], room: Callable[[], int]
    ) -> None:
        self.submit, self.wait_for_one, self.room = submit, wait_for_one, room

    def run[TaskT: Task](self, tasks: Iterable[TaskT]) -> Iterator[tuple[TaskT, Any]]:
        running: dict[Any, TaskT] = {}

        def finished(leave: int) -> Iterator[tuple[TaskT, Any]]:
            while len(running) > leave:
                for future in self.wait_for_one(list(running)).done:
                    yield running.pop(future), future.result()

        for task in tasks:
            running[self.submit(task)] = task
            yield from finished(2 * self.room())
        yield from finished(0)


@contextmanager
def open_pool(workers: int | None = None, scheduler: str | None = None) -> Iterator[Pool]:
    if workers is not None and (scheduler or workers < 1):
        raise InputError("give either --workers, with 1 or more, or --scheduler")
    if scheduler:
        with _cluster(scheduler) as pool:
            yield pool
    elif workers and workers > 1:
        with _processes(workers) as pool:
            yield pool
    else:
        yield Pool()


@contextmanager
def _processes(workers: int) -> Iterator[Pool]:
    others = set(multiprocessing.active_children())
    threads = max(thread_count() // workers, 1)
    executor = futures.ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, (threads,))
    try:
        yield _Workers(
            lambda task: executor.submit(_PackedTask(task).run, {}),
            lambda running: futures.wait(running, return_when=futures.FIRST_COMPLETED),
            lambda: workers,
        )
    except futures.BrokenExecutor:
        raise ChildProcessError("a worker process died, perhaps for want of memory") from None
    finally:
        for process in set(multiprocessing.active_children()) - others:
            process.kill()
        executor.shutdown(cancel_futures=True)


def _start_worker(threads: int) -> None:
    os.environ["CSILINK_THREADS"] = str(threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C

    def follow_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[Pool]:
    try:
        import distributed
    except ModuleNotFoundError:
        raise InputError('--scheduler needs Dask: in the csilink folder, run pip install ".[cluster]"') from None
    try:
        client = distributed.Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
    sent: dict[str, Any] = {}
    ours = _installation()

    def submit(task: Task) -> Any:
        # A file goes as a task and not by `scatter`, so that the scheduler still has it when a worker dies.
        for path in task.files:
            if (name := file_digest(path)) not in sent:
                sent[name] = client.submit(bytes, path.read_bytes(), key=f"file-{name}")
        names = {path: file_digest(path) + path.suffix for path in task.files}
        parcel = _Parcel(_PackedTask(task.portable()), names, ours)
        return client.submit(parcel, *(sent[file_digest(path)] for path in names), pure=False)

    def wait_for_one(running: list[Any]) -> Any:
        told = False
        while True:
            if not (told or client.nthreads()):
                say(f"The scheduler at {address} has no worker. Waiting for one: dask worker {address}")
                told = True
            with suppress(TimeoutError):
                return distributed.wait(running, timeout=2, return_when="FIRST_COMPLETED")

    try:
        with client, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            for worker, theirs in client.run(_ask_installation(), on_error="return").items():
                _check_worker(worker, theirs if isinstance(theirs, dict) else dict.fromkeys(ours, "none"), ours)
            yield _Workers(submit, wait_for_one, lambda: max(sum(client.nthreads().values()), 4))
    except (distributed.KilledWorker, futures.CancelledError) as error:
        raise ChildProcessError(f"the cluster lost a task: {error}") from None


def _installation() -> dict[str, str]:
    """A worker outlives edits, so it may run the source that it started with, or load more of what is there now."""
    return versions(numeric_only=True) | {"csilink source": SOURCE, "csilink source on disk": source_digest()}


def _ask_installation() -> Callable[[], dict[str, str]]:
    """A local function travels whole, so that even a worker with another release can answer or say why not."""

    def ask() -> dict[str, str]:
        from simulator.study.running import pools

        return pools._installation()

    return ask


def _check_worker(worker: str, theirs: dict[str, str], ours: dict[str, str]) -> None:
    for name, value in theirs.items():
        if ours.get(name, value) != value:
            raise InputError(
                f"the worker {worker} has {name} {value}, but this machine has {ours[name]}. "
                "Install the same there, and start the worker again"
            )


@dataclass
class _Parcel:
    """A task for another machine, called there with the contents of its files. That worker may have joined late."""

    task: _PackedTask
    names: dict[Path, str]
    versions: dict[str, str]

    def __call__(self, *contents: bytes) -> Any:
        from distributed import get_worker

        _check_worker(get_worker().address, _installation(), self.versions)
        for code in self.task.code:
            if code.file is None:  # a plugin file travels, and all else must be installed here
                what, here = f"the {code.kind} {code.name} as", code_digest(REGISTRIES[code.kind], code.name)
                _check_worker(get_worker().address, {what: here}, {what: code.digest})
        files = {path: cache_folder() / "received" / name for path, name in self.names.items()}
        for local, content in zip(files.values(), contents, strict=True):
            if not (local.exists() and file_digest(local) == local.stem):
                with atomic_path(local) as scratch:
                    scratch.write_bytes(content)
        return self.task.run(files)

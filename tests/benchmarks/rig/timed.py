"""One run of one job by one contestant, in a fresh process."""

import asyncio
import multiprocessing
import os
import re
import sys
import time
from pathlib import Path

import attrs

from tests.benchmarks.rig.content import WARM_UP


@attrs.frozen
class Run:
    """What a run cost, or why it failed. Memory is the process's peak, in bytes."""

    seconds: float = float("inf")
    cpu: float = 0.0
    memory: int = 0
    summary: object = None
    failure: str | None = None
    counts: dict = attrs.Factory(dict)


def run_apart(job, contestant, account, folder, timeout):
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_child, args=(theirs, job, contestant, account, folder))
    process.start()
    theirs.close()
    try:
        return ours.recv() if ours.poll(timeout) else Run(failure=f"took over {timeout:g} s")
    except EOFError:
        return Run(failure="crashed")
    finally:
        process.kill()
        process.join()
        ours.close()


def _child(pipe, job, contestant, account, folder):
    for name in list(os.environ):
        if name.upper().startswith("AZURE_") or name.upper().endswith("_PROXY"):
            del os.environ[name]
    try:
        run = asyncio.run(_time(job, contestant, account, folder))
    except Exception as error:
        run = Run(failure=" ".join(f"{type(error).__name__}: {error}".split())[:200])
    pipe.send(run)


async def _time(job, make_contestant, account, folder):
    inputs = job.inputs()
    contestant = make_contestant(account, job.service)
    await contestant.read(WARM_UP)
    start, cpu = time.perf_counter(), _cpu()
    try:
        result = await job.run(contestant, inputs, folder)
        seconds, cpu = time.perf_counter() - start, _cpu() - cpu
    finally:
        await contestant.close()
    return Run(seconds, cpu, _peak_memory(), job.summarise(result))


def _cpu():
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def _peak_memory():
    """Of this process, or of a command that it ran."""
    if os.name == "nt":
        import psutil

        return psutil.Process().memory_info().peak_wset
    import resource

    children = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    if sys.platform != "linux":
        return max(children, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    # Here getrusage() would include the peak of the process that started this one.
    own = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    return max(children, own) * 1024

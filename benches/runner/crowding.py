"""The workloads with no CPU to spare for a collector's threads."""

import os
import subprocess
import sys
from contextlib import ExitStack

from .measure import Job, run_suite_and_shapes
from .results import Results

# It ends with its parent, however that ends.
SPIN = "import os, sys\nwhile os.getppid() == int(sys.argv[1]): sum(range(100_000))"


def on_one_cpu(job: Job) -> Results:
    return run_suite_and_shapes(job, ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))])


def on_busy_cpus(job: Job) -> Results:
    with ExitStack() as stack:
        for cpu in os.sched_getaffinity(0):
            spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", SPIN, str(os.getpid())]))
            stack.callback(spinner.kill)
            os.sched_setaffinity(spinner.pid, [cpu])
        return run_suite_and_shapes(job)

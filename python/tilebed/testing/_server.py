"""Starts the command beside a server that forks its workers: see test/testbed/worker/fork_server.h.

The server imports only libraries that are safe to fork. The user's own modules may start CUDA or OpenMP, so
each worker loads them for itself.
"""

import functools
import gc
import importlib
import os
import pickle
import signal
import socket
import struct
import sys
import traceback
from collections.abc import Callable
from typing import NoReturn

from tilebed._installation import COMMAND, command_environment, load_library
from tilebed.testing._job import Job

WORKER_SOCKET = 3


def main(job_path: str, *options: str) -> NoReturn:
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    if os.fork() == 0:
        theirs.close()
        _exit_after(lambda: _serve(job_path, ours))
    theirs.set_inheritable(True)
    arguments = ["tilebed", "check", "--fork-server", str(theirs.fileno()), *options]
    os.execve(COMMAND, arguments, command_environment())


def _exit_after(work: Callable[[], int]) -> NoReturn:
    try:
        os._exit(work())
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def _serve(job_path: str, requests: socket.socket) -> int:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the command ends its workers
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that the function cannot write in the report
    with open(job_path, "rb") as file:
        job: Job = pickle.load(file)
    for module in job.modules:
        importlib.import_module(module)
    load_library("libcurand.so.10")
    from tilebed import _testbed
    from tilebed.testing._conv import ConvSubjects
    from tilebed.testing._linear import LinearSubjects
    from tilebed.testing._subjects import Subjects

    def work(connection: socket.socket) -> int:
        requests.close()
        os.dup2(connection.fileno(), WORKER_SOCKET)
        return _testbed.serve((LinearSubjects if job.layer else ConvSubjects if job.conv else Subjects)(job))

    gc.freeze()  # or each worker's first collection would copy every page
    while descriptors := socket.recv_fds(requests, 1, 1)[1]:
        with socket.socket(fileno=descriptors[0]) as connection:
            connection.send(_fork_orphan(functools.partial(work, connection)))
    return 0


def _fork_orphan(work: Callable[[], int]) -> bytes:
    """Gives the pid_t of a new process, whose parent has already exited."""
    reader, writer = os.pipe()
    if (parent := os.fork()) == 0:
        if (orphan := os.fork()) == 0:
            os.close(reader)
            os.close(writer)
            _exit_after(work)
        os.write(writer, struct.pack("i", orphan))
        os._exit(0)
    os.close(writer)
    os.waitpid(parent, 0)
    with open(reader, "rb", buffering=0) as pipe:
        return pipe.read(4)

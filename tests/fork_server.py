"""A stand-in for `python SCRIPT ...` that spares the tests from importing the same libraries anew.

    python fork_server.py serve SOCKET            imports the libraries, and waits for requests
    python fork_server.py run SOCKET SCRIPT ...   has the server fork a process that runs the script

The server never imports horseshoe, since each test has its own copy of that. The script gets the
caller's folder, variables and streams. Its `sys.executable` is the stand-in, so Snakemake's jobs
use it too. Tests that kill a process, and those of the wheel and of SLURM, use the real Python.
"""

import marshal
import os
import socket
import sys

LIBRARIES = [
    "snakemake.cli",
    "pyarrow.parquet",
    "pydantic.main",
    "ruamel.yaml",
    "matplotlib.backends.backend_agg",
    "matplotlib.backends.backend_pdf",
    "rich.live",
    "scipy.stats",
    "seaborn",
    "typer",
]


def run(address, words):
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"0"], [0, 1, 2])
        server.sendall(marshal.dumps((os.getcwd(), dict(os.environ), words)))  # noqa: PTH109
        server.shutdown(socket.SHUT_WR)
        sys.exit(server.recv(1)[0])


def serve(address):
    """Returns only in a forked process, with the connection that it is to answer."""
    import gc
    from contextlib import suppress

    listener = socket.create_server(address, family=socket.AF_UNIX)
    for name in LIBRARIES:
        __import__(name)
    gc.freeze()
    while True:
        connection, _ = listener.accept()
        if not os.fork():
            return connection
        connection.close()
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def answer(connection):
    import runpy

    streams = socket.recv_fds(connection, 1, 3)[1]
    folder, variables, words = marshal.loads(connection.makefile("rb").read())
    if script := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(script, 0)[1])
        connection.sendall(bytes([status % 256]))
        os._exit(0)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    # The server's own streams remember what they were opened on, such as a file that can seek.
    sys.stdout, sys.stderr = (os.fdopen(number, "w", 1, closefd=False) for number in (1, 2))
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    sys.path[0], sys.executable = variables["PYTHONPATH"], variables["STAND_IN"]
    sys.argv = [word for word in words if word != "-P"]
    runpy.run_path(sys.argv[0], run_name="__main__")


if sys.argv[1] == "run":
    run(sys.argv[2], sys.argv[3:])
else:
    answer(serve(sys.argv[2]))

"""Running commands and servers as processes of their own."""

import contextlib
import os
import secrets
import signal
import socket
import subprocess
import sys
import time

import psutil

VIDPIPE = [sys.executable, "-m", "vidpipe"]
_MARK = "VIDPIPE_TEST_FAMILY"


class Family:
    """A process and all that it starts, which an inherited variable identifies even as orphans."""

    def __init__(self, *command, env=None, **options):
        self._mark = secrets.token_hex(8)
        self.process = subprocess.Popen(
            list(map(str, command)),
            env=os.environ | (env or {}) | {_MARK: self._mark},
            start_new_session=True,
            text=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_error):
        for member in self.members():
            with contextlib.suppress(psutil.Error):
                member.kill()
        self.process.communicate()

    def members(self):
        processes = psutil.process_iter(["environ", "status"], ad_value={})
        return [
            each
            for each in processes
            if (each.info["environ"] or {}).get(_MARK) == self._mark
            and each.info["status"] != psutil.STATUS_ZOMBIE
        ]

    def sandboxes(self):
        return [each for each in self.members() if "sandboxed" in _command_line(each)]

    def ctrl_c(self):
        os.killpg(self.process.pid, signal.SIGINT)

    def finish(self):
        """Returns the status and standard error, once no process is left."""
        _, errors = self.process.communicate(timeout=240)
        wait_until(lambda: not self.members())
        assert "Traceback" not in errors, errors
        return self.process.returncode, errors


def _command_line(process):
    try:
        return " ".join(process.cmdline())
    except psutil.Error:
        return ""


def run(*words, **options):
    with Family(*VIDPIPE, *words, **options) as family:
        return family.finish()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def free_ports(count):
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def with_startup_code(folder, code):
    """An environment in which every Python process first runs this code."""
    folder.mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(code)
    return {"PYTHONPATH": str(folder)}

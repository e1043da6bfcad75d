"""Makes Ctrl-C end a command promptly."""

import os
import signal
import socket
import time
from threading import Thread

from lpcaenc.cli.errors import INTERRUPTED

_GRACE_SECONDS = 0.5


def exit_soon_after_interrupt() -> None:
    """Python notices a signal only between native calls, and one of those can take minutes.

    Ending abruptly is safe, as every file is written atomically.
    """
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach(), warn_on_full_buffer=False)
    if hasattr(os, "register_at_fork"):  # A worker's signals are its own.
        os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))

    def watch() -> None:
        while signal.SIGINT not in reader.recv(64):
            pass
        time.sleep(_GRACE_SECONDS)
        os._exit(INTERRUPTED)

    Thread(target=watch, daemon=True).start()

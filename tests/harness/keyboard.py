"""A launcher on a terminal of its own, as a person has it."""

import fcntl
import os
import pty
import struct
import termios
from typing import Any

from .broker import Client
from .waiting import wait_for


class Keyboard:
    def __init__(self, client: Client, *words: str, rows: int = 30, columns: int = 100,
                 **options: Any) -> None:
        self.master, slave = pty.openpty()
        self.seen = b""
        self.resize(rows, columns)
        os.set_blocking(self.master, False)
        self.process = client.popen(
            *words, stdin=slave, stdout=slave, stderr=slave, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0), **options)
        os.close(slave)

    def resize(self, rows: int, columns: int) -> None:
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, text: str) -> None:
        os.write(self.master, text.encode())

    def shows(self, text: str) -> bool:
        try:
            self.seen += os.read(self.master, 1 << 16)
        except OSError:
            pass
        return text.encode() in self.seen

    def expect(self, text: str) -> None:
        wait_for(lambda: self.shows(text), f"{text!r} on the terminal")

    def hang_up(self) -> None:
        if self.master >= 0:
            os.close(self.master)
        self.master = -1

    def __enter__(self) -> "Keyboard":
        return self

    def __exit__(self, *_: Any) -> None:
        self.hang_up()
        self.process.wait(30)

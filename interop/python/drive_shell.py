"""Types into `moldau sql` on a terminal. Takes the binary and the service's URL, and fails if it shows the wrong thing."""

import os
import pty
import select
import sys
import tempfile
import time

PATIENCE = 30


class Shell:
    def __init__(self, binary: str, url: str, home: str) -> None:
        self.pid, self.terminal = pty.fork()
        if self.pid == 0:
            os.execve(binary, [binary, "sql", "--url", url], {"HOME": home, "TERM": "xterm"})
        self.unread = ""
        self.expect("sql> ")

    def expect(self, text: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while text not in self.unread:
            if not select.select([self.terminal], [], [], max(0, deadline - time.monotonic()))[0]:
                sys.exit(f"expected {text!r} in {self.unread!r}")
            self.unread += os.read(self.terminal, 4096).decode(errors="replace")
        self.unread = self.unread.split(text, 1)[1]

    def type(self, keys: str, *shown: str) -> None:
        os.write(self.terminal, keys.encode())
        for text in shown:
            self.expect(text)

    def leave(self) -> None:
        self.type("\x04")
        if os.waitpid(self.pid, 0)[1] != 0:
            sys.exit("the shell has ended with an error")


def main(binary: str, url: str) -> None:
    with tempfile.TemporaryDirectory() as home:
        shell = Shell(binary, url, home)
        shell.type("CREATE STREAM visits (page STRING)\r")
        topic = "WITH (KAFKA_TOPIC='visits', VALUE_FORMAT='JSON', PARTITIONS=1);\r"
        shell.type(topic, "Stream created", "sql> ")
        shell.type("SET 'auto.offset.reset'='earliest'; INSERT INTO vis\t", "VISITS")
        shell.type(" VALUES ('home'); SHOW STREAMS;\r", "VALUEFORMAT", "sql> ")
        shell.type("SELECT UCASE(page) FROM visits EMIT CHANGES;\r", "HOME")
        shell.type("\x03", "Query ended.", "sql> ")
        shell.type("SELECT pgae FROM visits;\r", "did you mean PAGE?", "sql> ")
        shell.leave()
        again = Shell(binary, url, home)
        again.type("\x1b[A\r", "did you mean PAGE?", "sql> ")
        again.leave()


if __name__ == "__main__":
    main(*sys.argv[1:])

#!/usr/bin/env python3
"""Runs the firmware under QEMU, and talks to it: first by itself, then through Rockpool.

Usage: firmware_qemu.py FIRMWARE ROCKPOOL
"""

import json
import os
import re
import select
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import tty
from collections.abc import Callable
from contextlib import ExitStack
from http.server import ThreadingHTTPServer
from pathlib import Path
from typing import Any

from recipe_parts import Model, check

PATIENCE = 120
MODER, PUPDR, IDR, BSRR = 0x00, 0x0C, 0x10, 0x18
# The pin table of docs/reference/firmware.md, from pin 2 on.
PADS = re.findall(r"P(\w)(\d+)", "PA10 PB3 PB5 PB4 PB10 PA8 PA9 PC7 PB6 PA7 PA6 PA5 PB9 PB8")
PADS += re.findall(r"P(\w)(\d+)", "PA0 PA1 PA4 PB0 PC1 PC0 PC13")
ACCESS = re.compile(r"GPIO(\w): unimplemented device \w+ +\(size \d, offset (\w+)(?:, value (\w+))?\)")

# A port, a register, and the value written (None for a read).
Access = tuple[str, int, int | None]

CONFIG = """
assistant.provider = "main"
providers.main = {{ kind = "ollama", model = "scripted", base_url = "http://127.0.0.1:{model}" }}
autonomy.auto_approve = ["gpio_write", "gpio_pulse"]

[hardware]
boards.nucleo = {{ port = "{port}", timeout_ms = 10000 }}
pins.led = {{ board = "nucleo", pin = 13, direction = "output", groups = ["main"] }}
pins.button = {{ board = "nucleo", pin = 22, direction = "input", pull = "up", groups = ["main"] }}
"""


def eventually(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"FAILED: {what}")
        time.sleep(0.05)
    print(f"ok: {what}", flush=True)


class Board:
    """QEMU has no model of the GPIO ports, but it logs each access to their registers."""

    def __init__(self, firmware: str, log: Path, stack: ExitStack) -> None:
        log.touch()
        self.log = stack.enter_context(log.open("rb"))
        self.partial = b""
        self.seen: list[Access] = []
        command = ["qemu-system-arm", "-M", "netduinoplus2", "-display", "none", "-kernel", firmware]
        # The second serial port is USART2.
        command += ["-serial", "null", "-serial", "pty", "-monitor", "stdio", "-d", "unimp", "-D", str(log)]
        self.qemu = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        stack.enter_context(self.qemu)
        stack.callback(self.qemu.kill)
        assert self.qemu.stdout
        names = (re.search(rb"redirected to (\S+)", line) for line in self.qemu.stdout)
        self.port = next((name[1].decode() for name in names if name), "") or sys.exit("QEMU did not start")
        self.line = os.open(self.port, os.O_RDWR | os.O_NOCTTY)
        stack.callback(os.close, self.line)
        tty.setraw(self.line)

    def reset(self) -> None:
        assert self.qemu.stdin
        self.qemu.stdin.write(b"system_reset\n")

    def accesses(self) -> list[Access]:
        """Those since `forget`."""
        lines, _, self.partial = (self.partial + self.log.read()).rpartition(b"\n")
        for port, register, value in ACCESS.findall(lines.decode()):
            self.seen.append((port, int(register, 16), int(value, 16) if value else None))
        return self.seen

    def forget(self) -> None:
        self.accesses().clear()

    def writes(self, *registers: int) -> list[Access]:
        """Registers read as 0, so a write shows only the bits that it sets."""
        return [access for access in self.accesses() if access[1] in registers and access[2]]

    def led(self) -> list[int]:
        """The levels that PA5 was driven to."""
        levels: list[Access] = [("A", BSRR, 1 << 21), ("A", BSRR, 1 << 5)]
        return [levels.index(write) for write in self.writes(BSRR)]

    def send(self, data: bytes) -> None:
        while data:
            data = data[os.write(self.line, data) :]

    def receive(self) -> Any:
        line = b""
        while not (line.endswith(b"\n") and line.strip()):
            if not select.select([self.line], [], [], PATIENCE)[0]:
                sys.exit(f"FAILED: the board fell silent after {line!r}")
            line += os.read(self.line, 1)
        return json.loads(line)

    def ask(self, cmd: str, **args: object) -> Any:
        self.forget()
        self.send(request("1", cmd, **args))
        reply = self.receive()
        return reply["result"] if reply["ok"] else reply["error"]


def request(id: str, cmd: str, **args: object) -> bytes:
    return json.dumps({"id": id, "cmd": cmd, "args": args}).encode() + b"\n"


def by_itself(board: Board) -> None:
    # This is the value that feeds the watchdog.
    eventually("the firmware starts its main loop", lambda: board.log.read().count(b"0xaaaa") > 2)
    board.send(request("1", "ping"))
    # QEMU drops the first `ready` if the port was not yet open.
    while "id" not in board.receive():
        pass
    board.reset()
    check("a reset is announced", board.receive(), {"event": "ready"})
    pins = json.loads(board.ask("capabilities"))["gpio"]
    check("capabilities lists the pins", pins, list(range(2, 2 + len(PADS))))
    check(
        "the serial line's pins are refused", "no such pin" in board.ask("gpio_write", pin=1, value=1), True
    )

    for pin, (port, number) in zip(pins, PADS):
        bit = int(number)
        found = [board.ask("gpio_read", pin=pin), board.accesses().count((port, IDR, None))]
        expected: list[object] = ["0", 1]
        for value in (1, 0):
            found += [board.ask("gpio_write", pin=pin, value=value), board.writes(BSRR, MODER)]
            # The level is set before the pin becomes an output.
            expected += ["done", [(port, BSRR, 1 << bit + 16 * (1 - value)), (port, MODER, 1 << 2 * bit)]]
            found += [board.ask("gpio_read", pin=pin), len(board.accesses())]
            expected += [str(value), 0]
        check(f"pin {pin} reads and drives P{port}{bit}, and stays an output when read", found, expected)

    for pull, bits in (("up", 1), ("down", 2)):
        found = [board.ask("gpio_watch", pin=2, pull=pull), board.writes(PUPDR)]
        check(f"a watch sets the pull-{pull}", found, ["0", [("A", PUPDR, bits << 20)]])
    eventually("a watched pin is sampled", lambda: board.accesses().count(("A", IDR, None)) > 100)

    noise = bytes(range(256)) + b"x" * 1000 + b'\n{"a":' + b"[" * 250 + b"\n" + b'{"a":' * 51 + b"\n\xff{"
    board.send(noise + request("after noise", "ping"))
    check("noise, deep nesting and long lines are skipped", board.receive().get("id"), "after noise")
    ids = [str(id) for id in range(80)]
    board.send(b"".join(request(id, "capabilities") for id in ids))
    check("80 requests sent at once are all answered", [board.receive()["id"] for _ in ids], ids)


def through_rockpool(board: Board, rockpool: str, home: Path, stack: ExitStack) -> None:
    model = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    (home / "config.toml").write_text(CONFIG.format(model=model.server_port, port=board.port))
    os.environ["ROCKPOOL_HOME"] = str(home)

    def run(*args: str) -> str:
        return subprocess.check_output([rockpool, *args], text=True, timeout=PATIENCE)

    def tool(name: str, /, **arguments: object) -> str:
        Model.calls.append({"function": {"name": name, "arguments": arguments}})
        answer = run("chat", "--message", f"Use {name}.")
        value = re.search(r'"value": *(\d)', answer)
        return value[1] if value else answer

    check("`hardware check` finds the board", "nucleo" in run("hardware", "check"), True)
    board.forget()
    daemon = stack.enter_context(subprocess.Popen([rockpool, "run"]))
    stack.callback(daemon.terminate)

    def set_up() -> bool:
        return board.led() == [0] and ("C", PUPDR, 1 << 26) in board.writes(PUPDR)

    eventually("the daemon puts the LED at its safe level, and watches the button", set_up)
    board.forget()
    check("gpio_pulse drives PA5", (tool("gpio_pulse", name="led", ms=50), board.led()), ("0", [1, 0]))
    board.forget()
    check("gpio_write drives PA5", (tool("gpio_write", name="led", value=1), board.led()), ("1", [1]))
    check("gpio_read reads the button", tool("gpio_read", name="button"), "0")
    check("the write has a receipt", "gpio_write" in run("receipts", "list"), True)

    board.forget()
    board.reset()
    eventually("the daemon sets the board up again after a reset", set_up)
    check("gpio_write works after the reset", tool("gpio_write", name="led", value=1), "1")
    board.forget()
    daemon.terminate()
    check("shutting down switches the LED off", (daemon.wait(PATIENCE), board.led()), (0, [0]))


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    if not shutil.which("qemu-system-arm"):
        sys.exit("there is no qemu-system-arm on PATH; install Debian's package of that name")
    if not shutil.which(sys.argv[2]):
        sys.exit(f"{sys.argv[2]} is not an executable; name Rockpool's, or run `just firmware-qemu`")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        board = Board(sys.argv[1], folder / "qemu.log", stack)
        by_itself(board)
        (folder / "home").mkdir()
        through_rockpool(board, sys.argv[2], folder / "home", stack)


if __name__ == "__main__":
    main()

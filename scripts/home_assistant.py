#!/usr/bin/env python3
"""Rockpool and a scripted model against a real Home Assistant, in a network namespace of their own.

Usage: home_assistant.py ROCKPOOL

It needs Linux. The first run installs Home Assistant with micromamba, into ~/.cache/rockpool-home-assistant.
"""

import fcntl
import json
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack
from http.server import ThreadingHTTPServer
from pathlib import Path
from typing import Any

from recipe_parts import Model, check

PATIENCE = 180
VERSION = "2026.12.4"
CACHE = Path(os.environ.get("ROCKPOOL_HOME_ASSISTANT", Path.home() / ".cache/rockpool-home-assistant"))
URL = "http://127.0.0.1:8123"

HOUSE = """
homeassistant: {time_zone: UTC}
api:
websocket_api:
input_boolean: {door: {name: Front door}, lamp: {name: Lamp}, alarm: {name: Alarm}}
input_number: {warmth: {min: 0, max: 40, step: 0.1}}
counter: {openings: {}}
scene: [{name: Evening, entities: {input_boolean.lamp: "on"}}]
template:
  - sensor:
      - {name: Living room, unique_id: a, unit_of_measurement: "°C", state: "{{ states('input_number.warmth') }}"}
    binary_sensor:
      - {name: Front door, unique_id: b, device_class: door, state: "{{ is_state('input_boolean.door', 'on') }}"}
"""

CONFIG = """
sandbox.backend = "none"

[providers.main]
kind = "ollama"
model = "scripted"
base_url = "http://127.0.0.1:{model}"
context_window = 32768

[homeassistant]
url = "{url}"
token = "{token}"
see.main = ["sensor.*", "binary_sensor.*"]
switch.main = ["input_boolean.lamp", "counter.*", "scene.*"]
"""

PROCEDURE = """
[sop]
group = "main"
execution_mode = "deterministic"

[[triggers]]
type = "device"
name = "binary_sensor.front_door"
condition = '$.state == "on"'
"""

STEPS = """
## Steps

1. **Count the opening**
   - call: homeassistant_call {"service": "counter.increment", "name": "counter.openings"}
"""


def says(what: str, text: str, part: str) -> None:
    check(what, part if part in text else text, part)


def eventually(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"FAILED: {what}")
        time.sleep(0.2)
    print(f"ok: {what}", flush=True)


class Process:
    def __init__(self, command: list[str], stack: ExitStack) -> None:
        self.command, self.stack = command, stack

    def start(self) -> None:
        self.process = self.stack.enter_context(subprocess.Popen(self.command))
        self.stack.callback(self.process.terminate)

    def check_alive(self) -> None:
        if self.process.poll() is not None:
            sys.exit(f"FAILED: {' '.join(self.command)} exited")

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait(PATIENCE)


class House(Process):
    """It is read and changed through the REST API, which Rockpool does not use."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        server = Path(__file__).with_name("home_assistant_server.py")
        super().__init__([str(CACHE / "bin/python"), str(server), str(folder)], stack)
        folder.mkdir()
        (folder / "configuration.yaml").write_text(HOUSE)
        self.token_file = folder / "token"

    def start(self) -> None:
        super().start()
        eventually("Home Assistant starts", self.is_running)

    def is_running(self) -> bool:
        self.check_alive()
        try:
            return bool(self.request("config")["state"] == "RUNNING")
        except OSError:
            return False

    def request(self, path: str, body: object = None) -> Any:
        headers = {"Authorization": f"Bearer {self.token_file.read_text()}"}
        data = json.dumps(body).encode() if body else None
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(
            urllib.request.Request(f"{URL}/api/{path}", data, headers), timeout=PATIENCE
        ) as answer:
            return json.load(answer)

    def state(self, entity: str) -> str:
        return str(self.request(f"states/{entity}")["state"])

    def door(self, state: str) -> None:
        self.request(f"services/input_boolean/turn_{state}", {"entity_id": "input_boolean.door"})


class Rockpool(Process):
    def run(self, *args: str) -> str:
        self.check_alive()
        done = subprocess.run(
            [self.command[0], *args], capture_output=True, text=True, timeout=PATIENCE, check=False
        )
        return done.stdout + done.stderr

    def tool(self, tool: str, **arguments: object) -> str:
        on_demand = {"name": "tool_call", "arguments": {"tool": tool, "arguments": arguments}}
        Model.calls.append(
            {"function": {"name": tool, "arguments": arguments} if tool == "sensor_read" else on_demand}
        )
        return self.run("chat", "--message", f"Use {tool}.")

    def approved(self, unchanged: Callable[[], bool], tool: str, **arguments: object) -> None:
        asking = threading.Thread(target=lambda: print(self.tool(tool, **arguments).strip()), daemon=True)
        asking.start()
        eventually(f"{tool} asks an owner", lambda: json.loads(self.run("approvals", "list", "--json")))
        check("nothing has happened yet", unchanged(), True)
        self.run("approvals", "approve", json.loads(self.run("approvals", "list", "--json"))[0]["token"])
        asking.join(PATIENCE)

    def has_fault(self) -> bool:
        return "homeassistant" in json.dumps(json.loads(self.run("status", "--json"))["faults"])

    def shows(self, name: str, part: str) -> bool:
        return part in self.tool("sensor_read", name=name)

    def runs(self) -> int:
        return len(json.loads(self.run("sop", "runs", "--json")))


def read_and_call(house: House, rockpool: Rockpool) -> None:
    house.request("services/input_number/set_value", {"entity_id": "input_number.warmth", "value": 21.5})
    eventually("an entity is read", lambda: rockpool.shows("sensor.living_room", '"state":21.5,"unit":"°C"'))
    says(
        "one that was not given is not", rockpool.tool("sensor_read", name="input_boolean.alarm"), "no device"
    )
    says("the doctor logs in", rockpool.run("doctor"), "it took the token")

    lamp = "input_boolean.lamp"
    rockpool.approved(
        lambda: house.state(lamp) == "off",
        "homeassistant_call",
        service="scene.turn_on",
        name="scene.evening",
    )
    check("the service has run", house.state(lamp), "on")
    rockpool.approved(lambda: house.state(lamp) == "on", "device_set", name=lamp, state="off")
    check("the lamp is off", house.state(lamp), "off")
    for service, name, data, why in [
        ("homeassistant.restart", lamp, {}, "an owner must first"),
        ("input_boolean.reload", lamp, {}, "does not keep to one entity"),
        ("input_boolean.turn_on", lamp, {"entity_id": "all"}, "may not have entity_id"),
        ("scene.apply", "scene.evening", {"entities": {"input_boolean.alarm": "on"}}, "an owner must first"),
    ]:
        says(
            f"{service} is refused",
            rockpool.tool("homeassistant_call", service=service, name=name, data=data),
            why,
        )
    check("the alarm was never touched", house.state("input_boolean.alarm"), "off")


def trigger_and_restart(house: House, rockpool: Rockpool) -> None:
    def has_counted(what: str, count: int) -> None:
        eventually(what, lambda: house.state("counter.openings") == str(count))
        check("that took one run", rockpool.runs(), count)

    def shut_door() -> None:
        house.door("off")
        eventually("the door is shut", lambda: rockpool.shows("binary_sensor.front_door", '"state":"off"'))

    shut_door()
    house.door("on")
    has_counted("a change starts the procedure", 1)

    house.stop()
    eventually("the outage shows in status", rockpool.has_fault)
    says("a read says why it fails", rockpool.tool("sensor_read", name="sensor.living_room"), "not connected")
    house.start()
    eventually("Rockpool connects again", lambda: rockpool.shows("binary_sensor.front_door", '"state":"on"'))
    check("the restart started nothing, though the door is open", rockpool.runs(), 1)
    shut_door()
    house.door("on")
    has_counted("a change after the restart starts it", 2)

    shut_door()
    rockpool.process.kill()
    rockpool.process.wait()
    house.door("on")
    rockpool.start()
    has_counted("a change while Rockpool was dead is caught up", 3)


def install() -> None:
    if not (CACHE / "bin/python").exists():
        if not shutil.which("micromamba"):
            sys.exit("there is no micromamba on PATH, to fetch Python 3.14 with; install it")
        create = [
            "micromamba",
            "create",
            "--yes",
            "--quiet",
            "--prefix",
            str(CACHE),
            "--channel",
            "conda-forge",
        ]
        subprocess.check_call([*create, "python>=3.14.2,<3.15", "uv"])
    uv = [str(CACHE / "bin/uv"), "pip", "install", "--quiet", "--python", str(CACHE / "bin/python")]
    subprocess.check_call([*uv, f"homeassistant=={VERSION}"])


def raise_loopback() -> None:
    set_flags, up = 0x8914, 1
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up))


def main() -> None:
    if len(sys.argv) == 2 and shutil.which(sys.argv[1]):
        install()
        as_root = ["--map-root-user"] if os.geteuid() else []
        os.execvp(
            "unshare", ["unshare", "--net", *as_root, sys.executable, "-B", __file__, sys.argv[1], "--inside"]
        )
    if sys.argv[2:] != ["--inside"]:
        sys.exit(__doc__)
    raise_loopback()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        house, home = House(folder / "house", stack), folder / "home"
        house.start()
        model = ThreadingHTTPServer(("127.0.0.1", 0), Model)
        threading.Thread(target=model.serve_forever, daemon=True).start()
        (home / "sops/count").mkdir(parents=True)
        os.environ["ROCKPOOL_HOME"] = str(home)

        def configure(token: str) -> None:
            (home / "new.toml").write_text(CONFIG.format(model=model.server_port, url=URL, token=token))
            (home / "new.toml").replace(home / "config.toml")

        (home / "sops/count/SOP.toml").write_text(PROCEDURE)
        (home / "sops/count/SOP.md").write_text(STEPS)
        configure("not-the-token")
        rockpool = Rockpool([sys.argv[1], "run"], stack)
        rockpool.start()
        eventually("a wrong token is named", lambda: "long-lived access token" in rockpool.run("status"))
        configure(house.token_file.read_text())
        eventually("the right one is taken with no restart", lambda: not rockpool.has_fault())
        says("the procedure is approved", rockpool.run("sop", "approve", "count"), "is approved")
        read_and_call(house, rockpool)
        trigger_and_restart(house, rockpool)
    print(f"Rockpool works with Home Assistant {VERSION}.")


if __name__ == "__main__":
    main()

"""What the recipes that drive Rockpool against a real counterpart share."""

import json
import sys
from http.server import BaseHTTPRequestHandler
from typing import Any, ClassVar


def check(what: str, found: object, expected: object) -> None:
    if found != expected:
        sys.exit(f"FAILED: {what}: expected {expected!r}, found {found!r}")
    print(f"ok: {what}", flush=True)


class Model(BaseHTTPRequestHandler):
    """Speaks Ollama's dialect. It makes the one tool call that it is given, and repeats the result."""

    calls: ClassVar[list[object]] = []

    def do_POST(self) -> None:
        last = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]
        said = {"tool_calls": [self.calls.pop()]} if self.calls else {"content": last["content"]}
        self.send_response(200)
        self.send_header("Content-Type", "application/x-ndjson")
        self.end_headers()
        line = {"message": {"role": "assistant", "content": "", **said}, "done": True, "done_reason": "stop"}
        self.wfile.write(json.dumps(line).encode() + b"\n")

    def log_message(self, format: str, *args: Any) -> None:
        pass

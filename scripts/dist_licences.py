#!/usr/bin/env python3
"""Prints the crates that are linked into Rockpool, and their licence files: dist_licences.py TARGET"""

import json
import re
import subprocess
import sys
from pathlib import Path

NOTICE = re.compile(r"licen[cs]e|copying|copyright|notice|unlicense", re.IGNORECASE)


def cargo(command: str) -> bytes:
    return subprocess.check_output(["cargo", *command.split(), "--locked", "--quiet"])


def main(target: str) -> None:
    tree = cargo(f"tree --package rockpool --edges normal,no-proc-macro --prefix none --target {target}")
    linked = {tuple(line.split()[:2]) for line in tree.decode().splitlines()}
    crates = json.loads(cargo(f"metadata --format-version 1 --filter-platform {target}"))["packages"]

    print("Rockpool contains these crates, unchanged. The source of each is published under its name.\n")
    users: dict[str, list[str]] = {}
    for crate in crates:
        if not crate["source"] or (crate["name"], f"v{crate['version']}") not in linked:
            continue
        name = f"{crate['name']} {crate['version']}"
        print(f"{name} ({crate['license']}) {crate['repository'] or ''}".rstrip())
        root = Path(crate["manifest_path"]).parent
        # A font has a licence of its own.
        for file in sorted([*root.iterdir(), *root.glob("fonts/*")]):
            if NOTICE.match(file.name) and file.is_file():
                users.setdefault(file.read_text("utf-8", "replace").strip(), []).append(name)
    for text, names in users.items():
        print(f"\n{'=' * 80}\nFrom {', '.join(names)}:\n\n{text}")


if __name__ == "__main__":
    main(sys.argv[1])

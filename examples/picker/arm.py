"""A robot arm on the Conatus link. Its one action is grip(Tool, Material, Grams)."""

import contextlib
import json
import socket
import sys
from typing import Any

STAINLESS = "--stainless" in sys.argv


def holds(tool: str, material: str, grams: float) -> bool:
    if tool == "magnet":
        return material == "steel" and not STAINLESS
    if tool == "suction":
        return grams < 300 and (material == "glass" or (material == "steel" and STAINLESS))
    return material == "cloth" or grams >= 300


def answer(message: dict[str, Any]) -> dict[str, Any]:
    match message:
        case {"type": "hello"}:
            return {"type": "welcome"}
        case {"type": "ping"}:
            return {"type": "pong"}
        case {"type": "action", "name": "grip", "arguments": [tool, material, grams]}:
            outcome = "succeeded" if holds(tool, material, grams) else "failed"
            return {"type": "result", "id": message["id"], "outcome": outcome}
        case _:
            return {"type": "close", "reason": f"the arm cannot answer {message}"}


with socket.create_server(("127.0.0.1", 9471)) as server:
    while True:
        connection, _ = server.accept()
        with contextlib.suppress(OSError), connection, connection.makefile("rb") as lines:
            for line in lines:
                connection.sendall(json.dumps(answer(json.loads(line))).encode() + b"\n")

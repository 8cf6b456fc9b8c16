"""Serves a Gymnasium environment with discrete actions over the Conatus link.

Percepts: observation(List), actions(Count), reward(R), and done(terminated or truncated).
Actions: step(Number) and reset.
"""

import argparse
import json
import socket
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy

Message = dict[str, Any]


class World:
    """One environment, and what its agent perceives of it."""

    def __init__(self, name: str, seed: int) -> None:
        self.environment = gymnasium.make(name)
        space = self.environment.action_space
        if not isinstance(space, gymnasium.spaces.Discrete):
            raise SystemExit(f"{name} does not have discrete actions")
        self.actions = int(space.n)
        self.reset(seed)

    def reset(self, seed: int | None = None) -> None:
        self.observation, _ = self.environment.reset(seed=seed)
        self.reward, self.done = 0.0, ""

    def step(self, action: int) -> None:
        self.observation, reward, terminated, truncated, _ = self.environment.step(action)
        self.reward = float(reward)
        self.done = "terminated" if terminated else "truncated" if truncated else ""

    def percepts(self) -> Message:
        percepts = [
            f"observation({numpy.ravel(self.observation).astype(float).tolist()})",
            f"actions({self.actions})",
            f"reward({self.reward})",
        ] + ([f"done({self.done})"] if self.done else [])
        return {"type": "percepts", "percepts": percepts, "replace": True}

    def answer(self, message: Message) -> Iterator[Message]:
        match message:
            case {"type": "hello", "protocol": 1}:
                yield from (self.percepts(), {"type": "welcome"})
            case {"type": "ping"}:
                yield {"type": "pong"}
            case {"type": "action", "id": number, "name": name, "arguments": arguments}:
                result = {"type": "result", "id": number, "outcome": "succeeded"}
                match name, arguments:
                    case "reset", []:
                        self.reset()
                    case "step", [int(action)] if 0 <= action < self.actions and not self.done:
                        self.step(action)
                    case _:
                        result |= {"outcome": "failed", "message": "not possible now"}
                yield from (self.percepts() | {"more": True}, result)
            case _:
                raise ValueError(message.get("reason", "unexpected message"))


def serve(world: World, connection: socket.socket) -> None:
    with connection, connection.makefile(encoding="utf-8") as lines:
        for line in lines:
            answers = world.answer(json.loads(line))
            connection.sendall("".join(json.dumps(it) + "\n" for it in answers).encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environment", nargs="?", default="CartPole-v1")
    parser.add_argument("--port", type=int, default=9471)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    world = World(options.environment, options.seed)
    # It checks no token, so it listens on loopback only.
    with socket.create_server(("127.0.0.1", options.port)) as server:
        print(f"listening on 127.0.0.1:{server.getsockname()[1]}", flush=True)
        while True:
            try:
                serve(world, server.accept()[0])
            except (OSError, ValueError) as error:
                print(f"the link is down: {error}", flush=True)


if __name__ == "__main__":
    main()

"""Sends the picker 300 items over HTTP, and counts the grips that slipped."""

import json
import random
import re
from urllib.request import urlopen

SERVICE = "http://127.0.0.1:9470"
ITEMS = 300


def pick() -> bool:
    material, grams = random.choice(["glass", "steel", "cloth"]), random.randrange(50, 600, 50)
    request = json.dumps({"goal": f"pick({material}, {grams}, Tool)"}).encode()
    with urlopen(f"{SERVICE}/v1/agents/picker/goals", request) as response:
        return bool(json.load(response)["outcome"] == "achieved")


def slips() -> int:
    with urlopen(f"{SERVICE}/metrics") as response:
        metrics = response.read().decode()
    return sum(map(int, re.findall(r'conatus_episodes_total\{.*"failed".*\} (\d+)', metrics)))


random.seed(1)
before = slips()
picked = sum(pick() for _ in range(ITEMS))
print(f"{picked} of {ITEMS} picked, with {slips() - before} slips")

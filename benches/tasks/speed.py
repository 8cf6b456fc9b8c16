"""Episodes per CPU second, beside the peers, in one run.

    pip install vowpalwabbit==9.11.9
    JASON="command that runs a .mas2j" python benches/tasks/speed.py target/release/conatus

The battery is the shipped controller, unpaced, through its actors, with modules dying in turn.
"""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import peers

TASKS = Path(__file__).resolve().parent
CONTROLLER = TASKS.parent.parent / "deployments" / "battery.asl"
VOWPAL_WABBIT = "vw-greedy:lr=5,epsilon=0"
REQUESTS = 200_000
FADE_EPISODES = 35_000


def cpu_seconds(*command: str | Path) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    subprocess.run(command, check=True, capture_output=True, timeout=600)
    return used() - before


def battery(conatus: str, folder: Path, noise: float) -> float:
    changes = [f'{{ at = 0, change = "noise", share = {noise} }}']
    for module in range(1, 6):
        at = 2_000 * (module - 1)
        changes.append(f'{{ at = {at}, change = "repair" }}')
        changes.append(f'{{ at = {at}, change = "dead", module = {module} }}')
    file = folder / "battery.toml"
    file.write_text(f"""
        agents = [{{ name = "controller", program = '{CONTROLLER}' }}]
        experiment = {{ title = "speed", seeds = 1, variants = [{{ name = "adaptive" }}] }}
        [battery]
        requests = {REQUESTS}
        requests_per_second = inf
        repeat_every = 10_000
        schedule = [{", ".join(changes)}]""")
    return REQUESTS / cpu_seconds(conatus, "experiment", file, "--out", folder)


def vowpal_wabbit(scenario: str) -> float:
    result = peers.run(VOWPAL_WABBIT, peers.SCENARIOS[scenario], seed=1)
    return float(result["episodes"] / result["cpu_s"])


def jason(folder: Path) -> float:
    for name in ("fade.asl", "battery.asl"):
        shutil.copy(TASKS / name, folder)
    project = folder / "fade.mas2j"
    project.write_text("MAS fade { infrastructure: Local(pool,2) agents: fade; }")
    return FADE_EPISODES / cpu_seconds(*os.environ["JASON"].split(), project)


def main() -> None:
    conatus = sys.argv[1]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fade = FADE_EPISODES / cpu_seconds(conatus, "run", TASKS / "fade.asl", "--seed", "1")
        rows = [
            ("battery", battery(conatus, folder, 0.0), vowpal_wabbit("S1")),
            ("battery, 5% noise", battery(conatus, folder, 0.05), vowpal_wabbit("S4")),
            ("fade.asl", fade, jason(folder)),
        ]
    for job, ours, theirs in rows:
        print(f"| {job} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.1f} |")


if __name__ == "__main__":
    main()

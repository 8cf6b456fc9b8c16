"""Regret and speed on streams of real data, beside Vowpal Wabbit in the same run.

    pip install vowpalwabbit==9.11.9
    python benches/tasks/streams.py target/release/conatus FILE.csv.gz...

In each row of a stream the agent sees the features, takes one of the `option:` columns, and learns
only that cell: 1 for a success or, if the file's name starts with `timed_`, a cost. Regret is the
sum of what each row's best cell would have saved. The time for reading the rows is left out on both
sides: for Conatus, it is that of a program which holds the rows and plays none.
"""

import csv
import gzip
import random
import subprocess
import sys
import tempfile
import time
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

from speed import cpu_seconds
from vowpalwabbit import Workspace

SEEDS = (1, 2, 3)
WABBIT = "--cb_explore_adf --squarecb --gamma_scale 1000 -q sa -b 20 --quiet"
PLANS = """
regret(0).
+!play(T) : row(T, {features}, Best, Cells)
   <- -+truth(Best, Cells); !episode({features}); !play(T + 1).
+!play(_) : regret(R) <- .print(R).
+!episode({features}) <- !choose({features}).
-!episode({features}).
@choose[learn, commit{price}] +!choose({features}) : option(Option, _) <- !attempt(Option).
+!attempt(Option) : truth(Best, Cells) & regret(R) & option(Option, Index)
   <- .nth(Index, Cells, Cell); -+regret(R + math.abs(Cell - Best)); {judge}.
"""


@dataclass
class Stream:
    is_timed: bool
    features: list[list[str]]
    cells: list[list[float]]

    def best(self, cells: list[float]) -> float:
        return min(cells) if self.is_timed else max(cells)


def read(path: Path) -> Stream:
    with gzip.open(path, "rt") as file:
        head, *rows = csv.reader(file)
    width = sum(not name.startswith("option:") for name in head)
    cells = [[float(cell) for cell in row[width:]] for row in rows]
    return Stream(path.name.startswith("timed_"), [row[:width] for row in rows], cells)


def program(stream: Stream) -> str:
    lines = [f"option(o{index}, {index})." for index in range(len(stream.cells[0]))]
    for number, (row, cells) in enumerate(zip(stream.features, stream.cells, strict=True)):
        values = ", ".join(value.replace("e+", "e") or "unknown" for value in row)
        lines.append(f"row({number}, {values}, {stream.best(cells)}, {cells}).")
    features = ", ".join(f"F{index}" for index in range(len(stream.features[0])))
    price, judge = (", failure_cost(100)", ".cost(Cell)") if stream.is_timed else ("", "Cell == 1")
    return "\n".join(lines) + PLANS.format(features=features, price=price, judge=judge)


def conatus(binary: str, stream: Stream) -> tuple[float, float]:
    """The mean regret, and the CPU seconds of one run."""
    with tempfile.TemporaryDirectory() as folder:
        idle, playing = Path(folder, "idle.asl"), Path(folder, "playing.asl")
        idle.write_text(program(stream))
        playing.write_text(program(stream) + "!play(0).")
        commands = [[binary, "run", str(playing), "--seed", str(seed)] for seed in SEEDS]
        printed = [subprocess.check_output(command, text=True) for command in commands]
        seconds = cpu_seconds(*commands[0]) - cpu_seconds(binary, "run", idle)
    return mean(float(line.split()[-1]) for line in printed), seconds


def wabbit_features(stream: Stream) -> list[str]:
    """Each number as its rank in the whole file, which favours the peer, and each name as itself."""
    columns = []
    for index, values in enumerate(zip(*stream.features, strict=True)):
        try:
            numbers = sorted(float(value) for value in values if value)
        except ValueError:
            columns.append([f"{index}={value}" for value in values])
            continue
        places = [
            bisect_left(numbers, float(value)) + bisect_right(numbers, float(value))
            if value
            else len(numbers)
            for value in values
        ]
        ranks = [12**0.5 * (place / max(2 * len(numbers), 1) - 0.5) for place in places]
        columns.append([f"{index}:{rank:.3f}" for rank in ranks])
    return ["shared |s one " + " ".join(row) for row in zip(*columns, strict=True)]


def wabbit(stream: Stream, seed: int) -> tuple[float, float]:
    shared, options = wabbit_features(stream), range(len(stream.cells[0]))
    actions, most = [f"|a o{option}" for option in options], max(map(max, stream.cells))
    learner, chance, regret = Workspace(WABBIT), random.Random(seed), 0.0
    start = time.process_time()
    for features, cells in zip(shared, stream.cells, strict=True):
        lines = [features, *actions]
        weights = learner.predict(lines)
        taken = chance.choices(options, weights)[0]
        loss = cells[taken] / most - 1 if stream.is_timed else -cells[taken]
        lines[taken + 1] = f"0:{loss}:{max(weights[taken], 1e-6)} {lines[taken + 1]}"
        learner.learn(lines)
        regret += abs(cells[taken] - stream.best(cells))
    return regret, time.process_time() - start


def main() -> None:
    print("| stream | regret | Vowpal Wabbit's | rows a second | times Vowpal Wabbit's |")
    for path in map(Path, sys.argv[2:]):
        stream = read(path)
        regret, seconds = conatus(sys.argv[1], stream)
        theirs, their_seconds = wabbit(stream, SEEDS[0])
        name, speed = path.name.split(".")[0], len(stream.cells) / seconds
        figures = f"{regret:,.0f} | {theirs:,.0f} | {speed:,.0f} | {their_seconds / seconds:.1f}"
        print(f"| `{name}` | {figures} |", flush=True)


if __name__ == "__main__":
    main()

"""A SunSpec battery and meter on loopback, sharing no code or register offsets with the client.

pysunspec2 lays out and scales the map, and pymodbus serves it. The first line printed is the port.
Each line of input is a JSON object of changes, such as {"gain": -1} or {"704.WSet_SF": 1}, and is
answered with the device's true state and the raw values of its points. It exits at the end of its input.
"""

import argparse
import asyncio
import json
import struct
import sys
import time
from typing import Any

from pymodbus.constants import ExcCodes
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice
from sunspec2.device import Model  # type: ignore[import-untyped]

# Raw register values. Every other point reads as "not implemented".
POINTS: dict[int, dict[str, Any]] = {
    1: {"Mn": "Example", "Md": "Peer", "Vr": "1.0", "SN": "PEER-0001"},
    103: {"W": 0, "W_SF": 0, "TmpCab": 31, "Tmp_SF": 0},
    124: {
        "WChaMax": 400, "WChaMax_SF": 1, "StorCtl_Mod": 0, "ChaState": 550, "ChaState_SF": -1,
        "OutWRte": 10000, "InWRte": 10000, "InOutWRte_SF": -2, "InOutWRte_RvrtTms": 0,
        "ChaGriSet": 0, "MinRsvPct": 0, "MinRsvPct_SF": -1,
    },
    203: {"W": -123, "W_SF": 1},
    213: {"W": 456.5},
    701: {"InvSt": 3, "W": 0, "W_SF": 0, "TmpCab": 285, "Tmp_SF": -1},
    702: {"WMaxRtg": 500, "WChaRteMaxRtg": 400, "WDisChaRteMaxRtg": 500, "W_SF": 1},
    704: {
        "WSetEna": 0, "WSetMod": 0, "WSet": 0, "WSet_SF": 0, "WSetPct": 0, "WSetPct_SF": -1,
        "WSetRvrt": 700, "WSetPctRvrt": 140, "WSetEnaRvrt": 1, "WSetRvrtTms": 0,
    },
    713: {"WHRtg": 100, "WH_SF": 2, "SoC": 600, "SoH": 900, "Pct_SF": -1, "Sta": 0},
    715: {"LocRemCtl": 0},
    802: {
        "WHRtg": 8, "WHRtg_SF": 3, "SoC": 61, "SoC_SF": 0, "V": 500, "V_SF": -1, "State": 3,
        "AChaMax": 60, "ADisChaMax": 120, "AMax_SF": 0,
    },
}  # fmt: skip


class Peer:
    """The device's registers and behaviour."""

    def __init__(self, model_ids: list[int], end_marker: bool) -> None:
        self.models = {i: Model(i) for i in model_ids}
        self.end_marker = end_marker
        self.quirks = {
            "gain": 1.0,
            "delay_s": 0.0,
            "reverts": 1.0,
            # Its power while it has no setpoint.
            "own_w": 0.0,
            # With a sign of 1 or -1, the meter shows the load less the battery's power.
            "meter_sign": 0.0,
            "load_w": 0.0,
            # It refuses writes of more registers than this, and perhaps those to ChaGriSet.
            "longest_write": 123.0,
            "locks_ban": 0.0,
        }
        self.writes = 0
        self.expires: float | None = None
        for model_id, model in self.models.items():
            model.L.value = len(model.get_mb()) // 2 - 2
            for name, value in POINTS[model_id].items():
                model.points[name].value = value

    def scaled(self, model_id: int, name: str) -> float:
        points = self.models[model_id].points
        return float(points[name].value * 10.0 ** points[points[name].sf].value)

    def setpoint(self) -> float:
        if (controls := self.models.get(704)) and controls.WSetEna.value == 1:
            if controls.WSetMod.value == 1:
                return self.scaled(704, "WSet")
            return self.scaled(704, "WSetPct") / 100 * self.scaled(702, "WMaxRtg")
        if (storage := self.models.get(124)) and storage.StorCtl_Mod.value == 3:
            percent = min(max(0, -self.scaled(124, "InWRte")), self.scaled(124, "OutWRte"))
            power = percent / 100 * self.scaled(124, "WChaMax")
            if storage.ChaGriSet.value != 1:
                return max(power, min(0, self.quirks["load_w"]))
            return power
        return self.quirks["own_w"]

    def power(self) -> float:
        if self.expires and time.monotonic() > self.expires and self.quirks["reverts"]:
            self.expires = None
            if controls := self.models.get(704):
                for name in ("WSetEna", "WSet", "WSetPct"):
                    controls.points[name].value = controls.points[name + "Rvrt"].value
            if storage := self.models.get(124):
                storage.StorCtl_Mod.value = 0
        return self.setpoint() * self.quirks["gain"]

    def encode(self) -> list[int]:
        power = self.power()
        for model_id in self.models.keys() & {701, 103}:
            model = self.models[model_id]
            model.W.value = round(power / 10.0 ** (model.W_SF.value or 0))
        if sign := self.quirks["meter_sign"]:
            self.models[203].W.value = round(sign * (self.quirks["load_w"] - power) / 10)
        data = b"SunS" + b"".join(model.get_mb() for model in self.models.values())
        data += b"\xff\xff\0\0" if self.end_marker else b""
        return list(struct.unpack(f">{len(data) // 2}H", data))

    def write(self, offset: int, values: list[int]) -> ExcCodes | None:
        self.writes += 1
        start = 2
        written = {}
        for model in self.models.values():
            for name, point in model.points.items():
                if 0 <= (at := start + point.offset - offset) < len(values):
                    written[name] = (point, values[at : at + point.len])
            start += model.L.value + 2
        if (
            len(values) > self.quirks["longest_write"]
            or (self.quirks["locks_ban"] and "ChaGriSet" in written)
            or any(point.value is None for point, _ in written.values())
        ):
            return ExcCodes.ILLEGAL_ADDRESS
        for name, (point, words) in written.items():
            point.set_mb(struct.pack(f">{point.len}H", *words))
            if name.endswith("RvrtTms"):
                self.expires = time.monotonic() + point.value if point.value else None
        return None

    async def access(
        self, _code: int, start: int, address: int, _count: int, registers: list[int], values: Any
    ) -> ExcCodes | None:
        await asyncio.sleep(self.quirks["delay_s"])
        words = self.encode()
        registers[: len(words)] = words
        return self.write(address - start, values) if values else None

    def change(self, changes: dict[str, Any]) -> dict[str, Any]:
        for key, value in changes.items():
            if "." in key:
                model_id, name = key.split(".")
                self.models[int(model_id)].points[name].value = value
            else:
                self.quirks[key] = value
        power = self.power()
        points = {
            f"{model_id}.{name}": model.points[name].value
            for model_id, model in self.models.items()
            for name in POINTS[model_id]
        }
        return {"power_w": power, "writes": self.writes, "points": points}


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=int, nargs="+", choices=POINTS)
    parser.add_argument("--base", type=int, default=40000)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--no-end", action="store_true", help="omit the end marker")
    options = parser.parse_args()
    peer = Peer(options.models, not options.no_end)
    data = SimData(options.base, values=peer.encode(), datatype=DataType.REGISTERS)
    device = SimDevice(1, simdata=[data], action=peer.access)
    server = ModbusTcpServer(device, address=("127.0.0.1", options.port))
    await server.serve_forever(background=True)
    listener: Any = server.transport
    print(listener.sockets[0].getsockname()[1], flush=True)
    while line := await asyncio.to_thread(sys.stdin.readline):
        print(json.dumps(peer.change(json.loads(line))), flush=True)
    await server.shutdown()


if __name__ == "__main__":
    asyncio.run(main())

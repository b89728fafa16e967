"""What a real H100 reported, from tests/fixtures/h100."""

import json
import time

from tests.hardware.vendors import parse_nvidia
from tests.support.harness import ROOT, benchd, json_lines
from tests.support.standins import HOST, Nvidia

FIXTURES = ROOT / "tests/fixtures/h100"
DEVICE = json.loads((FIXTURES / "device.json").read_text())
HOST_BOUND = "launch", "host-to-device", "device-to-host"


def test_nvidia_smi_and_benchd_had_the_same_facts():
    [card] = parse_nvidia((FIXTURES / "nvidia-smi-busy.xml").read_text())
    assert card.facts == {key: DEVICE[key] for key in card.facts}
    assert (card.sensors["power_w"], card.throttle, card.pids) == (458.85, set(), {713})
    assert set(card.faults.values()) == {False}


def test_the_answers_of_its_driver_give_the_same_device_and_no_finding(tmp_path):
    """It had one PCIe replay, and the virtual machine hid its NVLinks."""
    idle = {"clock": 345, "throttle": 1, "temperature": 42, "memory_used_mib": 480}
    power = {"power_mw": 70932, "instant_power_mw": 71138}
    links = dict.fromkeys(["nvlinks", "nvlink_recoveries", "nvlink_crc_errors"])
    gpus = Nvidia(tmp_path, uuid=DEVICE["id"], pcie_replays=1, **idle, **power, **links)
    gpus.set(HOST, driver="580.178.04")
    listed = json.loads(benchd("devices", "--json", env=gpus.env).stdout)[0]
    assert {key: listed[key] for key in DEVICE} == {**DEVICE, "pci": "0000:18:00.0"}
    [device] = json.loads(benchd("health", "--quick", "--json", env=gpus.env).stdout)["devices"]
    assert (device["verdict"], device["findings"]) == ("healthy", [])
    assert device["not_checked"] == ["nvlink", "memory", "compute", "bandwidth", "peers"]


def night_on(host, is_slowed, speed):
    """The real night under another name, with some of its records slowed."""
    date = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 60))
    for record in json_lines((FIXTURES / "health.jsonl").read_text()):
        record.pop("samples", None)
        record["run"]["id"] = host
        for metric, direction in record["directions"].items() if is_slowed(record) else []:
            record["metrics"][metric] *= speed if direction == "higher" else 1 / speed
        yield {**record, "date": date, "host": host, "device": f"GPU-{host}"}


def test_a_slow_core_or_memory_names_its_card_and_a_slow_host_does_not(aggregator):
    arithmetic = "fma", "matmul", "attention", "tensor-cores"
    aggregator.load(
        [
            *(record for good in "abcde" for record in night_on(good, lambda _: False, 1)),
            *night_on("core", lambda record: record["name"] in arithmetic, 0.9),
            *night_on("memory", lambda record: record["name"] not in arithmetic + HOST_BOUND, 0.9),
            *night_on("host", lambda record: record["name"] in HOST_BOUND, 0.6),
        ]
    )
    checks = {
        host["host"]: [finding["check"] for gpu in host["devices"] for finding in gpu["findings"]]
        for host in aggregator.get("health")["hosts"]
        if host["verdict"] == "degraded"
    }
    assert checks == {"core": ["compute"], "memory": ["bandwidth"]}

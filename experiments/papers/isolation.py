"""Slices against CAT with a noisy neighbour (Farshin et al., EuroSys 2019, section 7)."""

from collections import defaultdict

from .. import Json, machine
from ..process import native
from .definition import Chart, Findings, Settings

_ARMS = ("alone", "idle neighbour", "no isolation", "no isolation, again", "one slice", "two ways")


def run(settings: Settings) -> Findings:
    options = [f"--cpus={machine.allowed_cpus()[-1]}", f"--rounds={settings.runs}"]
    samples: Json = {"read": defaultdict(dict), "write": defaultdict(dict)}
    for eighths in (1,) if settings.quick else (1, 2, 4, 8):
        found = native("isolation", *options, f"--eighths={eighths}")
        if not found["slices"]:
            return Findings("skipped", notes=["Timing shows no slices on this machine."])
        for access, arms in found["cycles"].items():
            for arm in filter(arms.__contains__, _ARMS):
                samples[access][arm][f"{found['victim_bytes'] >> 10}"] = arms[arm]
    charts = [
        Chart(
            access,
            f"A victim's {access}s after a noisy neighbour's pass",
            "victim, KiB",
            "TSC cycles for each line",
            dict(arms),
        )
        for access, arms in samples.items()
    ]
    others = found["neighbour_bytes"] * (found["slices"] - 1) // found["slices"]
    notes = [
        f"The neighbour reads {others >> 20} MiB.",
        f"Skipped two ways: {found['no_cat']}."
        if found["no_cat"]
        else f"The victim's two ways are {found['cat_ways']}.",
    ]
    return Findings("measured", charts, notes)

"""A key-value store with its hot items placed (Farshin et al., EuroSys 2019, section 3.1)."""

from cli import installation
from cli.findings import Chart, Findings, UnavailableError, achieved, compared, differences, tally
from cli.runner import Runner, with_control

from ..benchmarks import kvs

_ARMS = with_control("stock", "nearest", "nearest-half")


def run(runner: Runner) -> Findings:
    if not installation.click() or runner.options.engine == "embedded":
        raise UnavailableError("the store runs only in FastClick")
    workloads = {f"{name} in turns": name for name in kvs.WORKLOADS}
    runs = runner.sweep(
        workloads, lambda step, dice: kvs.run_stores(runner, workloads[step], _ARMS, dice)
    )
    title = f"{kvs.keys_of(runner):,} values of 64 bytes"

    def chart(field: str, y_label: str, unit: float) -> Chart:
        samples = {
            arm: {
                workloads[step]: [run[arm][field] / unit for run in own]
                for step, own in runs.items()
            }
            for arm in _ARMS
        }
        return Chart(field, title, "Keys and requests", y_label, samples)

    cycles = chart("cycles", "Time for a request (TSC cycles)", 1)
    count = len(workloads) * (len(_ARMS) - 2)
    estimates = {
        name: {arm: compared(cycles.samples[arm][name], baseline, count) for arm in _ARMS[1:]}
        for name, baseline in cycles.samples["stock"].items()
    }
    nearest = tally(one["nearest"] for one in estimates.values())
    return Findings(
        f"With its hot items in the nearest slice, the store is {nearest}.",
        [
            differences("differences", "The store's cycles, against stock", "Placement", estimates),
            chart("tps", "Transactions (million/s)", 1e6),
            cycles,
        ],
        ["One core runs LoadGen, the store and a check of every answer. Cycles are the store's."],
        {
            arm: achieved([run[arm]["layout"] for own in runs.values() for run in own])
            for arm in _ARMS
        },
    )

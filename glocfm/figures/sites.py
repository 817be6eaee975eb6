"""Tables about real sites: as people install them, with faulty hardware, and as they were measured."""

import numpy as np

from common.reports.report import Report
from common.reports.results import Result
from glocfm.dataset.impairments import HARDWARE, HELD_OUT
from glocfm.figures.tables import ERRORS, error_cells

RADIUS = ["radius90 covers", "Median radius90", "90th percentile of the error"]


def stage(result: Result) -> str:
    labels = result.setting.get("labels")
    if labels is None:
        return "As it is" if "impairment" in result.setting or result.dataset != "rooms" else "A perfect site"
    return "Calibrated, no labels" if labels == "0" else f"Calibrated, {labels} known positions"


def mean_table(report: Report, title: str, results: list[Result]) -> None:
    cells = {(r.method, stage(r)): report.cell(r, "mean", interval=r.dataset == "rooms") for r in results}
    methods, stages = (list(dict.fromkeys(keys)) for keys in zip(*cells))
    report.table(title, ["Method", *stages], [[m, *(cells.get((m, s), "") for s in stages)] for m in methods])


def radius_cells(report: Report, result: Result) -> list[str]:
    radius, error = result.tables[0]["radius90"].median(), np.quantile(result.errors, 0.9)
    return [report.cell(result, "coverage90"), f"{radius:.3f}", f"{error:.3f}"]


def installed(report: Report) -> None:
    report.text(
        "Mean 3D error in metres (95% interval) on this project's test rooms, as installed in an afternoon: antennas "
        "of any phase with gains off by 1 dB, positions off by 5 cm, headings by 5° and tilts by 2°. Each room is "
        "calibrated once on its own 128 samples, without clocks, and every method gets that calibration. Labelled "
        "samples are not scored. GLocFM+ has the weights of `locate`. Direct-path ML and GLocFM need the time of "
        "flight, so they are also scored with a shared clock; beamforming is the direct-path search without one."
    )
    mean_table(
        report,
        "No shared clock",
        report.select(impairment=None, clocks="free") + report.select(impairment="installed"),
    )
    wired = report.select(impairment=None, clocks=None) + report.select(impairment="installed-synchronised")
    mean_table(report, "With a shared clock", wired)
    rows = [
        [
            ", ".join(f"{key}={x}" for key, x in r.setting.items()) or "clean",
            *error_cells(report, r),
            *radius_cells(report, r),
        ]
        for r in report.select("GLocFM+")
        if r.setting != {"impairment": "installed"}  # which glocfm.locate refuses
    ]
    report.table("GLocFM+, with the radius that glocfm.locate gives", ["Condition", *ERRORS, *RADIUS], rows)


def hardware(report: Report) -> None:
    report.text(
        "Mean 3D error in metres on this project's test rooms, with four synchronised receivers and simulated faults, "
        "which docs/hardware.md defines. Methods have Table 1's weights, which saw perfect radios only, except for the "
        "last two rows. `GLocFM+ (locate)` is the shipped network on single samples. `glocfm.locate` adds what the "
        "command learns from a whole file: the receivers' filters and delays, and the correction of the radius."
    )
    results = {(row_name(r), r.setting.get("impairment", "none")): r for r in report.results}
    methods, faults = (list(dict.fromkeys(keys)) for keys in zip(*results))

    def table(title: str, names: list[str], wanted: tuple[str, ...], metric: str = "mean") -> None:
        columns = [fault for fault in faults if fault in wanted]
        rows = [
            [m, *(report.cell(results[m, f], metric) if (m, f) in results else "" for f in columns)]
            for m in names
        ]
        report.table(title, ["Method", *columns], rows)

    trained_with = ("none", *HARDWARE, "hardware")
    table("Faults that no method was trained with", methods, ("none", *HELD_OUT))
    table("Faults that the weights of locate were trained with", methods, trained_with)
    table("The share of the errors within radius90", methods[-2:], (*trained_with, *HELD_OUT), "coverage90")


def row_name(result: Result) -> str:
    return f"{result.method} ({result.setting['weights']})" if "weights" in result.setting else result.method


def measured(report: Report) -> None:
    report.text(
        "Mean error in metres on Bluetooth channels measured by Yi Jin (github.com/Jennyee1/Indoor-3d-Direct-"
        "Positioning): two rooms, with ten positions each and ten samples a position. No weights were trained on "
        "them. The calibration was developed on BreakRoom, and AnterRoom was only scored. "
        "Every method gets the same one, made from the room's own "
        "samples. With known positions, five calibrate and the other five are scored, and then they change places."
    )
    rooms = list(report.results[0].tables[0]["group"].unique())
    for room in (None, *rooms):
        for height, words in ((None, "3D"), ("known", "height known")):
            results = [r.subset("group", room) if room else r for r in report.select(height=height)]
            mean_table(report, f"{room or 'Both rooms'}, {words}", results)
    rows = [
        [stage(r), r.setting.get("height", "unknown"), *radius_cells(report, r)]
        for r in report.select("GLocFM+")
    ]
    report.table("GLocFM+'s radius, as glocfm.locate gives it", ["Both rooms", "Height", *RADIUS], rows)

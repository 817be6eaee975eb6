"""Tables that the paper doesn't have."""

from common.reports.report import SEED_HEADER, Report, training_minutes
from common.reports.results import Result
from glocfm.figures.tables import (
    ERRORS,
    error_cells,
    variant_of,
)


def field(report: Report) -> None:
    report.text(
        "Mean 3D error in metres on this project's test rooms, with four receivers. Every method that learns was "
        "trained on with all the impairments, then tested under each alone and under all (field)."
    )
    names = list(dict.fromkeys(result.setting.get("impairment") for result in report.results))
    rows = []
    for method in dict.fromkeys(result.method for result in report.results):
        results = [report.select(method, impairment=name)[0] for name in names]
        rows.append([method, *(report.cell(result, "mean") for result in results)])
    report.table("Each impairment", ["Method", *(name or "none" for name in names)], rows)
    results = report.select(impairment="field")
    plus = report.select("GLocFM+", impairment="field")[0]
    rows = [
        [r.method, *error_cells(report, r), plus.change_from(r), training_minutes(r.records[0])[1]]
        for r in results
    ]
    header = ["Method", *ERRORS, "GLocFM+'s mean against it", "Core-minutes with impairments"]
    report.table("All impairments together", header, rows)


def locate(report: Report) -> None:
    report.text(
        "The one set of weights that `glocfm.locate` ships, on this project's test rooms. Unless a row says "
        "otherwise there are four synchronised 4×4 receivers, 80 MHz, an exact scan and an unknown height. "
        "With two arrays, the receivers take turns. The radius is the network's, before a file corrects it. "
        "The constant radius is the best one for these very errors."
    )
    rows = [
        [
            ", ".join(f"{key}={value}" for key, value in result.setting.items() if key != "weights")
            or "clean",
            *error_cells(report, result),
            *report.radius_cells(result),
        ]
        for result in report.results
    ]
    report.table(
        "GLocFM+ as shipped",
        ["Condition", *ERRORS, "radius90 covers", "Pinball loss", "With a constant radius"],
        rows,
    )


def ablation(report: Report) -> None:
    report.text(
        "GLocFM+ with one addition taken away, all on one short schedule. Errors in metres on the validation rooms."
    )
    for receivers in (4, 3):
        results = report.select(receivers=receivers)
        rows = [[variant_of(r), *error_cells(report, r), r.change_from(results[0])] for r in results]
        report.table(f"{receivers} receivers", ["Variant", *ERRORS, "Change in the mean"], rows)


def seeds(report: Report) -> None:
    report.text("Mean 3D error in metres on this project's test rooms, for each training seed.")
    results = sorted(report.results, key=lambda result: result.setting["receivers"], reverse=True)
    rows = [
        [
            result.method,
            result.setting["receivers"],
            *report.seed_cells(result, 4),
            report.select("GLocFM", receivers=result.setting["receivers"])[0].change_from(result),
        ]
        for result in results
    ]
    report.table("Seeds", ["Method", "Receivers", *SEED_HEADER, "GLocFM's mean against it"], rows)
    rows = [
        [result.method, record["config"]["seed"], *training_minutes(record)]
        for result in report.select(receivers=4)
        for record in result.records
    ]
    report.table("Training time", ["Method", "Seed", "Minutes", "Core-minutes"], rows)


def tuning(report: Report) -> None:
    report.text(
        "The search for each baseline's learning rate: mean validation error in metres after a short schedule."
    )
    for dataset in ("rooms", "nerf2"):
        results = report.select(dataset=dataset)
        rates = sorted({result.setting["learning_rate"] for result in results}, key=float)
        rows = [
            [
                method,
                *(
                    "".join(
                        report.cell(r, "mean") for r in report.select(method, dataset, learning_rate=rate)
                    )
                    for rate in rates
                ),
            ]
            for method in dict.fromkeys(result.method for result in results)
        ]
        report.table(dataset, ["Method", *rates], rows)


def idea(report: Report) -> None:
    report.ranking("Mean error in metres: short runs on eight validation rooms, full runs on the test rooms")


def reflections(report: Report) -> None:
    report.text(
        "GLocFM with its one-bounce prior (Eq. 9–10), and trained again with the direct path alone. Mean errors in "
        "metres on this project's test rooms; the short runs are on eight validation rooms. One seed each, and all "
        "trained with three or four receivers."
    )
    pairs = list(zip(report.select(paths=None), report.select(paths="direct")))

    def cells(both: Result, direct: Result) -> list[str]:
        return [report.cell(both, "mean", 4), report.cell(direct, "mean", 4), direct.change_from(both)]

    header = ["With reflections", "Direct path alone", "Change without them"]
    rows = [[both.method, both.setting.get("receivers", 4), *cells(both, direct)] for both, direct in pairs]
    report.table("By scorer and receivers", ["Model", "Receivers", *header], rows)
    rows = [
        [both.method, 4 - seen, *cells(both.subset("los", seen), direct.subset("los", seen))]
        for both, direct in pairs
        if both.setting.get("receivers") == "4"
        for seen in sorted(set(both.tables[0]["los"]), reverse=True)
    ]
    report.table("By how many of four links are blocked", ["Model", "Blocked", *header], rows)

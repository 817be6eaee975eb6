"""The paper's three tables."""

from common.reports.entries import write_errors
from common.reports.report import Report, training_minutes
from common.reports.results import Result
from glocfm.figures.published import NOT_THEIR_ROOMS, PAPER_METHODS

ERRORS = ["Mean (95% interval)", "Median", "RMSE"]
USES_VALIDATION_LABELS = ("Nearest neighbour", "GLocFM+")


def error_cells(report: Report, result: Result) -> list[str]:
    return [
        report.cell(result, "mean", 4, interval=True),
        *(report.cell(result, m, 4) for m in ("median", "rmse")),
    ]


def milliseconds_per_fix(result: Result) -> str:
    return f"{1000 * result.records[0]['cost']['seconds'] / len(result.tables[0]):.1f}"


def table1(report: Report) -> None:
    for dataset in sorted({result.dataset for result in report.results}, key=lambda name: name != "rooms"):
        report.text(
            f"3D error in metres, in rooms that no method has seen. {NOT_THEIR_ROOMS}"
            if dataset == "rooms"
            else "3D error in metres in your own rooms. Each method trained in them, and is scored at other places."
        )
        results = sorted(
            report.select(dataset=dataset), key=lambda r: r.setting.get("receivers", ""), reverse=True
        )
        for title, in_paper in (("the paper's methods", True), ("our additions", False)):
            rows = []
            for result in (result for result in results if (result.method in PAPER_METHODS) == in_paper):
                used = result.setting.get("receivers")
                ours = report.select("GLocFM", dataset, receivers=used)
                versus = ours[0].change_from(result) if ours else ""
                cells = [*error_cells(report, result), report.paper_cell(result, "mean", 4), versus]
                rows.append([result.method, used or "all", *cells])
            header = ["Method", "Receivers", *ERRORS, "Paper's mean", "GLocFM's mean against it"]
            report.table(f"Table 1 on {dataset}: {title}", header, rows, main=True)
    write_errors(report.out / "glocfm_table1.errors.csv.gz", report.select(dataset="rooms"))

    for receivers in (4, 3):
        results, counts = report.select(dataset="rooms", receivers=receivers), range(receivers + 1)
        rows = [
            [result.method, *(report.cell(result.subset("los", n), "mean") for n in counts)]
            for result in results
        ]
        if results:
            full = max(results, key=lambda result: len(result.tables[0])).tables[0]
            rows.append(["Samples", *((full["los"] == n).sum() for n in counts)])
        header = ["Method", *(f"{n} of {receivers}" for n in counts)]
        report.table(f"Mean error by how many of {receivers} receivers have line of sight", header, rows)

    results = [
        result for result in report.select(dataset="rooms", receivers=4) if "cost" in result.records[0]
    ]
    rows = []
    for result in results:
        record = result.records[0]
        steps = sum(stage["steps"] for stage in record["stages"])
        trained = [steps or "", *training_minutes(record), record["hardware"] if steps else ""]
        rows.append([result.method, f"{record['parameters']:,}", *trained, milliseconds_per_fix(result)])
    header = ["Method", "Parameters", "Steps", "Training (min)", "Core-minutes", "Trained on", "ms per fix"]
    report.table("Cost", header, rows)
    machines = ", ".join(sorted({result.records[0]["cost"]["hardware"] for result in results}))
    report.text(
        f"Time per fix includes each room's set-up, shared among its samples, and was measured on: {machines}. "
        "Training minutes are by the clock. Core-minutes are processor time, "
        "where the run recorded it; glocfm_seeds has them for GLocFM's schedule."
    )


def table2(report: Report) -> None:
    report.text(
        "3D error in metres on the measured RFID spectra of NeRF² (Zhao, An, Pan and Yang, MobiCom 2023)."
    )
    header = ["Method", "Labels", *ERRORS, "Within 0.1 m", "Paper's mean", "Paper's within 0.1 m"]

    def rows(results: list[Result]) -> list[list[str]]:
        return [
            [
                result.method
                + " without channel recovery" * ("recovery" in result.setting)
                + "†" * (result.method in USES_VALIDATION_LABELS),
                f"{float(result.setting.get('labels', 1)):.0%}",
                *error_cells(report, result),
                report.cell(result, "within_0.1", interval=True),
                report.paper_cell(result, "mean", 4),
                report.paper_cell(result, "within_0.1"),
            ]
            for result in results
        ]

    authors = report.select(dataset="nerf2")
    report.table(
        "Table 2: the authors' split", header, rows([r for r in authors if r.method in PAPER_METHODS])
    )
    report.table(
        "Our additions, on the same split",
        header,
        rows([r for r in authors if r.method not in PAPER_METHODS]),
    )
    blocked = rows(report.select(dataset="nerf2-blocked"))
    report.table("Blocked split: whole 0.25 m cubes held out", header[:-2], [row[:-2] for row in blocked])
    report.text(
        "† Also looks up the validation samples' labels, which the others use only to choose their weights."
    )
    for dataset in ("nerf2", "nerf2-blocked"):
        for plus, nearest in zip(
            report.select("GLocFM+", dataset, recovery=None),
            report.select("Nearest neighbour", dataset, labels=None),
        ):
            report.text(
                f"On {dataset}, GLocFM+ changes the mean error of nearest neighbour by {plus.change_from(nearest)}."
            )


def variant_of(result: Result) -> str:
    name = [result.method] * (result.method != result.records[0]["method"])
    tags = [f"{key}={value}" for key, value in result.setting.items() if key not in ("receivers", "schedule")]
    return ", ".join(name + tags) or "reference"


def table3(report: Report) -> None:
    report.text(
        f"GLocFM's variants with four receivers, each trained from scratch. Errors in metres. {NOT_THEIR_ROOMS}"
    )
    header = ["Variant", *ERRORS, "Change in the mean", "Paper's mean", "Parameters", "GFLOP"]
    for title, schedule in (
        ("Table 3, on the schedule of Table 1", None),
        ("Our addition: what each departure from Eq. 16–19 buys, on an eighth of that schedule", "short"),
    ):
        results = report.select(schedule=schedule)
        rows = [
            [
                variant_of(result),
                *error_cells(report, result),
                result.change_from(results[0]),
                report.paper_cell(result, "mean", 4),
                f"{result.records[0]['parameters']:,}",
                result.records[0]["gflop"],
            ]
            for result in results
        ]
        report.table(title, header, rows)
    report.text("GFLOP counts the matrix products of one fix in a new room.")

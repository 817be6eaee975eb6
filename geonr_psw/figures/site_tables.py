"""Our own tables: seeds, rays as receivers report them, measured rays, maps and several stations."""

from dataclasses import replace

import pandas as pd

from common.reports.report import SEED_HEADER, Report
from common.reports.results import Result
from geonr_psw.figures.accuracy_tables import by_coverage
from geonr_psw.figures.cells import PLUS, RAYS, budget

ERRORS = ["Mean (95% interval)", "Median", "RMSE"]
UNKNOWNS = {
    "estimated": "Neither",
    "unknown-clock": "Clock",
    "unknown-heading": "Heading",
    "unknown-both": "Both",
}
HELD_OUT = {"scattered": "Every fifth position", "stretch": "A fifth of the walk"}
SNAPSHOT_SLAM_RMSE_M = 0.358


def named(result: Result) -> str:
    return result.method + ", tracked" * ("tracking" in result.setting)


def errors(report: Report, result: Result) -> list[str]:
    """Under ERRORS, and then the coverage of radius90."""
    cells = [
        report.cell(result, "mean", interval=True),
        *(report.cell(result, m) for m in ("median", "rmse")),
    ]
    return [*cells, report.cell(result, "coverage90") * (result.method == PLUS)]


def seeds(report: Report) -> None:
    rows = [
        [
            result.dataset + f", {result.setting.get('band')} GHz" * ("band" in result.setting),
            RAYS[result.setting.get("impairment")],
            named(result),
            *report.seed_cells(result, 3),
            *(
                report.cell(part, "coverage90") * (result.method == PLUS)
                for part in (result, result.subset("los", 0))
            ),
        ]
        for result in report.results
    ]
    header = ["Data", "Rays", "Method", *SEED_HEADER, "radius90 covers", "Of blocked links"]
    report.table("Mean test error in metres, by training seed", header, sorted(rows, key=lambda row: row[:2]))


def unknowns(report: Report) -> None:
    report.text(
        "The streets at 2.8 GHz with estimated rays. An unknown clock counts delays from the first ray, and an "
        "unknown heading turns each link's arrival azimuths by any angle. The GNN and the solver are trained or "
        "tuned for each case. GeoNR-PSW+ is the one shipped model, and is not told which case it has."
    )
    rows = [
        [label, result.method, *errors(report, result)]
        for name, label in UNKNOWNS.items()
        for result in report.results
        if result.setting.get("tested_with", result.setting["impairment"]) == name
    ]
    report.table("Test error in metres", ["Unknown", "Method", *ERRORS, "radius90 covers"], rows)


def measured(report: Report) -> None:
    report.text(
        "45 positions, indoors and in 2D, measured at 60 GHz by Kaltiokallio and others (Robust snapshot radio SLAM, "
        "arXiv 2404.10291). The clock and the heading are unknown. Each position is tested once, in five folds that "
        "train on about 30 others and validate on 6. The positions lie half a metre apart along one walk, so every "
        "fifth has labelled neighbours, and most of a fifth of the walk has none. The authors' method needs no labels."
    )
    rows = [["", "The authors' figure", "", "", f"{SNAPSHOT_SLAM_RMSE_M:.3f}", ""]]
    for held_out, label in HELD_OUT.items():
        for method in dict.fromkeys(result.method for result in report.results):
            folds = report.select(method, held_out=held_out)
            table = pd.concat([fold.tables[0] for fold in folds], ignore_index=True)
            table["group"] = table.index
            pooled = replace(
                folds[0], dataset="snapshot-slam", setting={"held_out": held_out}, tables=[table]
            )
            rows.append([label, method, *errors(report, pooled)])
    report.table("Error in metres", ["Held out", "Method", *ERRORS, "radius90 covers"], rows)


def from_map(report: Report) -> None:
    report.text(
        "The streets at 2.8 GHz with estimated rays. The map is a copy in which every building is a little off, the "
        "materials are shuffled, and there is no traffic and no lane. Every method trains on the same 15,000 links "
        "traced in it, and on a share of the real links' labels. GeoNR-PSW+ also maps the unlabelled real links."
    )
    rows = [
        [
            result.setting.get("labels", "1"),
            "yes" if "map" in result.dataset else "no",
            named(result),
            *errors(report, result),
        ]
        for result in report.select(band="2.8", trained_on=None)
    ]
    report.table("Test error in metres", ["Labels", "Map", "Method", *ERRORS, "radius90 covers"], rows)
    reached = report.select(band="60")[0]
    rows = [
        ["yes" if "map" in result.dataset else "no", *by_coverage(report, result, reached)[2:]]
        for result in report.select(trained_on="60")
    ]
    title = "GeoNR-PSW+ from a 60 GHz survey, on the 2.8 GHz links: mean error by whether 60 GHz reaches them"
    report.table(title, ["Map", "Reached", "Not reached", "Share not reached"], rows)
    report.text(budget(report.results))


def stations(report: Report) -> None:
    report.text(
        "The streets' 2.8 GHz test links with estimated rays, as the first one, two or three stations hear them. "
        "One model knows all three. Every station has its own clock offset and heading error."
    )
    rows = [
        [
            result.setting["stations"],
            named(result),
            *errors(report, result),
            result.change_from(report.select(stations=1, tracking=result.setting.get("tracking"))[0]),
        ]
        for result in report.results
    ]
    report.table(
        "Test error in metres", ["Stations", "Method", *ERRORS, "radius90 covers", "Against one"], rows
    )


TABLES = {"seeds": seeds, "unknowns": unknowns, "measured": measured, "map": from_map, "stations": stations}

"""Tables 3 and 4."""

import itertools
from dataclasses import replace

import numpy as np

from common import runs
from common.reports.entries import write_errors
from common.reports.report import Report
from common.reports.results import Result
from geonr_psw.figures.cells import (
    DISTANCE_LOSS,
    LONG,
    PAPER,
    PLUS,
    RAYS,
    beside_paper,
    budget,
    headings,
    method_of,
)
from geonr_psw.figures.published import BANDS, METRICS

BOTH_SPLITS = [*headings(METRICS, "Val"), *headings(METRICS, "Test")]


def both_splits(report: Report, method: str, dataset: str, **setting: str | None) -> list[str]:
    found = (
        report.select(method, dataset, split=split, tracking=None, **setting) for split in ("val", "test")
    )
    return [cell for results in found for cell in beside_paper(report, results, METRICS)]


def table3(report: Report, dataset: str) -> None:
    def rows(method: str, impairment: str | None) -> list[list[str]]:
        cases = [(band, None) for band in BANDS] + list(itertools.permutations(BANDS))[::-1]
        return [
            [
                f"{trained_on} GHz → {band} GHz" if trained_on else f"{band} GHz",
                *both_splits(
                    report, method, dataset, band=band, trained_on=trained_on, impairment=impairment
                ),
            ]
            for band, trained_on in cases
        ]

    report.table(
        f"Table 3 on {dataset}: GeoNR-PSW's error in metres [the paper's]",
        ["Band", *BOTH_SPLITS],
        rows(PAPER, None),
    )
    additions = [
        [method, RAYS[impairment], *row]
        for method, impairment in ((PLUS, None), (PAPER, "estimated"), (PLUS, "estimated"))
        for row in rows(method, impairment)
    ]
    report.table(f"Our additions on {dataset}", ["Method", "Rays", "Band", *BOTH_SPLITS], additions)
    across = report.select(dataset=dataset, split="test", band="2.8", trained_on="60")
    report.table(
        f"60 GHz → 2.8 GHz on {dataset}, by whether 60 GHz reaches the link: mean test error in metres",
        ["Method", "Rays", "Reached", "Not reached", "Share not reached"],
        [
            by_coverage(report, result, report.select(dataset=dataset, split="test", band="60")[0])
            for result in across
        ],
    )
    report.text(budget(report.select(dataset=dataset)))


def by_coverage(report: Report, result: Result, reached: Result) -> list[str]:
    """Where the training band has no signal, a model has no labels either."""
    places = set(map(tuple, reached.tables[0][runs.TRUTH].to_numpy()))
    flags = np.array([tuple(place) in places for place in result.tables[0][runs.TRUTH].to_numpy()], int)
    marked = replace(result, tables=[table.assign(reached=flags) for table in result.tables])
    means = [report.cell(marked.subset("reached", flag), "mean", 2) for flag in (1, 0)]
    return [result.method, RAYS[result.setting.get("impairment")], *means, f"{1 - flags.mean():.1%}"]


def table4(report: Report, dataset: str) -> None:
    bands = dict.fromkeys(result.setting.get("band") for result in report.select(dataset=dataset))
    rows = [
        [f"{band} GHz", method, *both_splits(report, method, dataset, band=band, impairment=None)]
        for band in filter(None, bands)
        for method in ("MLP", "GNN", "CNN", "kNN", PAPER, LONG, DISTANCE_LOSS)
        if report.select(method, dataset, band=band)
    ]
    report.table(
        f"Table 4 on {dataset}: error in metres [the paper's]", ["Band", "Method", *BOTH_SPLITS], rows
    )
    for impairment, band in itertools.product(RAYS, bands):
        found = report.select(dataset=dataset, band=band, impairment=impairment, split="test")
        where = f"{dataset}, {band} GHz" if band else dataset
        report.table(
            f"Our additions: {where}, {RAYS[impairment]} rays, test error in metres",
            ["Method", "Mean (95% interval)", *headings(METRICS[1:]), "Mean, line of sight", "Mean, blocked"],
            [by_line_of_sight(report, result) for result in found],
        )
    report.table(
        f"GeoNR-PSW+'s radius90 on {dataset}, test split",
        [
            "Setting",
            "Coverage (95% interval)",
            "Of blocked links",
            "Median radius (m)",
            "Pinball loss (m)",
            "Best constant radius's loss (m)",
        ],
        [calibration(report, result) for result in report.select(PLUS, dataset, split="test")],
    )
    report.text(budget(report.select(dataset=dataset)))
    if dataset == "streets":
        write_errors(
            report.out / "geonr_table4.errors.csv.gz",
            report.select(dataset=dataset, split="test", tracking=None),
        )


def by_line_of_sight(report: Report, result: Result) -> list[str]:
    return [
        (method_of(result.records[0]) if result.method == PLUS else result.method)
        + (", tracked" if "tracking" in result.setting else ""),
        report.cell(result, "mean", 3, interval=True),
        *(report.cell(result, metric, 3) for metric in METRICS[1:]),
        *(report.cell(result.subset("los", flag), "mean", 3) for flag in (1, 0)),
    ]


def calibration(report: Report, result: Result) -> list[str]:
    """The constant radius is the test errors' own 90th percentile, so it has hindsight on its side."""
    radius = np.concatenate([table["radius90"] for table in result.tables])
    setting = ", ".join(f"{key}={value}" for key, value in sorted(result.setting.items()))
    coverage, *losses = report.radius_cells(result)
    return [
        setting or "exact",
        coverage,
        report.cell(result.subset("los", 0), "coverage90"),
        f"{np.median(radius):.3f}",
        *losses,
    ]

"""Pieces that the tables share."""

from collections.abc import Sequence

from common.reports.report import Report
from common.reports.results import Result

PAPER, PLUS = "GeoNR-PSW", "GeoNR-PSW+"
LONG, DISTANCE_LOSS = "GeoNR-PSW, 171 epochs", "GeoNR-PSW, distance loss, 9 epochs"
HEADINGS = {"mean": "Mean", "median": "Median", "rmse": "RMSE", "p90": "P90", "max": "Max"}
SPLIT_NAMES = {"val": "validation", "test": "test"}
RAYS = {None: "exact", "estimated": "estimated"}


def method_of(record: dict) -> str:
    """The run's method, saying so if GeoNR-PSW+ has no radio map."""
    alone = record["method"] == PLUS and not record["config"]["plus"].get("radio_map")
    return record["method"] + " (the network alone)" * alone


def headings(metrics: Sequence[str], prefix: str = "") -> list[str]:
    return [f"{prefix} {HEADINGS[metric]}".strip() for metric in metrics]


def beside_paper(report: Report, found: Sequence[Result], metrics: Sequence[str]) -> list[str]:
    """Our figures for the one result found, each followed by the paper's in square brackets."""
    if not found:
        return [""] * len(metrics)
    pairs = [(report.cell(found[0], metric, 2), report.paper_cell(found[0], metric, 2)) for metric in metrics]
    return [f"{ours} [{theirs}]" if theirs else ours for ours, theirs in pairs]


def budget(results: Sequence[Result]) -> str:
    """The training budget, as the runs recorded it."""
    records = [record for result in results for record in result.records if record.get("stages")]
    budgets = {
        "{}, {:,} steps of {batch_size} links".format(
            method_of(record),
            len(record["stages"]) * record["config"]["schedule"]["steps"],
            **record["config"],
        )
        for record in records
    }
    hardware = sorted({record["hardware"] for record in records})
    return (
        f"Budget of each run, with one seed: {'; '.join(sorted(budgets))}. Trained on: {'; '.join(hardware)}."
    )

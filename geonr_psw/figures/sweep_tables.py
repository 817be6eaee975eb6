"""Tables 5 to 7, the alignment ladder, the ablation of GeoNR-PSW+ and the baselines' tuning."""

import itertools

from common import metrics
from common.reports.report import Report
from common.reports.results import Result
from geonr_psw.figures.cells import (
    LONG,
    PAPER,
    PLUS,
    RAYS,
    SPLIT_NAMES,
    beside_paper,
    budget,
    headings,
    method_of,
)
from geonr_psw.figures.published import BANDS, METRICS, TABLE_6_METRICS

READINGS = {
    "head_shots": "k reference links an episode fine-tune the head (Section 3.4)",
    "shots": "k exemplars in the prompt (Section 2.3)",
}


def few_shot_results(report: Report, dataset: str, reading: str, band: str, split: str) -> list[Result]:
    """In order of k, from 0."""
    other = dict.fromkeys(READINGS.keys() - {reading})
    found = report.select(PAPER, dataset, band=band, split=split, **other)
    return sorted(found, key=lambda result: int(result.setting[reading]))


def change(report: Report, result: Result, reference: Result, metric: str) -> float:
    """In per cent. Negative is better."""
    return 100 * (report.measure(result, metric)[0] / report.measure(reference, metric)[0] - 1)


def table5(report: Report, dataset: str) -> None:
    header = ["Band", "k", *headings(METRICS[:3]), *(f"Δ{name} (%)" for name in headings(METRICS[:3]))]

    def rows(band: str, found: list[Result]) -> list[list]:
        return [
            [f"{band} GHz", k, *beside_paper(report, [result], METRICS[:3])]
            + [f"{change(report, result, found[0], metric):+.1f}" if k else "" for metric in METRICS[:3]]
            for k, result in enumerate(found)
        ]

    report.table(
        f"Table 5 on {dataset}, after 171 epochs at 2.8 GHz: {READINGS['head_shots']}; test error in metres",
        header,
        [row for band in BANDS for row in rows(band, report.select(LONG, dataset, band=band))],
    )
    for (reading, meaning), (split, split_name) in itertools.product(READINGS.items(), SPLIT_NAMES.items()):
        report.table(
            f"Short runs on {dataset}: {meaning}; {split_name} error in metres [the paper's]",
            header,
            [
                row
                for band in BANDS
                for row in rows(band, few_shot_results(report, dataset, reading, band, split))
            ],
        )
    report.text(budget(report.select(dataset=dataset)))


def table6(report: Report, dataset: str) -> None:
    def rows(method: str, impairment: str | None) -> list[list[str]]:
        lines = []
        for result in report.select(method, dataset, impairment=impairment, split="test"):
            same = [other for other in report.select(method, dataset) if other.setting == result.setting]
            validation = [other for other in same if other.split == "val"]
            cells = [
                cell
                for found in (validation, [result])
                for cell in beside_paper(report, found, TABLE_6_METRICS)
            ]
            labels = result.setting.get("labels", "1") + (
                ", self-trained" if "self_training" in result.setting else ""
            )
            lines.append([method_of(result.records[0]), f"{result.setting['band']} GHz", labels, *cells])
        return lines

    header = ["Band", "Labels", *headings(TABLE_6_METRICS, "Val"), *headings(TABLE_6_METRICS, "Test")]
    report.table(
        f"Table 6 on {dataset}: GeoNR-PSW's error in metres [the paper's]",
        header,
        [row[1:] for row in rows(PAPER, None)],
    )
    additions = [
        [row[0], RAYS[impairment], *row[1:]]
        for method, impairment in ((PLUS, None), (PAPER, "estimated"), (PLUS, "estimated"))
        for row in rows(method, impairment)
    ]
    report.table(f"Our additions on {dataset}", ["Method", "Rays", *header], additions)
    report.text(budget(report.select(dataset=dataset)))


def values_of(results: list[Result], key: str) -> list[str]:
    return list(dict.fromkeys(result.setting[key] for result in results))


def table7(report: Report, dataset: str) -> None:
    rows = [
        [f"`{layout}`"]
        + [
            c
            for band in BANDS
            for c in beside_paper(report, report.select(PAPER, dataset, layout=layout, band=band), METRICS)
        ]
        for layout in values_of(report.select(PAPER, dataset), "layout")
    ]
    header = ["Layout", *(name for band in BANDS for name in headings(METRICS, f"{band} GHz"))]
    report.table(f"Table 7 on {dataset}: validation error in metres [the paper's]", header, rows)
    report.text(budget(report.select(dataset=dataset)))


def against(report: Report, result: Result, reference: Result) -> list[str]:
    """The mean, the median, and the mean's paired difference from the reference's."""
    value, low, high = metrics.interval(result.resampled("mean") - reference.resampled("mean"))
    difference = "" if result is reference else f"{value:+.2f} ({low:+.2f} to {high:+.2f})"
    return [report.cell(result, "mean", 2), report.cell(result, "median", 2), difference]


def ladder(report: Report, dataset: str) -> None:
    rows = [
        [step]
        + [
            cell
            for band in BANDS
            for cell in against(
                report, *(report.select(PAPER, dataset, band=band, step=s)[0] for s in (step, "few-shot"))
            )
        ]
        for step in values_of(report.select(PAPER, dataset), "step")
    ]
    header = [
        "Step",
        *(f"{band} GHz {name}" for band in BANDS for name in ("Mean", "Median", "Δ mean (95% interval)")),
    ]
    report.table(f"The alignment ladder on {dataset}: validation error in metres", header, rows[:5])
    report.table("Controls: one change to the full model", header, rows[5:])
    report.text(
        "Each rung adds to the one above, and `few-shot` is the full model, from which Δ is measured."
    )
    report.text("The intervals resample tracks. They leave out the variation between training seeds.")
    report.text(budget(report.select(dataset=dataset)))


def plus_ablation(report: Report, dataset: str) -> None:
    for impairment, rays in RAYS.items():
        rows = []
        for result in report.select(PLUS, dataset, impairment=impairment, trained_on=None):
            reference = report.select(
                PLUS, dataset, impairment=impairment, trained_on=None, without="nothing"
            )[0]
            without = result.setting["without"]
            across = report.select(
                PLUS, dataset, impairment=impairment, trained_on=result.setting["band"], without=without
            )
            pinball = metrics.pinball_loss(result.errors, result.tables[0]["radius90"].to_numpy())
            rows.append(
                [
                    without,
                    *against(report, result, reference),
                    f"{pinball:.3f}",
                    *beside_paper(report, across, ["mean"]),
                ]
            )
        header = [
            "Without",
            "Mean",
            "Median",
            "Δ mean (95% interval)",
            "Pinball loss",
            "Mean on the other band",
        ]
        report.table(
            f"GeoNR-PSW+'s network alone on {dataset} with {rays} rays: validation error in metres",
            header,
            rows,
        )
    report.text(budget(report.select(dataset=dataset)))


def tuning(report: Report, dataset: str) -> None:
    rows = [
        [
            result.method,
            result.setting["loss"],
            result.setting["learning-rate"],
            *beside_paper(report, [result], METRICS),
        ]
        for result in report.select(dataset=dataset)
    ]
    header = ["Method", "Loss", "Learning rate", *headings(METRICS)]
    report.table(f"Tuning on {dataset}, 60 GHz, estimated rays: validation error in metres", header, rows)
    report.text(budget(report.select(dataset=dataset)))


def idea(report: Report, dataset: str) -> None:
    report.ranking(f"Mean validation error in metres on {dataset}, at 60 GHz; the full runs are the ladder's")

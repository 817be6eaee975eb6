"""From the runs that a script listed to its Markdown, LaTeX, CSV and run.json. Imports no model."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from common import metrics, runs
from common.errors import InputError
from common.files.spreadsheets import write_csv
from common.files.writing import write_json, write_text
from common.reports.entries import read_entry
from common.reports.markup import escape_latex, lay_out
from common.reports.results import Result, read_manifest

COLUMNS = ["dataset", "split", "method", "setting", "metric", "value", "low", "high", "n"]
SEED_HEADER = ["Each seed", "Mean (95% interval)", "Highest less lowest"]
QUICK = "QUICK RUN at toy size: it checks the code, and its figures mean nothing."
# (dataset, split, method, setting, metric) → the published figure and the dataset it was measured on.
Published = Callable[[str, str, str, str, str], tuple[float, str] | None]


class Report:
    def __init__(self, name: str, manifest: Path | None, out: Path, published: Published) -> None:
        self.name, self.out, self.published = name, out, published
        self.rows: dict[tuple[str, ...], list[Any]] = {}
        self.markdown: list[str] = []
        self.latex: list[str] = []
        self.main_tables: list[str] = []
        self.results = read_manifest(manifest) if manifest else []

    def enter(
        self, path: Path, key: pd.DataFrame, ids: Sequence[str], dataset: str, setting: dict[str, str]
    ) -> None:
        """Add a row for someone's own predictions of the test split, named after their file."""
        if self.select(path.stem):
            raise InputError(f"{path}: the table has a row named {path.stem} already; rename the file")
        record = {"source": f"the file {path.name}"}
        self.results.append(
            Result(dataset, "test", path.stem, setting, [read_entry(path, key, ids)], [record])
        )

    def select(self, method: str | None = None, dataset: str | None = None, **setting: Any) -> list[Result]:
        """The results with these values of `split` and of setting keys. None asks that a key be absent."""
        return [
            result
            for result in self.results
            if method in (None, result.method)
            and dataset in (None, result.dataset)
            and all(
                (result.setting | {"split": result.split}).get(key) == (None if value is None else str(value))
                for key, value in setting.items()
            )
        ]

    def measure(self, result: Result, metric: str) -> tuple[float, float, float]:
        """Value, low and high. Whatever is measured also becomes a row of the CSV file."""
        key = (result.dataset, result.split, result.method, runs.join_setting(result.setting), metric)
        if key not in self.rows:
            figures = metrics.interval(result.resampled(metric))
            self.rows[key] = [*key, *figures, len(result.tables[0]), *(self.published(*key) or (None, None))]
        value, low, high = self.rows[key][5:8]
        return value, low, high

    def count(self, dataset: str, split: str, setting: str, links: int, paper: tuple[int, str]) -> None:
        """A row of the CSV file for the size of a split."""
        key = (dataset, split, "", setting, "links")
        self.rows[key] = [*key, *[links] * 4, *paper]

    def cell(self, result: Result, metric: str, digits: int = 3, interval: bool = False) -> str:
        if result.tables[0].empty:
            return ""
        value, low, high = (number(x, metric, digits) for x in self.measure(result, metric))
        return f"{value} ({low}–{high})" if interval else value

    def seed_cells(self, result: Result, digits: int) -> list[str]:
        """Under SEED_HEADER."""
        means = [table["error"].mean() for table in result.tables]
        each, spread = ", ".join(f"{mean:.{digits}f}" for mean in means), f"{np.ptp(means):.{digits}f}"
        return [each, self.cell(result, "mean", digits, interval=True), spread]

    def radius_cells(self, result: Result) -> list[str]:
        """radius90's coverage and pinball loss, then the loss of the errors' own 90th percentile."""
        error, radius = result.errors, np.concatenate([table["radius90"] for table in result.tables])
        losses = (metrics.pinball_loss(error, choice) for choice in (radius, float(np.quantile(error, 0.9))))
        return [self.cell(result, "coverage90", interval=True), *(f"{loss:.4f}" for loss in losses)]

    def paper_cell(self, result: Result, metric: str, digits: int = 3) -> str:
        figure = self.published(
            result.dataset, result.split, result.method, runs.join_setting(result.setting), metric
        )
        return number(figure[0], metric, digits) if figure else ""

    def text(self, paragraph: str) -> None:
        self.markdown.append(paragraph)
        self.latex.append(escape_latex(paragraph))

    def table(
        self, title: str, header: Sequence[str], rows: Sequence[Sequence[Any]], main: bool = False
    ) -> None:
        """A terminal shows the `main` table last, so that it doesn't scroll away."""
        if not rows:
            return
        self.markdown.append(f"## {title}\n\n{lay_out([header, *rows])}")
        body = lay_out([header, *rows], "latex_raw", escape_latex)
        self.latex.append(
            f"\\begin{{table}}\\centering\\caption{{{escape_latex(title)}}}\n{body}\n\\end{{table}}"
        )
        self.main_tables += self.markdown[-1:] * main

    def ranking(self, title: str) -> None:
        """Short runs beside the full ones of the same name, which are tagged schedule=full."""
        short, full = (
            self.select(schedule=None),
            {result.method: result for result in self.select(schedule="full")},
        )
        rows = [
            [
                result.method,
                self.cell(result, "mean", interval=True),
                result.change_from(short[0]),
                training_minutes(result.records[0])[1],
                self.cell(full[result.method], "mean", interval=True) if result.method in full else "",
            ]
            for result in short
        ]
        self.table(title, ["Variant", "Short run", "Change", "Core-minutes", "Full run"], rows)
        means = [[r.errors.mean(), full[r.method].errors.mean()] for r in short if r.method in full]
        same = np.array_equal(*np.argsort(means, axis=0).T)
        self.text(f"The short runs rank the variants {'as' if same else 'otherwise than'} the full runs do.")

    def figure(self, figure: Any, suffix: str = "") -> None:
        from common.reports.plots import save

        save(figure, self.out / f"{self.name}{suffix}")
        self.markdown.append(f"![{self.name}{suffix}]({self.name}{suffix}.png)")

    def write(self, quick: bool = False) -> None:
        records = [record | {"name": result.method} for result in self.results for record in result.records]
        if records:
            names = pd.DataFrame(records).groupby("source")["name"].unique()
            listed = (f"{source} ({', '.join(methods)})" for source, methods in names.items())
            self.text(f"Source of the figures: {'; '.join(listed)}.")
        warning = [QUICK] * quick
        table = pd.DataFrame(list(self.rows.values()), columns=[*COLUMNS, "paper", "paper_dataset"])
        write_csv(self.out / f"{self.name}.csv", table)
        write_text(
            self.out / f"{self.name}.md", "\n\n".join([f"# {self.name}", *warning, *self.markdown]) + "\n"
        )
        if any(r"\begin{table}" in part for part in self.latex):
            write_text(self.out / f"{self.name}.tex", "\n\n".join(warning + self.latex) + "\n")
        summary = {"format_version": runs.FORMAT_VERSION, "quick": quick, **runs.provenance()}
        brief = {json.dumps(summarise(record)): summarise(record) for record in records}
        write_json(self.out / f"{self.name}.run.json", summary | {"runs": list(brief.values())})
        rest = [part for part in self.markdown if part not in self.main_tables]
        ending = warning + self.main_tables if self.main_tables else []
        print(*warning, *rest, f"Written to {self.out / self.name}.*", *ending, sep="\n\n")


def summarise(record: dict[str, Any]) -> dict[str, Any]:
    def without(values: dict[str, Any], *keys: str) -> dict[str, Any]:
        return {key: value for key, value in values.items() if key not in keys}

    stages = [without(stage, "history") for stage in record.get("stages", [])]
    return without(record, "scoring", "cost") | {"stages": stages}


def training_minutes(record: dict[str, Any]) -> list[str]:
    """By the clock, and in processor time, which other work on the machine doesn't lengthen."""
    totals = (
        sum(stage.get(key, 0) for stage in record.get("stages", [])) for key in ("seconds", "cpu_seconds")
    )
    return [f"{seconds / 60:.1f}" if seconds else "" for seconds in totals]


def number(value: float, metric: str, digits: int) -> str:
    return f"{value:.1%}" if metric.startswith(("within", "coverage")) else f"{value:.{digits}f}"

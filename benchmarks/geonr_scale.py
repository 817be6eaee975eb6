"""GeoNR-PSW+'s time and memory against the size of the table: `python -m benchmarks.geonr_scale`."""

import tempfile
from pathlib import Path

from tqdm import tqdm

from benchmarks.measure import measure, write_rays
from benchmarks.tables import Output, write_table
from common.cli import parse

SIZES, STEPS = (1000, 10_000, 100_000), 20
ABOUT = (
    "Whole commands on the 60 GHz streets' links, repeated with fresh errors. A training step costs the same on any "
    f"table, so training has only {STEPS}: the rest is reading, the radio map and its calibration. "
    "`locate` uses the shipped model, with tracking."
)


def main(options: Output, folder: Path) -> None:
    rows = [["Links", "File (MB)", "train (s)", "train (MB)", "locate (s)", "locate (MB)"]]
    for size in tqdm(SIZES):
        table, schedule = (
            write_rays(folder / f"{size}.csv", size),
            ["--schedule.steps", STEPS, "--schedule.validations", 1],
        )
        train = measure(
            "geonr_psw.train", "--preset", "plus", "--data", table, "--out", folder / str(size), *schedule
        )
        locate = measure(
            "geonr_psw.locate",
            "--checkpoint",
            "plus-60-estimated",
            "--rays",
            table,
            "--out",
            folder / "fixes.csv",
        )
        rows.append([f"{value:,.0f}" for value in (size, table.stat().st_size / 1e6, *train, *locate)])
    write_table(options.out / "geonr_speed_scaling.md", ABOUT, rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(parse(Output), Path(scratch))

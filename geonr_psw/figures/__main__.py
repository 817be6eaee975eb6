"""Draw one table or figure: `python -m geonr_psw.figures table3 --manifest FILE`. See reproduce/."""

import importlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from tyro.conf import Positional

from common.cli import one_line_errors, parse
from common.errors import InputError
from geonr_psw.config import STREETS
from geonr_psw.export import answer_key, open_splits, setting_of

OF_DATA = {"table1": "data_tables", "table2": "data_tables"} | {
    f"fig{n}": "data_figures" for n in range(2, 7)
}
OF_RUNS = dict.fromkeys(["table3", "table4"], "accuracy_tables")
OF_RUNS |= dict.fromkeys(
    ["table5", "table6", "table7", "ladder", "plus_ablation", "tuning", "idea"], "sweep_tables"
)
OF_RUNS |= {f"fig{n}": "result_figures" for n in range(7, 13)}
OF_RUNS |= dict.fromkeys(["seeds", "unknowns", "measured", "map", "stations"], "site_tables")
CAVEAT = (
    "`streets` is this project's own simulation, not Raymobtime s007. Figures marked as the paper's were "
    "measured on s007, so they are a reference and not a like-for-like comparison."
)


@dataclass(frozen=True)
class Options:
    """Draw one of the paper's tables or figures."""

    name: Positional[str]
    """What follows geonr_ in the name of a script in reproduce/, such as table4 or fig2."""
    manifest: Path | None = None
    """The runs, as listed by the train commands' --manifest."""
    data: Path | None = None
    """A Raymobtime folder to describe beside the streets."""
    predictions: Path | None = None
    """For table4: link,x,y,z of another method, on the streets with this --band and --impairment."""
    band: str = "60"
    impairment: Literal["none", "estimated"] = "estimated"
    out: Path = Path("outputs")
    quick: bool = False


def main(options: Options) -> None:
    from common.reports.report import Report
    from geonr_psw.figures.published import published

    module = (OF_DATA | OF_RUNS).get(options.name)
    if not module:
        raise InputError(f"{options.name}: choose one of {', '.join(OF_DATA | OF_RUNS)}")
    drawings = importlib.import_module(f"geonr_psw.figures.{module}")
    draw = getattr(drawings, "TABLES", vars(drawings))[options.name]
    report = Report(f"geonr_{options.name}", options.manifest, options.out, partial(published, options.name))
    if options.predictions:
        splits = open_splits(None, options.band, options.impairment)
        report.enter(options.predictions, answer_key(splits, "test"), ["link"], "streets", setting_of(splits))
    if options.name in OF_DATA:
        for root in filter(None, (STREETS, options.data)):
            draw(report, root)
    elif not report.results:
        raise InputError(f"{options.name} needs runs: use bash reproduce/geonr_{options.name}.sh")
    if module == "site_tables":  # each spans its datasets, and has no figure of the paper's
        draw(report)
    else:
        for dataset in dict.fromkeys(result.dataset for result in report.results):
            draw(report, dataset)
        report.text(CAVEAT)
    report.write(options.quick and options.name in OF_RUNS)


if __name__ == "__main__":
    with one_line_errors():
        main(parse(Options))

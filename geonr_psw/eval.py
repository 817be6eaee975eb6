"""Score a trained model, or your own predictions: `python -m geonr_psw.eval`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from common.cli import one_line_errors, parse, say
from common.errors import InputError
from geonr_psw.config import PRETRAINED, RIVALS, STREETS, WITH_MAP, Impairment

ANY_TABLE = "site"  # the dataset name of every ray table, which says nothing of where it is from


@dataclass(frozen=True)
class Options:
    """Print a model's errors. With no options, those of every shipped model on the streets' test split."""

    checkpoint: Path | None = None
    """A run folder, or the name of a shipped model such as plus-60-estimated."""
    predictions: Path | None = None
    """Instead of a model, a CSV file of link,x,y,z for the links that geonr_psw.export writes."""
    data: Path | None = None
    """Labelled links of the site that the model was trained on. By default, the shipped streets."""
    split: Literal["train", "val", "test", "all"] | None = None
    """By default test; if there is none, val for the training data and all for other data."""
    band: str | None = None
    """By default, as in training; for predictions, 60."""
    impairment: Impairment | None = None
    """By default, as in training, or estimated for predictions. Any other ray table is taken as it is."""
    device: str = "auto"


def evaluate(name: Path, options: Options) -> dict[str, Any]:
    import numpy as np

    from common import metrics
    from geonr_psw import readers
    from geonr_psw.checkpoints import open_checkpoint
    from geonr_psw.dataset.splits import Splits

    checkpoint, path = open_checkpoint(name), options.data or STREETS
    config, trained_on = checkpoint.config, checkpoint.record["dataset"].removesuffix(WITH_MAP)
    dataset, data_hash = readers.identify(path)
    may_be_its_site = trained_on == dataset or (options.data and ANY_TABLE in (dataset, trained_on))
    if not may_be_its_site:
        raise InputError(f"{name}: trained on {trained_on}, not on {dataset}; give its site with --data")
    is_training_data = data_hash == checkpoint.record["data_hash"].partition("+")[0]
    as_in_training = is_training_data or readers.reader_of(path).TRACED
    impairment = options.impairment or (config.impairment if as_in_training else "none")
    config = replace(config, data=path, band=options.band or config.band, impairment=impairment, quick=False)
    splits = Splits(replace(config, stations=config.stations * is_training_data))
    split = options.split or (
        "test" if "test" in splits.with_positions.split else "val" if is_training_data else "all"
    )

    links = splits.scored(split)
    fixes = checkpoint.load_model(options.device).locate(checkpoint.as_trained(links, path))
    error = np.linalg.norm(fixes.position - links.position, axis=1)
    return {
        "method": checkpoint.record["method"],
        "run": checkpoint.folder.resolve().name,
        "dataset": dataset,
        "band": f"{links.band_ghz:g}" if links.band_ghz else "",
        "impairment": impairment,
        "split": split,
        "links": len(links),
        **metrics.error_summary(error),
        "p90": np.quantile(error, 0.9),
        "coverage90": np.mean(error <= fixes.radius90),
    }


def evaluate_shipped(options: Options) -> list[dict[str, Any]]:
    from tqdm import tqdm

    if options.data:
        raise InputError(
            f"the shipped models know only the streets: train on {options.data}, then give --checkpoint"
        )
    rows = [evaluate(run, options) for run in sorted(PRETRAINED.glob("plus-*"))]
    try:
        published = tqdm(sorted(PRETRAINED.glob("paper-*")), "scoring", leave=False, disable=None)
        return [evaluate(run, options) for run in published] + rows
    except InputError as error:  # only these need GPT-2
        say(f"Skipping GeoNR-PSW: {error}")
        return rows


def score_predictions(path: Path, options: Options) -> str:
    from common.reports import entries
    from geonr_psw.export import answer_key, open_splits, setting_of

    if options.checkpoint:
        raise InputError("give either --checkpoint or --predictions")
    splits = open_splits(options.data, options.band or 60, options.impairment)
    split = options.split or ("test" if "test" in splits.with_positions.split else "all")
    key, band, impairment = answer_key(splits, split), splits.options.band, splits.options.impairment
    rivals = {} if options.data else entries.rivals(RIVALS, key, split, setting_of(splits))
    about = options.data or f"The streets at {band} GHz, with {impairment.replace('none', 'exact')} rays"
    return f"{about} ({split}). " + entries.comparison(
        path.stem, entries.read_entry(path, key, ["link"]), rivals
    )


def main(options: Options) -> None:
    import pandas as pd

    if options.predictions:
        print(score_predictions(options.predictions, options))
        return
    rows = [evaluate(options.checkpoint, options)] if options.checkpoint else evaluate_shipped(options)
    print(pd.DataFrame(rows).to_string(index=False, float_format="%.3f"), "\nErrors are in metres.")


if __name__ == "__main__":
    with one_line_errors():
        main(parse(Options))

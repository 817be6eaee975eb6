"""From options to predictions: find a run that matches, or train one, and score it.

A run is its options, its data, its code and the weights that it starts from. Only the same run is reused.
Shipped weights and stored predictions stand in for a run with their options and data, and are announced so.
"""

import json
import re
import shutil
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from common import runs
from common.cli import say
from common.config import RunOptions, from_dict, learned_options
from common.errors import InputError
from common.files.hashes import digest
from common.files.writing import atomic, locked
from common.training import hardware

RUN_FILES = (runs.TENSORS, runs.PREDICTIONS, runs.RESUME_FILES)


@dataclass(frozen=True)
class Experiment:
    config: RunOptions
    method: str
    dataset: str
    data_hash: str
    """Empty for a public dataset that is not at hand, of which only stored predictions can be had."""
    code_hash: str
    shipped_runs: Path
    """The folder whose sub-folders are runs with shipped weights."""
    needs: str
    """The time, disk and prerequisites that training takes."""
    train: Callable[[Path, Path | None], dict[str, Any]]
    """Given a folder and the run to start from, trains and saves any weights. Returns facts to record."""
    predict: Callable[[Path, dict[str, str]], pd.DataFrame]
    """Scores the run in the given folder under one condition, which includes `split`."""
    parent: "Experiment | Path | None" = None
    """The run whose weights this one fine-tunes."""

    def run(self) -> Path:
        """Return the run folder, holding the predictions for every condition in `config.score`."""
        config = self.config
        conditions = [{"split": "test"} | runs.parse_setting(text) for text in config.score]
        device = hardware.pick_device(config.device)
        hardware.join_processes(device)
        leader = hardware.rank_and_world()[0] == 0

        stored = self.stored if config.reuse == "predictions" else None
        if stored and conditions and all(runs.is_scored(stored, c) for c in conditions):
            self.announce(stored, conditions if leader else [], "stored predictions", published=True)
            return stored

        if not self.data_hash:
            raise InputError(
                f"{self.dataset}: not at hand, and no stored predictions match; give it with --data"
            )

        folder = config.out or config.root / "runs" / self.folder_name
        with locked(folder) if leader else nullcontext():
            finished = hardware.from_first_process(leader and self.open(folder))
            if not finished:
                say(f"Training {self.method} on {self.dataset} in {folder}. {self.needs}")
                start = self.parent.run() if isinstance(self.parent, Experiment) else self.parent
                facts = self.train(folder, start)
                if leader:
                    self.finish(folder, facts | {"hardware": hardware.describe(device)})
            conditions = conditions if leader else []
            missing = [c for c in conditions if not runs.is_scored(folder, c)]
            for condition in missing:
                self.score(folder, condition, hardware.describe(device))
        source = "reused" if finished else "trained here"
        if self.shipped:
            source = "shipped weights" + ", reused" * (bool(conditions) and not missing)
        self.announce(folder, conditions, source, published=bool(self.shipped))
        if finished and leader and not conditions:
            say(f"{self.method}: {source}")
        return folder

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that makes two runs the same, under the keys of a run's record."""
        identity: dict[str, Any] = {
            "method": self.method,
            "dataset": self.dataset,
            "data_hash": self.data_hash,
        }
        identity |= {key: learned_options(options) for key, options in self.options.items()}
        start = (self.parent.shipped or self.parent) if isinstance(self.parent, Experiment) else self.parent
        if start:
            identity["start_hash"] = digest(
                start / runs.WEIGHTS if isinstance(start, Path) else start.identity
            )
        return identity | {"code_hash": self.code_hash}

    @property
    def options(self) -> dict[str, RunOptions]:
        parent = {"parent": self.parent.config} if isinstance(self.parent, Experiment) else {}
        return {"config": self.config, **parent}

    @property
    def folder_name(self) -> str:
        label = re.sub(r"\W+", "-", f"{self.method}-{self.dataset}".replace("+", "-plus").lower())
        if self.shipped:
            files = [self.shipped / runs.RECORD, *sorted(self.shipped.glob(runs.TENSORS))]
            return f"{label}-shipped-{digest(*files, self.code_hash)}"
        return f"{label}-{digest(self.identity)}"

    @cached_property
    def shipped(self) -> Path | None:
        return self.find(self.shipped_runs) if self.config.reuse != "none" and not self.config.out else None

    @cached_property
    def stored(self) -> Path | None:
        return self.find(runs.STORED_RUNS)

    def find(self, parent: Path) -> Path | None:
        """A published run with these options and data. A record that cannot be read is no match."""
        for path in sorted(parent.glob(f"*/{runs.RECORD}")):
            with suppress(InputError, KeyError):
                record = runs.read_record(path.parent)
                same_data = (
                    record["data_hash"] == self.data_hash
                    if self.data_hash
                    else record["dataset"] == self.dataset
                )
                if record["method"] == self.method and same_data and self.has_options(record):
                    return path.parent
        return None

    def has_options(self, record: dict[str, Any]) -> bool:
        """Going through the dataclass gives an option that the record predates its default."""
        with suppress(InputError):
            return all(
                learned_options(from_dict(type(options), record[key], key)) == learned_options(options)
                for key, options in self.options.items()
                if key in record
            )
        return False

    def check_out(self, folder: Path) -> bool:
        """A folder that the user names must hold this very run, or nothing to lose. True if it holds the run."""
        kept = [file for pattern in RUN_FILES for file in folder.glob(pattern)]
        if not (folder / runs.RECORD).exists():
            if kept:
                raise InputError(f"{folder}: holds {kept[0].name}, but is not a run; choose another --out")
            return False
        record = runs.read_record(folder)
        # Up to 0.3.0, records had no code_hash and resume files another suffix. Such a run may go on.
        earlier = [] if "code_hash" in record else list(folder.glob("[!.]*.checkpoint"))
        if not (record.get("finished") or earlier or any(folder.glob(runs.RESUME_FILES))):
            return False
        hashes = record if record.get("finished") else self.identity | record
        same = {
            "options": record.get("method") == self.method and self.has_options(record),
            "data": record.get("data_hash") == self.data_hash,
            "code": hashes.get("code_hash") == self.code_hash,
            "starting weights": hashes.get("start_hash") == self.identity.get("start_hash"),
        }
        if different := [part for part in same if not same[part]]:
            raise InputError(f"{folder}: holds a run with other {different[0]}; choose another --out")
        for file in earlier:
            file.rename(file.with_suffix(".resume"))
        return True

    def open(self, folder: Path) -> bool:
        """Start the record if there is none. True if the run has finished training, and is whole."""
        if not self.config.out or self.check_out(folder):
            with suppress(InputError):
                record = runs.read_record(folder)
                if all((folder / name).exists() for name in record.get("files", [])):
                    return record.get("finished", False)
        record = self.identity
        if self.shipped:
            for weights in self.shipped.glob(runs.TENSORS):
                with atomic(folder / weights.name) as temporary:
                    shutil.copyfile(weights, temporary)
            record = runs.read_record(self.shipped) | {"files": tensor_files(folder)}
        runs.write_record(folder, record | {"scoring": {}, "stored_as": self.stored and self.stored.name})
        return bool(self.shipped)

    def finish(self, folder: Path, facts: dict[str, Any]) -> None:
        facts |= {"finished": True, "files": tensor_files(folder), **runs.provenance()}
        runs.write_record(folder, runs.read_record(folder) | facts)
        for path in folder.glob(runs.RESUME_FILES):
            path.unlink()

    def score(self, folder: Path, condition: dict[str, str], machine: str) -> None:
        say(f"Scoring {self.method}: {runs.join_setting(condition, ', ')}")
        path, started = runs.predictions_path(folder, condition), time.perf_counter()
        try:
            table = self.predict(folder, condition)
        except InputError as error:
            if self.shipped and runs.WEIGHTS in str(error):
                raise InputError(
                    f"{self.shipped}: these weights don't fit the model any more; add --retrain"
                ) from error
            raise
        # A method may report its own time, to leave out the simulation of its input.
        seconds = table.attrs.get("seconds", time.perf_counter() - started)
        runs.write_predictions(path, table)
        record = runs.read_record(folder)
        record["scoring"][path.name] = {"seconds": round(seconds, 3), "hardware": machine}
        runs.write_record(folder, record)

    def announce(self, folder: Path, conditions: list[dict[str, str]], source: str, published: bool) -> None:
        """Print each condition's error, and list its predictions for the script's report."""
        name = self.config.name or self.method
        identity = self.identity | ({"code_hash": "published", "start_hash": None} if published else {})
        for condition in conditions:
            path = runs.predictions_path(folder, condition)
            error = runs.read_predictions(path)["error"].mean()
            say(f"{name}, {runs.join_setting(condition, ', ')}: mean error {error:.4f} m ({source})")
            if self.config.manifest:
                setting = condition | runs.parse_setting(self.config.tag)
                entry = {"path": str(path.resolve()), "split": setting.pop("split"), "setting": setting}
                entry |= {"name": name, "source": source, "identity": identity}
                with self.config.manifest.open("a") as manifest:
                    manifest.write(json.dumps(entry) + "\n")


def tensor_files(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.glob(runs.TENSORS))

"""The rooms that a command's options name, split for training, validation and test."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch

from common.errors import InputError, blaming
from glocfm.config import DataOptions
from glocfm.dataset import impairments
from glocfm.dataset.places import split_by_place
from glocfm.dataset.rooms import BasisFor, Room, TrainingSet, read_traced_room
from glocfm.readers import reader_of
from glocfm.simulate import builtin
from glocfm.simulate.protocol import DATASETS

QUICK_ROOMS, QUICK_SAMPLES = 2, 16
JUDGING_ROOMS = 8  # of the shipped validation rooms, which the dataset `shipped` doesn't train on


class Splits:
    """Rooms are read, or traced, only when a split is asked for."""

    def __init__(self, options: DataOptions) -> None:
        if options.data and (options.array, options.bandwidth_mhz) != (
            DataOptions.array,
            DataOptions.bandwidth_mhz,
        ):
            raise InputError(
                f"{options.data}: captures have their own array and bandwidth, in receivers.yaml"
            )
        self.options = options
        self.reader = reader_of(options.data) if options.data else None
        self.name = self.reader.NAME if self.reader else "rooms"
        self.traced: dict[str, list[Room]] = {}

    @cached_property
    def hash(self) -> str:
        if self.reader:
            return self.reader.fingerprint(self.options.data)
        return builtin.fingerprint(self.options.dataset.replace("shipped", "rooms"))

    @property
    def needs(self) -> str:
        if self.reader or self.options.quick or self.options.dataset == "shipped":
            return ""
        return "Missing training rooms are traced first, which needs Sionna RT, 8 minutes and 60 MB."

    def __getitem__(self, split: str) -> list[Room]:
        if not self.reader and split not in self.traced:
            self.traced[split] = self.read_traced(split)
        return (self.captured if self.reader else self.traced)[split]

    def batches(
        self, basis: BasisFor, device: torch.device, kind: type[TrainingSet] = TrainingSet
    ) -> TrainingSet:
        return kind(self["train"], basis, device, impairments.named(self.options.impairment))

    @cached_property
    def captured(self) -> dict[str, list[Room]]:
        """Each room is split by place. Training draws from them again and again, so they are held in memory."""
        assert self.reader
        splits = defaultdict(list)
        for room in self.reader.read(self.options.data):
            with blaming(f"{self.options.data}: room {room.name}"):
                for split, rows in split_by_place(room.positions).items():
                    part = room.subset(rows)
                    splits[split].append(replace(part, csi=part.csi[:]))
        return splits

    def read_traced(self, split: str) -> list[Room]:
        options = self.options
        if options.quick:
            files = builtin.shipped_rooms(split)[:QUICK_ROOMS]
        elif options.dataset == "shipped" and split != "test":
            pool = builtin.shipped_rooms("train") + builtin.shipped_rooms("val")
            files = pool[:-JUDGING_ROOMS] if split == "train" else pool[-JUDGING_ROOMS:]
        else:
            names = DATASETS[options.dataset if split == "train" else "rooms"]
            files = [file for name in names for file in builtin.generate(name, split, options.root / "data")]
        hardware = {"rows": options.array, "cols": options.array, "bandwidth_hz": options.bandwidth_mhz * 1e6}
        rooms = [read_traced_room(file).with_radio(**hardware) for file in files]
        return [room.subset(np.arange(QUICK_SAMPLES)) for room in rooms] if options.quick else rooms

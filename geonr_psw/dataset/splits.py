"""A dataset as one run sees it: split, with some labels hidden and the impairment applied."""

from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from common.errors import InputError
from geonr_psw import readers
from geonr_psw.config import MAX_STATIONS, STREETS, DataOptions
from geonr_psw.dataset.conventions import check_against_map, check_against_positions, check_scale
from geonr_psw.dataset.impairments import ESTIMATED, NOISE_OF, Noise, impair
from geonr_psw.dataset.links import Links
from geonr_psw.dataset.map_errors import SHIFT_M, as_on_site
from geonr_psw.dataset.station import Station, find_station, free_offsets

Options = TypeVar("Options", bound=DataOptions)
SPLITS = ("train", "val", "test")
VALIDATION_SHARE = 0.15
FEWEST_LINKS = 20
QUICK_LINKS = {"train": 160, "val": 12, "test": 12}
MAP_VALIDATION_LINKS, REAL_LINKS_WORTH = 600, 3  # each real validation link takes the place of three
REAL_LINKS_FOR_HALF = 300  # with this many labelled ones, half of a batch is real


class Splits:
    def __init__(self, options: DataOptions) -> None:
        self.options, self.path = options, options.data or STREETS
        self.noise = NOISE_OF[options.impairment]

    @cached_property
    def loaded(self) -> Links:
        """Every link of --data and --map, as the chosen stations heard it."""
        options = self.options
        links = readers.load(self.path, float(options.band))
        if options.map:
            traced = readers.load(options.map)
            traced = replace(traced, from_map=np.ones(len(traced), bool))
            if links.stations and traced.stations:
                if lacking := sorted(set(options.stations or links.stations) - set(traced.stations)):
                    raise InputError(f"{options.map}: has no station {lacking[0]}, which {self.path} has")
                links = links.at(traced.stations)
            elif links.by_station or traced.by_station:
                raise InputError(f"{self.path} and {options.map}: only one of them has a station column")
            links = replace(links.followed_by(traced), stations=links.stations or traced.stations)
        if lacking := [name for name in options.stations if name not in links.stations]:
            raise InputError(
                f"{self.path}: has no station {lacking[0]}; it has {', '.join(links.stations) or 'no names'}"
            )
        return links.at(options.stations) if options.stations else links

    @cached_property
    def with_positions(self) -> Links:
        links = self.loaded[np.isfinite(self.loaded.position).all(1)]
        if not links.heard.any():
            raise InputError(
                f"{self.path}: no link has both rays and a position in the columns x, y and z; "
                "without labels, trace a map with geonr_psw.generate and give it as --map"
            )
        return links

    @cached_property
    def links(self) -> Links:
        """A link without rays teaches nothing, but in a test it counts against every method."""
        links = self.with_positions
        links = links[links.heard | (links.split == "test")]
        for name in links.stations or [""]:
            self.check(
                links.at([name]) if name else links,
                f"{self.path}: station {name}" if name else str(self.path),
            )
        links = with_validation(links)
        if not {"train", "val"} <= set(links.split):
            raise InputError(f"{self.path}: too few tracks, places or episodes to train and to validate")
        if self.options.quick:
            kinds = [
                ((links.split == s) & (links.from_map == m), n)
                for m in (0, 1)
                for s, n in QUICK_LINKS.items()
            ]
            links = links[np.concatenate([np.flatnonzero(kind)[:count] for kind, count in kinds])]
        return links

    def check(self, links: Links, source: str) -> None:
        """Of one station."""
        links = links[links.heard]
        if len(links) < FEWEST_LINKS:
            hint = "; leave it out with --stations" * bool(self.loaded.by_station)
            raise InputError(
                f"{source}: needs at least {FEWEST_LINKS} links with rays and with x, y and z{hint}"
            )
        real, traced = links[~links.from_map], links[links.from_map]
        if len(real) >= FEWEST_LINKS:
            check_scale(real, source)
            if not readers.reader_of(self.path).TRACED:  # the other layouts fix their own conventions
                check_against_positions(real, source)
        if len(real) and len(traced):
            check_against_map(real, traced, source)

    @cached_property
    def is_labelled(self) -> np.ndarray:
        """Which of `links` have a position that the method may see. Smaller shares are subsets."""
        links, share = self.links, self.options.labels
        if not share and not links.from_map.any():
            raise InputError("--labels 0 needs a --map")
        labelled = links.from_map.copy()
        for number, name in enumerate(SPLITS):
            real = np.flatnonzero((links.split == name) & ~links.from_map)
            order = np.random.default_rng([self.options.seed, number]).permutation(len(real))
            labelled[real[order[: max(2, round(share * len(real))) if share else 0]]] = True
        validating = labelled & (links.split == "val")
        wanted = max(0, MAP_VALIDATION_LINKS - REAL_LINKS_WORTH * (validating & ~links.from_map).sum())
        labelled[np.flatnonzero(validating & links.from_map)[wanted:]] = False
        return labelled

    def of(self, links: Links, rows: np.ndarray | slice = slice(None)) -> "Splits":
        """The same splits and labels, for these `rows` of a changed copy of `links`."""
        other = Splits(self.options)
        other.loaded, other.links, other.is_labelled = self.loaded, links[rows], self.is_labelled[rows]
        return other

    def at(self, station: str) -> "Splits":
        links = self.links.at([station])
        other = self.of(links, links.heard)
        other.loaded, other.options = self.loaded.at([station]), replace(self.options, stations=(station,))
        if not all(other.is_labelled[other.links.split == name].any() for name in SPLITS[:2]):
            raise InputError(
                f"{self.path}: station {station} heard no labelled link of the training or of the validation "
                "split; add a split column, or leave it out with --stations"
            )
        return other

    def split(self, name: str) -> Links:
        """The split's links as they are in the files."""
        links = self.links[self.links.split == name]
        if not len(links):
            raise InputError(f"{self.path}: has no {name} split")
        return links

    def labelled(self, name: str) -> np.ndarray:
        """The indices within a split whose position the method may see."""
        return np.flatnonzero(self.is_labelled[self.links.split == name])

    def on_site(self, links: Links, rng: np.random.Generator) -> Links:
        """Links from a map become like the real ones in the files, which have a receiver's errors or will get them."""

        def change(rays: np.ndarray) -> np.ndarray:
            found, rays = as_on_site(rays[links.from_map], rng), rays.copy()
            measured = self.options.impairment == "none"
            rays[links.from_map] = (
                impair(found, replace(ESTIMATED, miss=0), rng, rays.shape[1]) if measured else found
            )
            return rays

        if not links.from_map.any():
            return links
        shift = rng.normal(0, SHIFT_M, links.position.shape) * links.from_map[:, None]
        return replace(links.with_rays(change), position=links.position + shift)

    def observe(self, links: Links, rng: np.random.Generator, noise: Noise | None = None) -> Links:
        """With the strongest rays, as the receiver reports them."""
        links, count = self.on_site(links, rng), self.options.rays
        if self.options.impairment == "none" and not noise:
            return links.with_rays(lambda rays: rays[:, :count])
        return links.with_rays(lambda rays: impair(rays, noise or self.noise, rng, count))

    def scored(self, name: str) -> Links:
        """Like `observed`, but a table that is only for scoring need have nothing to train on. Takes `all`."""
        links = self.with_positions
        if name != "all" and (
            readers.reader_of(self.path).TRACED or name not in links.split or name == "train"
        ):
            return self.observed(name)
        links = links if name == "all" else links[links.split == name]
        return self.observe(links, np.random.default_rng([(*SPLITS, "all").index(name), 0]))

    def observed(self, name: str, draw: int = 0) -> Links:
        """A split under the impairment. A draw is the same for every method and seed."""
        return self.observe(self.split(name), np.random.default_rng([SPLITS.index(name), draw]))

    @cached_property
    def training(self) -> Links:
        """One station's labelled training links, before any impairment."""
        return self.split("train")[self.labelled("train")]

    @cached_property
    def validation(self) -> Links:
        """The labelled validation links that were heard."""
        links = self.observed("val")[self.labelled("val")]
        return links[links.heard]

    @cached_property
    def unlabelled(self) -> Links:
        """The training links whose position is hidden or unknown, as the receiver reports them."""
        unplaced = ~np.isfinite(self.loaded.position).all(1) & np.isin(self.loaded.split, ["", "train"])
        links = self.links[(self.links.split == "train") & ~self.is_labelled].followed_by(
            self.loaded[unplaced]
        )
        links = self.observe(
            links[: QUICK_LINKS["val"] if self.options.quick else None], np.random.default_rng(0)
        )
        return replace(links, position=np.nan * links.position)[links.heard]

    @cached_property
    def station(self) -> Station:
        links = self.training
        return find_station(links[links.from_map] if links.from_map.any() else links)

    @cached_property
    def free_offsets(self) -> tuple[bool, bool]:
        """Whether the receivers' clocks, and their headings, may be anything."""
        clock, heading = free_offsets(self.training[~self.training.from_map], self.station)
        return clock or self.noise.relative_delays, heading or self.noise.own_heading

    @property
    def transmitter(self) -> np.ndarray:
        return self.station.position

    def batch(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Training rays with fresh errors, and their positions."""
        links = self.observe(draw_links(self.training, self.options.batch_size, rng), rng)
        return links.rays, links.position


def draw_links(links: Links, count: int, rng: np.random.Generator) -> Links:
    """At random, but real links more often than their share among those of a map."""
    rows = rng.integers(len(links), size=count)
    if links.from_map.any() and len(real := np.flatnonzero(~links.from_map)):
        more = rng.random(count) < min(1, len(real) / REAL_LINKS_FOR_HALF) / 2
        rows = np.where(more, rng.choice(real, count), rows)
    return links[rows]


def with_station_names(options: Options, several: bool = False) -> Options:
    """With the stations that the run will use, which are part of its record."""
    if not all(path is None or path.exists() for path in (options.data, options.map)):
        return options
    names = Splits(options).loaded.stations if options.data or options.map or options.stations else ()
    if len(names) > (MAX_STATIONS if several else 1):
        limit = (
            f"a model takes {MAX_STATIONS}" if several else "only GeoNR-PSW+ with its radio map takes several"
        )
        raise InputError(
            f"{options.data}: has the stations {', '.join(names)}, and {limit}; choose with --stations"
        )
    return replace(options, stations=names)


def with_validation(links: Links) -> Links:
    """If no link is marked for validation, hold out whole tracks or, given fewer than five, whole areas.

    A map's links are spread evenly, and single ones of them are held out.
    """
    split, rng = np.where(links.split == "", "train", links.split), np.random.default_rng(0)
    train = np.flatnonzero((split == "train") & ~links.from_map)
    if "val" not in split and len(train) >= (FEWEST_LINKS if links.from_map.any() else 1):
        pool = links[train]
        if len(set(pool.track)) < 5:
            pool = replace(pool, track=np.full(len(pool), ""))
        _, group, sizes = np.unique(pool.groups(), return_inverse=True, return_counts=True)
        order = rng.permutation(len(sizes))
        count = np.abs(np.cumsum(sizes[order]) - VALIDATION_SHARE * len(pool)).argmin() + 1
        split[train[np.isin(group, order[:count])]] = "val"
    traced = rng.permutation(np.flatnonzero((split == "train") & links.from_map))
    split[traced[: min(MAP_VALIDATION_LINKS, round(VALIDATION_SHARE * len(traced)))]] = "val"
    return replace(links, split=split)

"""Reads and writes a ray table: a CSV file with a row a ray."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from common.errors import InputError
from common.files.spreadsheets import numbers, read_columns, write_csv
from common.geometry import SPEED_OF_LIGHT
from geonr_psw.config import MAX_RAYS
from geonr_psw.dataset.links import LOS, POWER, Links, from_file_units, is_padding

HAS_BANDS, TRACED = False, False
RAY_COLUMNS = ["power_dbm", "toa_s", "aod_zenith_deg", "aod_azimuth_deg", "aoa_zenith_deg", "aoa_azimuth_deg"]
ZENITH_COLUMNS = RAY_COLUMNS[2::2]
TEXT_COLUMNS = ("link", "station", "los", "from_map", "track", "split")
MAX_MEGABYTES, MAX_RECEPTIONS = 500, 1_000_000  # links × stations
# In place of a zenith column or of z, such columns would make a 3D table pass for a 2D one.
OTHER_SLOPES = re.compile(r"zen|elev|theta|(^|_)(el|zo[ad])(_|$)")
OTHER_HEIGHTS = re.compile(r"height|elev|alt|(^|_)(z|h|up)(_|$)")
SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test", "": ""}
SPLITS |= dict.fromkeys(["val", "valid", "validation"], "val")
FLAGS = {"1": 1, "1.0": 1, "1,0": 1, "true": 1, "yes": 1, "0": 0, "0.0": 0, "0,0": 0, "false": 0, "no": 0}
FLAGS |= dict.fromkeys(["", "nan", "-1", "-1.0", "-1,0"], -1)


def files(path: Path) -> list[Path]:
    return [path] if path.is_file() else []


def name(path: Path) -> str:
    return "site"


def read_rows(path: Path) -> pd.DataFrame:
    """With every optional column. A 2D table's rays are level, and its positions have z = 0."""
    required = ["link", *(name for name in RAY_COLUMNS if name not in ZENITH_COLUMNS)]
    table = read_columns(path, required, MAX_MEGABYTES, TEXT_COLUMNS)
    if (table["link"] == "").any():
        raise InputError(f"{path}: line {(table['link'] == '').idxmax()}: the link has no name")
    lacking = [name for name in ZENITH_COLUMNS if name not in table]
    if lacking and any(map(OTHER_SLOPES.search, table.columns)):
        raise InputError(f"{path}: no header line with the column {', '.join(lacking)}")
    is_2d = "x" in table and "y" in table and not any(map(OTHER_HEIGHTS.search, table.columns))
    if 0 < sum(axis in table for axis in "xyz") < 3 and not is_2d:
        raise InputError(f"{path}: positions need all three columns x, y and z or, in 2D, only x and y")
    for name, beside, value in [("z", "x", 0.0), *((name, "power_dbm", 90.0) for name in lacking)]:
        if name not in table and beside in table:
            given = ~np.isnan(numbers(table, [beside], path, allow_empty=True, allow_inf=True)[:, 0])
            table[name] = np.where(given, value, np.nan)
    for optional in (*TEXT_COLUMNS, "x", "y", "z", "time_s"):
        table[optional] = table.get(optional, "" if optional in TEXT_COLUMNS else np.nan)
    return table


def number_stations(table: pd.DataFrame, has_ray: np.ndarray, path: Path) -> tuple[np.ndarray, list[str]]:
    """Each row's station, and their names in alphabetical order. Without names there is one, called ""."""
    named = table["station"] != ""
    if named.any() and (has_ray & ~named).any():
        raise InputError(f"{path}: line {(has_ray & ~named).idxmax()}: the station has no name")
    station, names = pd.factorize(table["station"].where(named), sort=True)
    return station.clip(0), list(names) or [""]


def read(path: Path, band_ghz: float | None = None) -> Links:
    """Links in order of first appearance. A link of only empty ray cells or padding is kept, without rays."""
    table = read_rows(path)
    link, names = pd.factorize(table["link"])

    values = numbers(table, RAY_COLUMNS, path, allow_empty=True, allow_inf=True)
    padding = is_padding(values)
    values[padding] = np.nan
    check_complete(values, table[RAY_COLUMNS], path)
    # The filler may run on into the other columns, so a link that has rays is described by those.
    table.loc[padding, "los"] = ""
    describes = ~(padding & np.isin(link, link[np.isfinite(values[:, POWER])]))
    flags = translate(table, "los", FLAGS, path)
    station, stations = number_stations(table, np.isfinite(values[:, POWER]), path)
    if len(names) * len(stations) > MAX_RECEPTIONS:
        raise InputError(
            f"{path}: {len(names):,} links × {len(stations):,} stations is beyond the limit of {MAX_RECEPTIONS:,}"
        )
    reception = station * len(names) + link
    # Ties in power are broken by the other fields, so that the order of the rows never matters.
    order = np.lexsort((*values.T[:0:-1], -values[:, POWER], reception))
    # A row that is given again, as a join of tables makes it, is the same ray.
    again = (np.diff(reception[order]) == 0) & (np.diff(values[order], axis=0) == 0).all(1)
    order = order[np.append(True, ~again)]
    rank = pd.Series(order).groupby(reception[order]).cumcount().to_numpy()
    kept, rank = order[rank < MAX_RAYS], rank[rank < MAX_RAYS]
    rays = np.full((len(stations) * len(names), rank.max() + 1, 7), np.nan)
    rays[reception[kept], rank, :LOS] = values[kept]
    rays[reception[kept], rank, LOS] = flags[kept]
    by_station = np.split(from_file_units(rays, path), len(stations))

    first = link_facts(table[describes], link[describes], path)
    links = Links(
        rays=by_station[0],
        position=first[list("xyz")].to_numpy(float),
        name=names.to_numpy(object),
        track=first["track"].fillna("").to_numpy(object),
        time_s=first["time_s"].to_numpy(float),
        split=first["split"].fillna("").to_numpy(object),
        los=pd.Series(flags).groupby(link).max().to_numpy(),
        from_map=first["from_map"].to_numpy() == 1,
    )
    return links if stations == [""] else links.with_stations(dict(zip(stations, by_station)))


def link_facts(table: pd.DataFrame, link: np.ndarray, path: Path) -> pd.DataFrame:
    """Each link's position, time, track and split, on which its rows must agree."""
    position = numbers(table, "xyz", path, allow_empty=True)
    check_complete(position, table[list("xyz")], path)
    facts = pd.DataFrame(position, columns=list("xyz"))
    facts["time_s"] = numbers(table, ["time_s"], path, allow_empty=True)[:, 0]
    facts["track"] = table["track"].to_numpy()
    facts["split"] = translate(table, "split", SPLITS, path)
    facts["from_map"] = np.where(translate(table, "from_map", FLAGS, path) == 1, 1, np.nan)
    by_link = facts.mask(facts == "").groupby(link)
    clashes = by_link.nunique() > 1
    if clashes.any(axis=None):
        column = clashes.any().idxmax()
        culprit = table["link"][link == clashes[column].idxmax()].iloc[0]
        raise InputError(f"{path}: the rows of link {culprit} differ in {column}")
    return by_link.first()


def check_complete(values: np.ndarray, cells: pd.DataFrame, path: Path) -> None:
    """Each row must give all of these numbers or none."""
    lacking = ~np.isfinite(values) & ~np.isnan(values).all(1, keepdims=True)
    if lacking.any():
        row, column = np.argwhere(lacking)[0]
        fault = "empty or NaN" if np.isnan(values[row, column]) else "infinite"
        raise InputError(f"{path}: line {cells.index[row]}: {cells.columns[column]} is {fault}")


def translate(table: pd.DataFrame, column: str, meanings: dict, path: Path) -> np.ndarray:
    meant = table[column].map({cell: meanings.get(cell.lower()) for cell in table[column].unique()})
    if meant.isna().any():
        line = meant.isna().idxmax()
        allowed = ", ".join(sorted({str(value) for value in meanings.values()} - {"", "-1"}))
        raise InputError(f"{path}: line {line}: {column} is {table.at[line, column]!r}, not one of {allowed}")
    return meant.to_numpy()


def to_frame(links: Links) -> pd.DataFrame:
    """The inverse of `read`, without the split. A link without rays gets one row, with empty ray cells."""
    rays = np.stack(links.by_station or [links.rays], 1)
    has_row = np.isfinite(rays[..., POWER])
    has_row[~links.heard, 0, 0] = True
    link, station, ray = np.nonzero(has_row)
    power, length, *angles, flag = rays[link, station, ray].astype(float).T
    values = [power.round(2), (length / SPEED_OF_LIGHT).round(13), *np.degrees(angles).round(4)]
    named = {"station": np.array(links.stations, object)[station]} if links.stations else {}
    table = pd.DataFrame({"link": links.name[link], **named, **dict(zip(RAY_COLUMNS, values))})
    if (flag == 1).any():
        table["los"] = np.where((links.los[link] < 0) & (flag != 1), np.nan, flag)
    table[list("xyz")] = links.position[link]
    if (links.track != "").any():
        table["track"] = links.track[link]
    if np.isfinite(links.time_s).any():
        table["time_s"] = links.time_s[link]
    if links.from_map.any():
        table["from_map"] = links.from_map[link].astype(int)
    return table


def write(path: Path, links: Links) -> None:
    write_csv(path, to_frame(links), "%.15g")

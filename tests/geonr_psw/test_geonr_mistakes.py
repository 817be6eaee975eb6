"""Ray tables that are wrong or huge. None may give a confident wrong position."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from common.errors import InputError
from geonr_psw import train
from geonr_psw.config import PACKAGE
from geonr_psw.locate import locate
from geonr_psw.readers.ray_table import MAX_MEGABYTES

SITE = PACKAGE / "example" / "site.csv"
SHIPPED, WITHOUT_A_MAP = "plus-60-estimated", PACKAGE.parent / "tests" / "released" / "site"
ZENITHS, AZIMUTHS = (["aod_zenith_deg", "aoa_zenith_deg"], ["aod_azimuth_deg", "aoa_azimuth_deg"])
MISTAKES = {
    "columns seem swapped": lambda table: table.rename(
        columns=dict(zip(ZENITHS + AZIMUTHS, ZENITHS[::-1] + AZIMUTHS[::-1]))
    ),
    "azimuths seem swapped": lambda table: table.rename(columns=dict(zip(AZIMUTHS, AZIMUTHS[::-1]))),
    "must point back along the ray": lambda table: table.assign(
        aoa_zenith_deg=180 - table["aoa_zenith_deg"], aoa_azimuth_deg=table["aoa_azimuth_deg"] + 180
    ),
    "compass bearings": lambda table: table.assign(**90 - table[AZIMUTHS]),
    "not radians": lambda table: table.assign(**np.radians(table[AZIMUTHS])),
    "from straight up": lambda table: table.assign(**180 - table[ZENITHS]),
    "seem clockwise": lambda table: table.assign(**-table[AZIMUTHS]),
}


def write(tmp_path, table):
    table.to_csv(tmp_path / "rays.csv", index=False)
    return tmp_path / "rays.csv"


@pytest.mark.parametrize("message", MISTAKES)
@pytest.mark.parametrize("checkpoint", [SHIPPED, WITHOUT_A_MAP], ids=["map", "no map"])
def test_locate_names_another_convention(tmp_path, message, checkpoint):
    if checkpoint == SHIPPED and "point back" in message:  # to a map, mostly a heading that is 180° off
        table = pd.read_csv(SITE)
        fixes = locate(SHIPPED, write(tmp_path, MISTAKES[message](table)))
        error = np.linalg.norm(
            fixes[list("xyz")] - table.groupby("link", sort=False)[list("xyz")].first().to_numpy(), axis=1
        )
        assert np.nanmedian(error) < 2 and np.mean((error > 5) & (error > 2 * fixes["radius90"])) < 0.05
        return
    with pytest.raises(InputError, match=rf"rays\.csv: .*{message}"):
        locate(checkpoint, write(tmp_path, MISTAKES[message](pd.read_csv(SITE))))


@pytest.mark.parametrize("message", list(MISTAKES)[:5])
def test_training_names_another_convention(toy, tmp_path, message):
    with pytest.raises(InputError, match=rf"rays\.csv: .*{message}"):
        train.main(toy("plus", data=write(tmp_path, MISTAKES[message](pd.read_csv(SITE)))))


def test_right_rays_are_never_refused_however_few(tmp_path):
    table = pd.read_csv(SITE)
    for count in (1, 2, 5, 400):
        for names in np.random.default_rng(count).choice(table["link"].unique(), (3, count)):
            fixes = locate(SHIPPED, write(tmp_path, table[table["link"].isin(names)]))
            assert fixes["x"].notna().mean() > 0.98


def test_rays_of_another_site_get_no_position(tmp_path):
    table = pd.read_csv(SITE)
    elsewhere = table.assign(
        aod_zenith_deg=table["aod_zenith_deg"] + 25, aoa_zenith_deg=table["aoa_zenith_deg"] - 25
    )
    path = write(tmp_path, elsewhere.assign(**table[AZIMUTHS] + 40))
    with pytest.raises(InputError, match="no surveyed place explains these rays"):
        locate(SHIPPED, path)
    fixes = locate(WITHOUT_A_MAP, path)
    assert fixes["x"].isna().mean() > 0.9 and "unlike any training link" in fixes["note"].mode()[0]


def test_a_large_table_fits_under_a_memory_cap_and_a_larger_one_is_refused(tmp_path):
    header, *rows = (
        pd.read_csv(SITE).drop(columns=["track", "time_s"], errors="ignore").to_csv(index=False).splitlines()
    )
    with (tmp_path / "large.csv").open("w") as file:
        file.write(f"{header}\n")
        for copy in range(MAX_MEGABYTES * 10**6 // 10 // len("\n".join(rows))):
            file.writelines(f"{copy}-{row}\n" for row in rows)
    with (tmp_path / "huge.csv").open("w") as file:
        file.truncate(50 * 10**9)
    code = "import resource, runpy; resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2); "
    code += "runpy.run_module('geonr_psw.locate', run_name='__main__')"
    command = [
        sys.executable,
        "-c",
        code,
        "--device",
        "cpu",
        "--checkpoint",
        SHIPPED,
        "--out",
        tmp_path / "p.csv",
    ]
    huge, large = (
        subprocess.run(
            [*command, "--rays", tmp_path / name], capture_output=True, text=True, cwd=PACKAGE.parent
        )
        for name in ("huge.csv", "large.csv")
    )
    assert huge.returncode == 1 and huge.stderr.count("\n") == 1 and "limit of 500 MB" in huge.stderr
    assert large.returncode == 0, large.stderr
    assert pd.read_csv(tmp_path / "p.csv")["x"].count() > 50_000

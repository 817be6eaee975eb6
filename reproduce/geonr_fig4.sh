#!/usr/bin/env bash
# GeoNR-PSW Figure 4: ray counts and the CDF of power. Seconds.
# shellcheck source=reproduce/lib_geonr.sh
source "$(dirname "$0")/lib_geonr.sh"

draw

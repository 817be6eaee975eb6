#!/usr/bin/env bash
# GeoNR-PSW Figure 5: energy by angle of departure, and the line-of-sight share. Seconds.
# shellcheck source=reproduce/lib_geonr.sh
source "$(dirname "$0")/lib_geonr.sh"

draw

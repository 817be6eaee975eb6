#!/usr/bin/env bash
# GeoNR-PSW Figure 3: received power in 3D. Seconds.
# shellcheck source=reproduce/lib_geonr.sh
source "$(dirname "$0")/lib_geonr.sh"

draw

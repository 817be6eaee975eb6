#!/usr/bin/env bash
# GeoNR-PSW Figure 2: the receivers' trajectories. Seconds.
# shellcheck source=reproduce/lib_geonr.sh
source "$(dirname "$0")/lib_geonr.sh"

draw

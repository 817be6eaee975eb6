#!/usr/bin/env bash
# GeoNR-PSW Table 2: the sizes of the splits. Seconds.
# shellcheck source=reproduce/lib_geonr.sh
source "$(dirname "$0")/lib_geonr.sh"

draw

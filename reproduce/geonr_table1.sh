#!/usr/bin/env bash
# GeoNR-PSW Table 1: the dataset's fields. Seconds.
# shellcheck source=reproduce/lib_geonr.sh
source "$(dirname "$0")/lib_geonr.sh"

draw

#!/usr/bin/env bash
# GeoNR-PSW Figure 10: box and violin plots, from the runs of Table 6.
# shellcheck source=reproduce/geonr_table6.sh
source "$(dirname "$0")/geonr_table6.sh"

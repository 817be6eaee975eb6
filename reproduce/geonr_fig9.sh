#!/usr/bin/env bash
# GeoNR-PSW Figure 9: error against k, from the runs of Table 5.
# shellcheck source=reproduce/geonr_table5.sh
source "$(dirname "$0")/geonr_table5.sh"

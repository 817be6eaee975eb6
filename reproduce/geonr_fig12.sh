#!/usr/bin/env bash
# GeoNR-PSW Figure 12: radar plots, from the runs of Table 7.
# shellcheck source=reproduce/geonr_table7.sh
source "$(dirname "$0")/geonr_table7.sh"

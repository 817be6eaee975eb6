#!/usr/bin/env bash
# GeoNR-PSW Figure 8: predicted against true positions. A minute from shipped weights; an hour with --retrain.
# shellcheck source=reproduce/lib_geonr.sh
source "$(dirname "$0")/lib_geonr.sh"

on_both_bands python -m geonr_psw.train --preset paper --score split=test
draw

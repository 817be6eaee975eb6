#!/usr/bin/env bash
# GLocFM's Figure 1: one sample in its room, with every method's estimate.
# Takes a minute from shipped weights, and shares its runs with Table 1.
# shellcheck source=reproduce/lib_glocfm.sh
source "$(dirname "$0")/lib_glocfm.sh"

every_method receivers=4
report python -m glocfm.figures fig1

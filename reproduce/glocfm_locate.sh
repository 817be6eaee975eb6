#!/usr/bin/env bash
# The weights that glocfm.locate ships: their radius, and other clocks, maps, arrays and bands.
# Takes 3 minutes from shipped weights. --retrain takes 45 minutes and needs Sionna RT.
# shellcheck source=reproduce/lib.sh
source "$(dirname "$0")/lib.sh"

run python -m glocfm.train --preset locate --tag weights=locate --score \
    receivers=4 receivers=4,impairment={field,timing,poses} \
    receivers=4,clocks=free receivers=4,height=known receivers=4,map=bounds \
    receivers=4,clocks=free,height=known,map=bounds receivers=3 receivers=2 receivers=1 \
    receivers=4,array=8x8 receivers=4,array=2x2 receivers=4,array=1x3 receivers=4,array=1x3,height=known \
    receivers=4,array=1x2 receivers=4,array=4x4-1x2 \
    receivers=4,bandwidth=160 receivers=4,bandwidth=20
report python -m glocfm.figures locate

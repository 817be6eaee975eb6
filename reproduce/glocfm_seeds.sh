#!/usr/bin/env bash
# GLocFM's spread over two seeds, of which the first is shipped.
# Trains for 25 minutes, and needs Sionna RT for the training rooms.
# shellcheck source=reproduce/lib.sh
source "$(dirname "$0")/lib.sh"

for seed in 2 0; do
    run python -m glocfm.train --preset paper --seed $seed --score receivers=4 receivers=3
done
report python -m glocfm.figures seeds

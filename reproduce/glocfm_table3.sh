#!/usr/bin/env bash
# GLocFM's Table 3: the grid's size, the learned scorer, the reflections, and our departures.
# Trains for about 2 hours, and needs Sionna RT for the training rooms.
# shellcheck source=reproduce/lib.sh
source "$(dirname "$0")/lib.sh"

run python -m glocfm.train --preset paper --score receivers=4
for grid in 3 6 16; do
    run python -m glocfm.train --preset paper --model.grid $grid --tag grid=$grid --score receivers=4
done
run python -m glocfm.train --preset paper --model.no-learned-scoring --tag scoring=cosine --score receivers=4
run python -m glocfm.train --preset paper --model.no-reflections --tag paths=direct --score receivers=4
run python -m glocfm.train --preset as-written --tag departures=none --score receivers=4
report python -m glocfm.figures table3

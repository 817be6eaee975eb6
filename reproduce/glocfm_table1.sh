#!/usr/bin/env bash
# GLocFM's Table 1: every method, with four receivers and with three.
# Takes a minute from shipped weights. --retrain takes 3 hours and needs Sionna RT.
# --predictions FILE adds your method, with four receivers.
# shellcheck source=reproduce/lib_glocfm.sh
source "$(dirname "$0")/lib_glocfm.sh"

((${#ENTRY[@]} == 0)) || queue python -m glocfm.eval "${ENTRY[@]}" # a fault in the file shows at once

# Your own labelled rooms: every method trains on eight tenths of each one's places, and is scored on another tenth.
if data=$(outside captures || outside other); then
    run python -m glocfm.train --preset plus --data "$data" --score split=test
    for preset in locgpt-aoa locgpt-delay iark dloc log-distance direct-path; do
        run python -m baselines.indoor.train --preset "$preset" --data "$data" --score split=test
    done
    run python -m glocfm.train --preset paper --data "$data" --score split=test
fi

every_method receivers=4 receivers=3
run python -m glocfm.train --preset as-written --score receivers=4 receivers=3
report python -m glocfm.figures table1

#!/usr/bin/env bash
# GLocFM's Table 1: every method, with four receivers and with three.
# Takes 3 minutes from shipped weights. Retraining takes 3 hours and needs Sionna RT.
# shellcheck source=reproduce/lib.sh
source "$(dirname "$0")/lib.sh"

run python -m baselines.indoor.train --preset wigatr --score receivers=4,every=17 receivers=3,every=17
for preset in locgpt-aoa locgpt-delay iark dloc direct-path; do
    run python -m baselines.indoor.train --preset $preset --score receivers=4 receivers=3
done
run python -m glocfm.train --preset paper --score receivers=4 receivers=3
run python -m glocfm.train --preset plus --score receivers=4 receivers=3

# Your own labelled rooms: every method trains on eight tenths of each, and is scored on another tenth.
if data=$(outside captures); then
    for preset in locgpt-delay iark dloc direct-path; do
        run python -m baselines.indoor.train --preset $preset --data "$data" --score split=test
    done
    run python -m glocfm.train --preset paper --data "$data" --score split=test
    run python -m glocfm.train --preset plus --data "$data" --score split=test
fi
report python -m glocfm.figures table1

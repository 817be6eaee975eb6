#!/usr/bin/env bash
# The training curves of Table 1's methods.
# Takes 2 minutes from shipped weights, and shares its runs with Table 1.
# shellcheck source=reproduce/lib.sh
source "$(dirname "$0")/lib.sh"

for preset in locgpt-aoa locgpt-delay iark dloc direct-path; do
    run python -m baselines.indoor.train --preset $preset --score receivers=4
done
run python -m baselines.indoor.train --preset wigatr --score receivers=4,every=17
run python -m glocfm.train --preset paper --score receivers=4
run python -m glocfm.train --preset plus --score receivers=4
report python -m glocfm.figures curves

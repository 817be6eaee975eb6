#!/usr/bin/env bash
# GLocFM's Figure 3b: smaller arrays and less bandwidth, after one epoch of fine-tuning.
# Trains for 8 minutes, and needs Sionna RT for the training rooms.
# shellcheck source=reproduce/lib.sh
source "$(dirname "$0")/lib.sh"

run python -m glocfm.train --preset paper --tag array=4,bandwidth=80 --score receivers=4 receivers=3
for radio in "3 80" "2 80" "4 20" "3 20" "2 20"; do
    read -r array mhz <<<"$radio"
    run python -m glocfm.train --preset paper-one-epoch --array "$array" --bandwidth-mhz "$mhz" \
        --tag "array=$array,bandwidth=$mhz" --score receivers=4 receivers=3
done
report python -m glocfm.figures fig3b

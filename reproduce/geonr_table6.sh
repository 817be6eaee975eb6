#!/usr/bin/env bash
# GeoNR-PSW Table 6: fewer labels. 26 trainings, 2 hours on two cores; a minute with --stored.
# shellcheck source=reproduce/lib_geonr.sh
source "$(dirname "$0")/lib_geonr.sh"

on_both_bands python -m geonr_psw.train --preset sweep --each labels=0.2,0.4,0.6,0.8,1 --score split=val split=test
if [[ $SCRIPT == geonr_table6 ]]; then # the figures show only the published model
    on_both_bands python -m geonr_psw.train --preset plus-sweep --each labels=0.2,0.4,0.6,0.8,1 --score split=test
    on_both_bands python -m geonr_psw.train --preset paper --impairment estimated --score split=test
    few_labels=(--preset plus-sweep --impairment estimated --labels 0.05 --score split=val split=test)
    on_both_bands python -m geonr_psw.train "${few_labels[@]}"
    on_both_bands python -m geonr_psw.train "${few_labels[@]}" --plus.self-training --tag self_training=on
    on_both_bands python -m geonr_psw.train "${few_labels[@]}" --plus.radio-map --plus.self-training \
        --tag self_training=on,radio_map=on
fi
draw

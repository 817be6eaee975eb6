#!/usr/bin/env bash
# GeoNR-PSW Table 3: both bands, and across bands. 2 minutes from shipped weights; 3 hours with --retrain.
# shellcheck source=reproduce/lib_geonr.sh
source "$(dirname "$0")/lib_geonr.sh"

for preset in paper plus; do
    on_both_bands python -m geonr_psw.train --preset $preset --score split=val band=2.8 band=60
    on_both_bands python -m geonr_psw.train --preset $preset --impairment estimated --score band=2.8 band=60
done
draw

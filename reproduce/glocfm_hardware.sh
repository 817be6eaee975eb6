#!/usr/bin/env bash
# Every method under faults of the hardware, some of which no weights were trained with.
# Takes 8 minutes from shipped weights. It has no stored predictions.
# shellcheck source=reproduce/lib_glocfm.sh
source "$(dirname "$0")/lib_glocfm.sh"

if [[ $REUSE == predictions ]]; then
    check_flags_were_used
    echo "Skipped hardware: it has no stored predictions; run it without --stored."
    exit
fi

for_all=(split=test "impairment="{placement,switching,imbalance,interference,filter})
trained_with=("impairment="{pattern,coupling,polarisation,dead,hardware})
[[ -z $QUICK ]] || for_all=(impairment=switching) trained_with=(impairment=hardware)

every_method "${for_all[@]}"
run python -m glocfm.train --preset locate --tag weights=locate --score "${for_all[@]}" "${trained_with[@]}"
run python -m glocfm.calibration.score --method locate --name glocfm.locate --score "${for_all[@]}" "${trained_with[@]}"
report python -m glocfm.figures hardware

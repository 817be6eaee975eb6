#!/usr/bin/env bash
# Rays as receivers report them: without a shared clock, without a heading, and without both. 6 minutes.
# shellcheck source=reproduce/lib_geonr.sh
source "$(dirname "$0")/lib_geonr.sh"

unknowns=(unknown-clock unknown-heading unknown-both)
for preset in gnn geometry; do
    for impairment in estimated "${unknowns[@]}"; do
        run python -m baselines.outdoor.train --preset $preset --band 2.8 --impairment "$impairment" --score split=test
    done
done
run python -m geonr_psw.train --preset plus --band 2.8 --impairment estimated --score split=test "${unknowns[@]/#/tested_with=}"
report python -m geonr_psw.figures unknowns

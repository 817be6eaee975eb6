#!/usr/bin/env bash
# Sourced by the scripts that compare the methods of GLocFM's Table 1.
# shellcheck source=reproduce/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# The learned baselines have no shipped weights, and would turn minutes into hours.
with_baselines() {
    [[ -n ${WITH_BASELINES:-}$QUICK ]] && return
    echo "Leaving out the learned baselines, which have no shipped weights. WITH_BASELINES=1 trains them." >&2
    return 1
}

# every_method CONDITION...
every_method() {
    if with_baselines; then
        run python -m baselines.indoor.train --preset wigatr --score "${@/%/,every=17}"
        for preset in locgpt-aoa locgpt-delay iark dloc; do
            run python -m baselines.indoor.train --preset $preset --score "$@"
        done
    fi
    run python -m baselines.indoor.train --preset direct-path --score "$@"
    run python -m glocfm.train --preset paper --score "$@"
    run python -m glocfm.train --preset plus --score "$@"
}

#!/usr/bin/env bash
# Sourced by the geonr_* scripts: runs a command on each dataset that is at hand.
# shellcheck source=reproduce/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

find_raymobtime() {
    [[ -n ${RAYMOBTIME+looked} ]] || RAYMOBTIME=$(outside raymobtime) ||
        echo "Skipping Raymobtime s007: download it from raymobtime.lasseufpa.org, and add --data PATH." >&2
}

# sweep python -m MODULE [OPTION...]: like `run`, but --shard deals out the runs within the command.
sweep() {
    local shard=$SHARD
    SHARD=1/1 run "$@" --shard "$shard"
}

# on_both_bands python -m MODULE [OPTION...]: on the streets, and on the user's Raymobtime folder.
on_both_bands() {
    find_raymobtime
    sweep "${@:1:3}" --each band=2.8,60 "${@:4}"
    [[ -z $RAYMOBTIME ]] || sweep "${@:1:3}" --each band=2.8,60 "${@:4}" --data "$RAYMOBTIME"
}

# Draws the table or figure that the running script is named after, from its runs or else from the data.
draw() {
    ((RUNS)) || find_raymobtime
    report python -m geonr_psw.figures "${SCRIPT#geonr_}" ${RAYMOBTIME:+--data "$RAYMOBTIME"}
}

# Prints the ChanFormer folder or, under --stored, the name of its predictions. Otherwise says so, and returns 1.
chanformer() {
    outside chanformer && return
    [[ $REUSE == predictions && -z $QUICK ]] && echo chanformer && return
    echo "Skipping ChanFormer: download github.com/WiSeCom-Lab/ChanFormer, and add --data PATH." >&2
    return 1
}

# traced FILE COMMAND...: makes the script's ray table, unless it is there or the stored predictions will do.
traced() {
    [[ ! -e $1 && ($REUSE != predictions || -n $QUICK) ]] || return 0
    if ! "$PYTHON" -c 'from common.raytracer import check_sionna_version as check; check()' 2>/dev/null; then
        [[ -n $QUICK ]] || fail "$SCRIPT needs Sionna RT; see docs/reproducing.md, or add --stored"
        echo "Skipping $SCRIPT, which needs Sionna RT." >&2
        exit
    fi
    "${@:2}"
}

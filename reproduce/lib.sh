#!/usr/bin/env bash
# Sourced by every script: reads the shared flags, sets up Python, and defines `run`, `report` and `outside`.
set -euo pipefail
# shellcheck source=reproduce/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

SCRIPT=$(basename "$0" .sh)
OUT="$REPOSITORY/outputs"
REUSE=weights
RETRAIN=""
QUICK=""
SHARD=1/1
DATA=()
ENTRY=()

fail() {
    echo "error: $*" >&2
    exit 1
}

while (($#)); do
    case $1 in
    --retrain)
        if [[ ${2:--} == -* ]]; then REUSE=none; else RETRAIN=$2 && shift; fi
        ;;
    --stored) REUSE=predictions ;;
    --quick) QUICK=--quick ;;
    --data | --out | --shard | --predictions | --band | --impairment)
        (($# > 1)) || fail "$1 needs a value"
        case $1 in
        --data) DATA+=("$2") ;;
        --out) OUT=$2 ;;
        --shard) SHARD=$2 ;;
        *) ENTRY+=("$1" "$2") ;;
        esac
        shift
        ;;
    -h | --help)
        sed -n '2,/^[^#]/s/^# //p' "$0" | grep -v '^shellcheck'
        echo "Flags: --retrain [PRESET], --stored, --quick, --data PATH, --out DIR, --shard I/N (see docs/reproducing.md)"
        exit
        ;;
    *) fail "unknown flag $1; see --help" ;;
    esac
    shift
done
[[ $SHARD =~ ^[1-9][0-9]*/[1-9][0-9]*$ && ${SHARD%/*} -le ${SHARD#*/} ]] || fail "--shard takes I/N, with I from 1 to N"
if ((${#ENTRY[@]})); then
    [[ $SCRIPT == glocfm_table1 || $SCRIPT == geonr_table4 ]] || fail "only table1.sh and geonr_table4.sh take ${ENTRY[0]}"
    [[ $(printf '%s\n' "${ENTRY[@]}" | grep -cx -- --predictions) == 1 ]] || fail "give one --predictions file"
fi

# The name of the dataset in a folder, from its layout. The readers judge what is `other`.
layout_of() {
    holds() { [[ -n $(find -L "$1" -maxdepth 4 -iname "$2" -print -quit) ]]; }
    if [[ ! -e $1 ]]; then fail "$1: no such file or folder"
    elif [[ -f $1 ]]; then echo rays
    elif holds "$1" gateway_info.yml; then echo nerf2
    elif holds "$1" Info_selected.txt; then echo chanformer
    elif holds "$1" '*_slam_measurements*.mat'; then echo slam
    elif holds "$1" '*_e*[0-9].hdf5'; then echo raymobtime
    elif holds "$1" 'receivers.y*ml'; then echo captures
    else echo other
    fi
}
for path in ${DATA[@]+"${DATA[@]}"}; do layout_of "$path" >/dev/null; done

# shellcheck disable=SC2119
set_up
[[ -z $QUICK || $OUT != "$REPOSITORY/outputs" ]] || OUT="$OUT/quick"
SCRATCH=$(mktemp -d)
trap 'rm -rf "$SCRATCH"' EXIT
touch "$SCRATCH"/{manifest,commands,used,names}
RUNS=0

# outside LAYOUT: prints the --data path with that layout, or returns 1.
outside() {
    local path found=""
    for path in ${DATA[@]+"${DATA[@]}"}; do
        [[ $(layout_of "$path") != "$1" || -n $found ]] || found=$path
    done
    [[ -n $found ]] && tee -a "$SCRATCH/used" <<<"$found"
}

# Under all.sh, another script may be the one that a flag is meant for.
check_flags_were_used() {
    [[ -z ${ALL_SCRIPTS:-} ]] || return 0
    local path
    for path in ${DATA[@]+"${DATA[@]}"}; do
        grep -Fqx -- "$path" "$SCRATCH/used" ||
            fail "$path: $SCRIPT takes no $(layout_of "$path") data, or has some already; see docs/reproducing.md"
    done
    [[ -z $RETRAIN ]] || grep -Fqix -- "$RETRAIN" "$SCRATCH/names" ||
        fail "--retrain $RETRAIN: choose one of $(sort -u "$SCRATCH/names" | paste -sd ' ' -)"
}

queue() { printf '%s\0' "$@" --end-of-command >>"$SCRATCH/commands"; }

# run python -m MODULE [OPTION...]: queues a run to train or reuse, whose predictions go to the report.
run() {
    local reuse=$REUSE word flag=""
    for word in "$@"; do
        if [[ $flag =~ ^--(preset|name|method)$ ]]; then
            printf '%s\n' "$word" >>"$SCRATCH/names"
            ! grep -Fqix -- "$RETRAIN" <<<"$word" || reuse=none
        fi
        flag=$word
    done
    RUNS=$((RUNS + 1))
    (((RUNS - ${SHARD%/*}) % ${SHARD#*/} == 0)) || return 0
    queue "$@" --manifest "$SCRATCH/manifest" --root "$OUT" --reuse "$reuse" $QUICK
}

# report python -m MODULE [OPTION...]: does the queued runs, then draws the table or figure from them.
report() {
    check_flags_were_used
    [[ $SHARD != 1/1 ]] || queue "$@" ${ENTRY[@]+"${ENTRY[@]}"} --manifest "$SCRATCH/manifest" --out "$OUT" $QUICK
    "$PYTHON" -m common.reports.batch "$SCRATCH/commands"
    : >"$SCRATCH/commands"
    [[ $SHARD == 1/1 ]] ||
        echo "Shard $SHARD of $SCRIPT is done. Gather the shards' runs folders, then run it without --shard." >&2
}

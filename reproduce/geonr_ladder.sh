#!/usr/bin/env bash
# GeoNR-PSW's alignment ladder and its controls. 20 trainings, 3 hours on two cores; a minute with --stored.
# shellcheck source=reproduce/lib_geonr.sh
source "$(dirname "$0")/lib_geonr.sh"

step() { on_both_bands python -m geonr_psw.train --preset sweep --score split=val --tag "step=$1" "${@:2}"; }

step raw-values --paper.shots 0 --paper.no-cue --paper.layout '4**' --paper.bins 0
step words-VPA --paper.shots 0 --paper.no-cue --paper.layout '4**'
step adapters --paper.shots 0 --paper.no-cue
step band-and-cue --paper.shots 0
step few-shot

step no-GPT-2 --paper.backbone none
step random-GPT-2 --paper.backbone random
step no-Kalman --paper.kalman none
step residual-only --paper.residual-only
step UKF --paper.kalman ukf
draw

#!/usr/bin/env bash
# Sourced. Sets REPOSITORY and defines `set_up`, which leaves a Python with the requirements in PYTHON.

REPOSITORY=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export PYTHONPATH="$REPOSITORY${PYTHONPATH:+:$PYTHONPATH}"

has_packages() { # PYTHON [REQUIREMENT...]
    "$1" -m pip install --dry-run --no-index --quiet -r "$REPOSITORY/requirements.txt" "${@:2}" >/dev/null 2>&1
}

set_up() { # [REQUIREMENT...] beyond requirements.txt
    [[ -z ${ALREADY_SET_UP:-} ]] || return 0
    for PYTHON in "${PYTHON:-$REPOSITORY/.venv/bin/python}" python3; do
        has_packages "$PYTHON" "$@" && return
    done
    echo "Setting up $REPOSITORY/.venv (once; about 1.5 GB without CUDA)" >&2
    PYTHON="$REPOSITORY/.venv/bin/python"
    "$PYTHON" -m pip --version >/dev/null 2>&1 || python3 -m venv "$REPOSITORY/.venv"
    if [[ $(uname) == Linux ]] && ! nvidia-smi >/dev/null 2>&1 && ! "$PYTHON" -m pip show -q torch 2>/dev/null; then
        # The default Linux build brings gigabytes of CUDA.
        "$PYTHON" -m pip install --quiet "torch==2.13.0+cpu" 2>/dev/null ||
            "$PYTHON" -m pip install --quiet "torch==2.13.0+cpu" --index-url https://download.pytorch.org/whl/cpu
    fi
    "$PYTHON" -m pip install --quiet -r "$REPOSITORY/requirements.txt" "$@" >&2
}

#!/usr/bin/env bash
# Sets up what is missing, then runs the tests. Arguments go to pytest.
set -euo pipefail
# shellcheck source=reproduce/setup.sh
source "$(dirname "$0")/../reproduce/setup.sh"

set_up pytest hypothesis
cd "$REPOSITORY"
exec "$PYTHON" -m pytest "$@"

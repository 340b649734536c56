#!/usr/bin/env bash
# tools/dist_train.sh CONFIG PROCESSES [options of `teabud train`]
# For several nodes, run it on each with NNODES, NODE_RANK and MASTER_ADDR set.
set -euo pipefail
if [ $# -lt 2 ]; then
    echo "usage: $0 CONFIG PROCESSES [options of teabud train]" >&2
    exit 2
fi
exec "$(dirname "$0")/launch.sh" "$2" train "$1" "${@:3}"

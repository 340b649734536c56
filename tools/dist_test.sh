#!/usr/bin/env bash
# tools/dist_test.sh CONFIG CHECKPOINT PROCESSES [options of `teabud test`]
# For several nodes, run it on each with NNODES, NODE_RANK and MASTER_ADDR set.
set -euo pipefail
if [ $# -lt 3 ]; then
    echo "usage: $0 CONFIG CHECKPOINT PROCESSES [options of teabud test]" >&2
    exit 2
fi
exec "$(dirname "$0")/launch.sh" "$3" test "$1" "$2" "${@:4}"

#!/usr/bin/env bash
# tools/dist_train.sh CONFIG PROCESSES [options of `teabud train`]
# For several nodes, run it on each with NNODES, NODE_RANK and MASTER_ADDR set.
set -euo pipefail
if [ $# -lt 2 ]; then
    echo "usage: $0 CONFIG PROCESSES [options of teabud train]" >&2
    exit 2
fi
exec python -m torch.distributed.run \
    --nnodes "${NNODES:-1}" --node-rank "${NODE_RANK:-0}" --nproc-per-node "$2" \
    --master-addr "${MASTER_ADDR:-127.0.0.1}" --master-port "${PORT:-29500}" \
    -m teabud_mm train "$1" --launcher pytorch "${@:3}"

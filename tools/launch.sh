#!/usr/bin/env bash
# tools/launch.sh PROCESSES COMMAND [its arguments]: what dist_train.sh and dist_test.sh share.
set -euo pipefail
exec python -m torch.distributed.run \
    --nnodes "${NNODES:-1}" --node-rank "${NODE_RANK:-0}" --nproc-per-node "$1" \
    --master-addr "${MASTER_ADDR:-127.0.0.1}" --master-port "${PORT:-29500}" \
    -m teabud_mm "$2" --launcher pytorch "${@:3}"

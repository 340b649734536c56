#!/usr/bin/env bash
# Build stacks and run the model, plug-in and short-training tests on each. Needs micromamba.
#   tests/stacks.sh [default] [current] [classic] [mmdetection]
set -euo pipefail
cd "$(dirname "$0")/.."
home="${TEABUD_STACKS:-work_dirs/stacks}"
[ $# -gt 0 ] || set -- default current classic mmdetection

for stack in "$@"; do
    prefix="$(realpath -m "$home/$stack")"
    python="$prefix/bin/python"
    create() { [ -x "$python" ] || micromamba create -y -q -p "$prefix" -c conda-forge pip "$@"; }
    # Compiled mmcv is tied to its torch and numpy.
    as_they_are() { "$python" -m pip list --format=freeze | grep -E '^(numpy|torch|torchvision)=='; }
    tests=(
        tests/models/test_blocks.py tests/models/test_detectors.py tests/plugging
        tests/analysis/test_configs.py::test_a_step_trains_every_parameter_once
    )
    case "$stack" in
    default)
        create python=3.11
        # Albumentations stays out of the dev environment, where it would change the peer's recipe.
        "$python" -m pip install ".[lite]" albumentations -c requirements/constraints.txt
        ;;
    current)
        create python=3.12
        "$python" -m pip install ".[lite]" -c requirements/stacks/current.txt
        ;;
    classic)
        create -f requirements/stacks/classic.txt torchvision
        "$python" -m pip install ".[mm]" -r <(as_they_are)
        ;;
    mmdetection)
        create -f requirements/stacks/mmdetection.txt torchvision
        "$python" -m pip install . -r <(as_they_are; grep -v mmyolo requirements/mm.txt)
        tests=(tests/plugging/test_mmdetection.py)
        ;;
    *)
        echo "there is no stack $stack" >&2
        exit 2
        ;;
    esac
    "$python" -m pip install -r <(as_they_are; grep -E '^(pytest|tensorboard)' requirements/dev.txt)
    "$python" -m pytest -q "${tests[@]}"
    echo "$stack passed: $("$python" -m pip list --format=freeze | grep -E '^(numpy|torch|mm.*|opencv.*)==' | xargs)"
done

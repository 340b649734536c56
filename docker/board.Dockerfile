# On the board, from the repository's root:
#   docker build -f docker/board.Dockerfile -t teabud-board .
#   docker run --privileged -v /usr/lib/librknnrt.so:/usr/lib/librknnrt.so:ro \
#       -v "$PWD:/run_dir" teabud-board selftest bundle
# Rockchip's runtime opens the NPU and reads the chip's name from /proc/device-tree,
# which Docker hides from an unprivileged container.
FROM python:3.11-slim

RUN apt-get update \
    && apt-get install -y --no-install-recommends libgl1 libglib2.0-0 \
    && rm -rf /var/lib/apt/lists/*

COPY . /opt/teabud_mm
WORKDIR /opt/teabud_mm
RUN pip install --no-cache-dir ".[board]" -c requirements/constraints.txt

WORKDIR /run_dir
ENTRYPOINT ["teabud"]

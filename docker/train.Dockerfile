# From the repository's root:
#   docker build -f docker/train.Dockerfile -t teabud .
#   docker run --gpus all --ipc host -v "$PWD:/run_dir" teabud train yolo_lmtb --data photos
# torch's wheels carry the CUDA libraries, so the host needs only NVIDIA's driver and toolkit.
FROM python:3.11-slim

# --capture compiles its kernels, and so needs a C and a C++ compiler.
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ libgl1 libglib2.0-0 fonts-noto-cjk \
    && rm -rf /var/lib/apt/lists/*

COPY . /opt/teabud_mm
RUN pip install --no-cache-dir "/opt/teabud_mm[lite,pretrained]" -c /opt/teabud_mm/requirements/constraints.txt

# On the mounted folder, the image cache outlives the container.
ENV TEABUD_CACHE_DIR=/run_dir/work_dirs/cache
WORKDIR /run_dir
ENTRYPOINT ["teabud"]

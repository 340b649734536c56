# For x86-64, where Rockchip's toolkit runs. From the repository's root:
#   docker build --platform linux/amd64 -f docker/convert.Dockerfile -t teabud-convert .
#   docker run -v "$PWD:/run_dir" teabud-convert \
#       deploy rknn_int8 yolo_lmtb best.pth --data photos --work-dir bundle
# The toolkit is proprietary: build this image for yourself, and do not publish it.
FROM python:3.11-slim

RUN apt-get update \
    && apt-get install -y --no-install-recommends libgl1 libglib2.0-0 \
    && rm -rf /var/lib/apt/lists/*

COPY . /opt/teabud_mm
WORKDIR /opt/teabud_mm
RUN pip install --no-cache-dir ".[lite,deploy]" -c requirements/constraints.txt \
    && pip install --no-cache-dir --no-deps -r requirements/no-deps.txt

WORKDIR /run_dir
ENTRYPOINT ["teabud"]

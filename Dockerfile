# Targets: api, worker-cpu and worker-gpu. The target retinanet only exports converted weights.
ARG BASE_IMAGE=python:3.11-slim-bookworm
FROM ${BASE_IMAGE} AS base
ENV VIRTUAL_ENV=/opt/venv PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1
RUN python -m venv --without-pip /opt/venv


# Provides uv and one pinned requirements file for each image.
FROM ${BASE_IMAGE} AS resolver
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
WORKDIR /installer
RUN pip install --no-cache-dir --target . uv==0.14.1
COPY pyproject.toml ./
# Dependencies that an image never imports. Only `videotovecs serve` uses py-rattler.
ARG API_EXCLUDES="py-rattler av kmedoids"
ARG WORKER_EXCLUDES="py-rattler fastapi fastapi-offline itsdangerous jinja2 multipart prometheus-client starlette uvicorn"
# The CPU and GPU builds of ONNX Runtime overwrite each other. The group `gpu` includes CUDA and cuDNN.
RUN --mount=type=cache,target=/root/.cache/uv \
    resolve() { bin/uv pip compile --quiet --no-header --no-annotate pyproject.toml "$@"; } \
    && echo "$API_EXCLUDES" | tr ' ' '\n' >api.excludes \
    && echo "$WORKER_EXCLUDES" | tr ' ' '\n' >worker.excludes \
    && echo onnxruntime >gpu.excludes \
    && resolve --excludes api.excludes >api.txt \
    && resolve --excludes worker.excludes >worker-cpu.txt \
    && resolve --excludes worker.excludes --excludes gpu.excludes --group gpu >worker-gpu.txt \
    && resolve --extra convert >convert.txt \
    && grep --line-regexp --fixed-strings --file api.txt worker-gpu.txt >common.txt


# Later stages mount this alias. buildah 1.28 mounts a cached stage without its last layer.
FROM resolver AS installer


FROM base AS package
WORKDIR /src
COPY pyproject.toml README.md ./
COPY app app
COPY worker worker
COPY migrations migrations
RUN --mount=type=bind,from=installer,source=/installer,target=/installer \
    --mount=type=cache,target=/root/.cache/uv \
    /installer/bin/uv pip install --link-mode copy --compile-bytecode --no-deps --target /package .


# Converts RetinaNet's weights with PyTorch, which reaches no final image. The source is
# RETINANET_SOURCE, a .pth file in the build context. Without it, torchvision's file is downloaded,
# unless DETECTOR is detr or RETINANET_WEIGHTS names a file that is mounted at run time.
FROM base AS retinanet-conversion
ARG DETECTOR=retinanet
ARG RETINANET_WEIGHTS=""
ARG RETINANET_SOURCE=""
COPY --from=package /package /package
RUN --mount=type=bind,from=installer,source=/installer,target=/installer \
    --mount=type=bind,target=/context \
    --mount=type=cache,target=/root/.cache/uv \
    mkdir /weights \
    && if [ -n "$RETINANET_SOURCE" ] || { [ "$DETECTOR" != detr ] && [ -z "$RETINANET_WEIGHTS" ]; }; then \
        PYTHONPATH=/package /installer/bin/uv run --no-project --with-requirements /installer/convert.txt \
            python -m videotovecs.inference.weights.retinanet_checkpoint /tmp/retinanet.safetensors \
            ${RETINANET_SOURCE:+--source "/context/$RETINANET_SOURCE"} \
        && mv /tmp/retinanet.safetensors /weights/; \
    fi


FROM scratch AS retinanet
COPY --from=retinanet-conversion /weights/retinanet.safetensors /


FROM base AS runtime
ENV VIDEOTOVECS_DATA_DIR=/var/lib/videotovecs \
    VIDEOTOVECS_CACHE_DIR=/var/cache/videotovecs \
    PYTHONPATH=/opt/videotovecs \
    PATH=/opt/videotovecs/bin:$PATH
RUN useradd --uid 10001 --create-home --no-log-init videotovecs \
    && install -d -o videotovecs -g videotovecs "$VIDEOTOVECS_DATA_DIR" "$VIDEOTOVECS_CACHE_DIR"
RUN --mount=type=bind,from=installer,source=/installer,target=/installer \
    --mount=type=cache,target=/root/.cache/uv \
    /installer/bin/uv pip sync --link-mode copy --compile-bytecode /installer/common.txt
WORKDIR /home/videotovecs
ENTRYPOINT ["videotovecs"]


FROM runtime AS worker
ENV VIDEOTOVECS_RETINANET_WEIGHTS=/opt/weights/retinanet.safetensors
# The first start downloads the other models.
HEALTHCHECK --interval=30s --timeout=20s --start-period=15m CMD ["videotovecs", "heartbeat"]
CMD ["worker"]


FROM worker AS worker-cpu
ENV VIDEOTOVECS_DEVICE=cpu
RUN --mount=type=bind,from=installer,source=/installer,target=/installer \
    --mount=type=cache,target=/root/.cache/uv \
    /installer/bin/uv pip sync --link-mode copy --compile-bytecode /installer/worker-cpu.txt
COPY --from=package /package /opt/videotovecs
COPY --from=retinanet-conversion /weights /opt/weights
USER 10001


FROM worker AS worker-gpu
ENV VIDEOTOVECS_DEVICE=cuda NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN --mount=type=bind,from=installer,source=/installer,target=/installer \
    --mount=type=cache,target=/root/.cache/uv \
    /installer/bin/uv pip sync --link-mode copy --compile-bytecode /installer/worker-gpu.txt
COPY --from=package /package /opt/videotovecs
COPY --from=retinanet-conversion /weights /opt/weights
USER 10001


FROM runtime AS api
RUN --mount=type=bind,from=installer,source=/installer,target=/installer \
    --mount=type=cache,target=/root/.cache/uv \
    /installer/bin/uv pip sync --link-mode copy --compile-bytecode /installer/api.txt
COPY --from=package /package /opt/videotovecs
USER 10001
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["python", "-c", \
    "import httpx; httpx.get('http://127.0.0.1:8000/health', trust_env=False).raise_for_status()"]
CMD ["api", "--host", "0.0.0.0", "--port", "8000"]

# Two images. docs/image.md has the commands, and the options for a mirror, a CA and EFA.
#   docker build --tag IMAGE .                    every stage, and serving
#   docker build --tag CPU_IMAGE --target cpu .   stages 01, 02, 03 and 05 and `submit --detach`, without CUDA or torch

# Its vLLM and torch must be those of image-requirements.txt.
ARG GPU_BASE=vllm/vllm-openai:v0.32.0
ARG CPU_BASE=debian:12-slim


FROM ${CPU_BASE} AS cpu
ARG APT_MIRROR
ARG PIP_INDEX_URL
COPY docker/prepare-system.sh /opt/
RUN --mount=type=secret,id=ca sh /opt/prepare-system.sh python3-venv
ENV PATH=/opt/venv/bin:${PATH} \
    SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt

COPY . /opt/hopperline
RUN --mount=type=secret,id=netrc,target=/root/.netrc \
    python3 -m venv /opt/venv \
    && pip install --no-cache-dir --cert "${SSL_CERT_FILE}" \
        --constraint /opt/hopperline/image-requirements.txt '/opt/hopperline[kubernetes]'

ENV HOME=/home/hopperline USER=hopperline PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /home/hopperline
RUN hopperline --version && cobc --version
CMD ["hopperline", "--help"]


FROM ${GPU_BASE} AS gpu
ARG APT_MIRROR
ARG PIP_INDEX_URL
COPY docker/prepare-system.sh /opt/
# DeepSpeed compiles its optimizers when it first needs them.
RUN --mount=type=secret,id=ca sh /opt/prepare-system.sh \
    curl g++ ibverbs-providers ibverbs-utils libaio-dev libibverbs1 librdmacm1
ENV SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt \
    REQUESTS_CA_BUNDLE=/etc/ssl/certs/ca-certificates.crt

# On AWS alone: the URL of the EFA installer, which brings libfabric and NCCL's plugin for it.
ARG EFA_INSTALLER
RUN if [ -n "${EFA_INSTALLER}" ]; then \
        curl --fail --silent --show-error --location --output /tmp/efa.tar.gz "${EFA_INSTALLER}" \
        && tar --extract --file /tmp/efa.tar.gz --directory /tmp \
        && apt-get update \
        && cd /tmp/aws-efa-installer \
        && ./efa_installer.sh --yes --skip-kmod --skip-limit-conf --no-verify \
        && rm -rf /tmp/efa.tar.gz /tmp/aws-efa-installer /var/lib/apt/lists/*; \
    fi
ENV LD_LIBRARY_PATH=${LD_LIBRARY_PATH}:/opt/amazon/efa/lib:/opt/amazon/ofi-nccl/lib

# KubeRay's submitter waits for Ray by running `python`, and without one it waits for ever.
RUN command -v python || ln -s python3 "$(dirname "$(command -v python3)")/python"

# Bytecode is compiled now, since `ray` must start in KubeRay's init container, which has 0.2 of a CPU.
# The base's own overrides would put another NCCL in place of the one that torch is pinned with.
COPY image-requirements.txt /opt/
RUN --mount=type=secret,id=netrc,target=/root/.netrc \
    env -u UV_OVERRIDE uv pip install --system --no-cache ${PIP_INDEX_URL:+--default-index "${PIP_INDEX_URL}"} \
        --compile-bytecode --requirement /opt/image-requirements.txt
COPY . /opt/hopperline
RUN --mount=type=secret,id=netrc,target=/root/.netrc \
    uv pip install --system --no-cache ${PIP_INDEX_URL:+--default-index "${PIP_INDEX_URL}"} \
        --no-deps /opt/hopperline

ENV HOME=/home/hopperline USER=hopperline PYTHONUNBUFFERED=1 \
    RAY_USAGE_STATS_ENABLED=0 VLLM_NO_USAGE_STATS=1 HF_HUB_DISABLE_TELEMETRY=1
USER 10001:10001
WORKDIR /home/hopperline
RUN hopperline --version && cobc --version && ray --version && python /opt/hopperline/docker/check_image.py
ENTRYPOINT []
CMD ["hopperline", "--help"]

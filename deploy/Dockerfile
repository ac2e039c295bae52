# From the root of the repository:
#
#     docker build -f deploy/Dockerfile --target cpu -t tutti:0.1.0 .
#     docker build -f deploy/Dockerfile --target cuda -t tutti:0.1.0-cuda .
#
# To take a binary that is built already, add --build-arg BINARY=given, and make its folder the context.
ARG RUST=rust:1.95-bookworm
ARG BASE=debian:bookworm-slim
ARG BINARY=compiled

FROM ${RUST} AS compiled-cpu
COPY . /source
RUN cargo install --locked --path /source --root /out

FROM ${RUST} AS compiled-cuda
COPY . /source
RUN cargo install --locked --path /source --root /out --features cuda

FROM scratch AS given-cpu
COPY tutti /out/bin/

FROM given-cpu AS given-cuda

# Buildah 1.28 does not see an ARG's default when it works out which stages it needs.
FROM ${BINARY:-compiled}-cpu AS binary-cpu
FROM ${BINARY:-compiled}-cuda AS binary-cuda

FROM ${BASE} AS base
RUN [ -s /etc/ssl/certs/ca-certificates.crt ] \
    || { apt-get update && apt-get install --yes --no-install-recommends ca-certificates && rm -r /var/lib/apt/lists; }
# Nothing is written outside /tmp and the store, so the root can be read-only.
ENV HOME=/tmp
WORKDIR /tmp
USER 65532:65532
ENTRYPOINT ["tutti"]

# The kernels are compiled on the GPU's machine, by NVRTC, which reads CUDA's headers. NVRTC must be no newer than the
# driver, and 12 serves every card from Pascal on.
FROM ${BASE} AS toolkit
ARG CUDA=12.9
RUN command -v pip || { apt-get update && apt-get install --yes --no-install-recommends python3-pip; }
RUN pip install --no-cache-dir --target /wheels $(printf "nvidia-cuda-%s-cu12==$CUDA.* " nvrtc runtime cccl nvcc) \
    && mkdir -p /cuda/lib64 && cp -r /wheels/nvidia/*/include /cuda \
    && cp /wheels/nvidia/cuda_nvrtc/lib/libnvrtc.so.12 /wheels/nvidia/cuda_nvrtc/lib/libnvrtc-builtins.so.* /cuda/lib64 \
    && ln -s libnvrtc.so.12 /cuda/lib64/libnvrtc.so

FROM base AS cuda
COPY --from=toolkit /cuda /usr/local/cuda
COPY --from=binary-cuda /out/bin/tutti /usr/local/bin/
# NVIDIA's container runtime, or GKE at the second path, brings in the driver.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility LD_LIBRARY_PATH=/usr/local/cuda/lib64:/usr/local/nvidia/lib64

FROM base AS cpu
COPY --from=binary-cpu /out/bin/tutti /usr/local/bin/

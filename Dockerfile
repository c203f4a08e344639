# The host's image. docs/releasing.md says what each of these three images must hold.
ARG BUILD_IMAGE=docker.io/library/node:24-trixie-slim
ARG BASE_IMAGE=gcr.io/distroless/nodejs24-debian13:nonroot
ARG HELM_IMAGE=docker.io/alpine/helm:4.2.0@sha256:af08f75a3130d666a50b9fc150f40987ef20b885cf67659aabf4b83a5f2c5501

# JavaScript is the same on every platform. So all commands run on the builder's own, and none needs emulation.
FROM --platform=$BUILDPLATFORM ${BUILD_IMAGE} AS manifests
WORKDIR /app
COPY package.json package-lock.json ./
COPY packages/aws/package.json packages/aws/
COPY packages/core/package.json packages/core/
COPY packages/gardener/package.json packages/gardener/
COPY packages/gateway/package.json packages/gateway/
COPY packages/gcp/package.json packages/gcp/
COPY packages/host/package.json packages/host/
COPY packages/operations/package.json packages/operations/
COPY packages/sandbox/package.json packages/sandbox/
COPY packages/serverless/package.json packages/serverless/
COPY packages/webhooks/package.json packages/webhooks/

FROM manifests AS libraries
# The optional ones are native code for the builder's platform, and SDKs that the host never loads.
RUN --mount=type=secret,id=npmrc,target=/root/.npmrc \
    npm ci --workspace @infra/host --omit=dev --omit=optional --ignore-scripts --no-audit --no-fund \
 && find node_modules -type f \( -name '*.ts' -o -name '*.map' \) -exec rm {} + \
 && rm -r packages/sandbox

FROM manifests AS build
RUN --mount=type=secret,id=npmrc,target=/root/.npmrc \
    npm ci --include=dev --ignore-scripts --no-audit --no-fund
COPY . .
RUN node scripts/launch.js build \
 && rm -rf packages/sandbox packages/*/src packages/*/node_modules \
 && chmod -R u=rwX,go=rX packages

FROM ${HELM_IMAGE} AS helm

FROM ${BASE_IMAGE} AS base

# `infra-provider` on PATH, for `kubectl exec`. A distroless base has no `env` to find Node with.
FROM manifests AS command
RUN --mount=type=bind,from=base,target=/base \
    if [ -e /base/nodejs/bin/node ]; then node=/nodejs/bin/node; else node="/usr/bin/env node"; fi \
 && printf '#!%s\nimport("/app/packages/host/bin/infra-provider.js")\n' "$node" >/infra-provider \
 && chmod 755 /infra-provider

FROM base
COPY --from=command /infra-provider /usr/local/bin/infra-provider
COPY --from=helm /usr/bin/helm /usr/local/bin/helm
COPY --from=libraries /app /app
COPY --from=build /app/packages /app/packages

ARG VERSION
ARG REVISION
ARG SOURCE
LABEL org.opencontainers.image.title="infra-provider" \
      org.opencontainers.image.description="A Kubernetes control plane that runs TiDB as a service" \
      org.opencontainers.image.licenses="Apache-2.0" \
      org.opencontainers.image.version="${VERSION}" \
      org.opencontainers.image.revision="${REVISION}" \
      org.opencontainers.image.source="${SOURCE}"

# Only /tmp is written to, so the root can be read-only.
ENV NODE_ENV=production HOME=/tmp PATH=/nodejs/bin:${PATH}
# Kubernetes can enforce runAsNonRoot only for a number.
USER 65532:65532
WORKDIR /app
# With no shell between, SIGTERM reaches the host, which hands over its lease.
ENTRYPOINT ["/usr/local/bin/infra-provider"]
CMD []

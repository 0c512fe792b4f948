# Node 24.17 to 24.19 reject a certificate for an IPv6 address, such as the API server's on an IPv6 cluster
# (https://github.com/nodejs/node/issues/64144). The fix is in 24.20 and later.
ARG BASE=node:24.22.1-slim

FROM ${BASE} AS build
# True builds from a mounted npm cache, with no network.
ARG npm_config_offline=false
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY scripts/build.mjs scripts/
COPY src src
RUN npm run build

FROM ${BASE}
LABEL org.opencontainers.image.title=crd-keeper
WORKDIR /app
# The bundle holds its dependencies, so there is no node_modules.
COPY --from=build /app/package.json ./
COPY --from=build /app/dist dist
# Numeric, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
EXPOSE 10250 8080
ENTRYPOINT ["node", "/app/dist/main.js"]
CMD ["serve"]

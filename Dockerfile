# The runtime's C library must be no older than the builder's. A release's Linux binaries come from this build too, so
# a newer builder raises the glibc version that they need.
ARG BUILD_IMAGE=rust:1.95-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /source
# .dockerignore lists what this copies.
COPY . .
RUN cargo build --release --locked \
 && mv target/release/tribunal /tribunal \
 && rm -rf target

FROM ${RUNTIME_IMAGE}
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      bubblewrap ca-certificates curl git tini \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb \
 && groupadd --gid 10001 tribunal \
 && useradd --uid 10001 --gid 10001 --home-dir /var/lib/tribunal --shell /usr/sbin/nologin tribunal \
 && install -d -o 10001 -g 10001 -m 0700 /var/lib/tribunal \
 && install -d /etc/tribunal/secrets
COPY LICENSE-APACHE LICENSE-MIT /usr/share/doc/tribunal/
COPY --from=build /tribunal /usr/local/bin/tribunal

ENV TRIBUNAL_DATA_DIR=/var/lib/tribunal \
    TRIBUNAL_LISTEN=0.0.0.0:3000 \
    TRIBUNAL_WORKER__LISTEN=0.0.0.0:3000
# A tribunal.toml mounted here is read without --config.
WORKDIR /etc/tribunal
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
VOLUME /var/lib/tribunal
EXPOSE 3000

# `serve` listens on the first address and `worker` on the second. /readyz would fail until setup is done.
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
  CMD alive() { curl -fsSg --noproxy '*' --max-time 4 "http://$1/healthz"; }; \
      alive "$TRIBUNAL_LISTEN" || alive "$TRIBUNAL_WORKER__LISTEN" || exit 1

# tini reaps the orphans of git and bubblewrap, and passes signals on.
ENTRYPOINT ["tini", "--", "tribunal"]
CMD ["serve"]

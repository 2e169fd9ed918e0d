# docker build --tag driftd .
# For another engine or version: --build-arg ENGINES="terraform=1.15.5"

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --locked --release --bin driftd

# The same builds that the tests run.
FROM mambaorg/micromamba:2 AS engines
ARG ENGINES="opentofu=1.11.5"
USER root
RUN micromamba create --yes --prefix /opt/engines --override-channels --channel conda-forge $ENGINES

# Not distroless: the provider fast path needs /bin/sh, and stacks and modules in git need git and ssh.
FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 driftd \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/driftd --create-home driftd
COPY --from=engines /opt/engines /opt/engines
COPY --from=build /src/target/release/driftd /usr/local/bin/driftd
ENV PATH=$PATH:/opt/engines/bin DRIFTD_DATA_DIR=/var/lib/driftd/data
USER 10001:10001
WORKDIR /var/lib/driftd
EXPOSE 8470
# tini reaps orphaned providers. It signals driftd alone: a second signal makes an engine abandon its state.
ENTRYPOINT ["tini", "--", "driftd"]
CMD ["run"]

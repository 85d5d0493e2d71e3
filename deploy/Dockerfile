# From the top of the source: docker build --file deploy/Dockerfile --tag gc-observatory:0.1.0 .
# `cargo xtask image` makes the same files into an image with no engine.

FROM rust:1.95.0-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo xtask image

FROM scratch
COPY --from=build /source/target/staging/image-root/ /
LABEL org.opencontainers.image.title="gc-observatory"
ENV PATH=/usr/bin
ENTRYPOINT ["/usr/bin/agent"]

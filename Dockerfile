FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
# The site world reads the zones of its CSV files from here.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --owner=65532 --group=65532 /data
COPY --from=build /source/target/release/conatus /usr/local/bin/
COPY deployments /etc/conatus
USER 65532:65532
VOLUME /data
EXPOSE 9470
# Beyond loopback it starts only with CONATUS_TOKEN.
ENTRYPOINT ["conatus", "run", "--listen", "0.0.0.0:9470", "--data", "/data", "--log-format", "json"]
CMD ["/etc/conatus/battery.toml"]

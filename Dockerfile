FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package moldau && strip target/release/moldau

# Testcontainers needs bash, and the health checks use curl.
FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates curl \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 1000 moldau \
 && install --directory --owner moldau --group moldau /var/lib/moldau /var/lib/kafka/data
COPY --from=build /source/target/release/moldau /usr/local/bin/moldau
COPY deploy/docker/run /etc/kafka/docker/run
USER 1000:1000
VOLUME /var/lib/moldau
# Unless a setting names another place, the data goes to ./moldau-data.
WORKDIR /var/lib/moldau
EXPOSE 9092 8081 8082 8083 8088 9021 9644
CMD ["/etc/kafka/docker/run"]

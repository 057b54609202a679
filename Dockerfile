FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked \
    && install -D target/release/sfrelay /out/bin/sfrelay \
    && install -d /out/state

# It has the C library and the CA certificates, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /out/bin/sfrelay /usr/local/bin/sfrelay
COPY --from=build --chown=65532:65532 /out/state /var/lib/sfrelay
USER 65532:65532
# Mount sfrelay.yaml here. The journal goes to ./data.
WORKDIR /var/lib/sfrelay
EXPOSE 8080 9464
ENTRYPOINT ["/usr/local/bin/sfrelay"]
CMD ["run"]

ARG BASE=debian:12-slim
FROM ${BASE}

# Every sandbox needs python3. libfaketime lets the audit run a gold on another date.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends gcc libc6-dev libfaketime python3 \
    && rm -rf /var/lib/apt/lists/*

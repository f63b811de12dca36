# For the paper's Bash rules: only the original's programs. With more, answers that failed there would pass.
ARG BASE=debian:12-slim
FROM ${BASE}

RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        bsdmainutils cpio cron curl dnsutils git imagemagick iputils-ping jq less libfaketime \
        net-tools netbase openssh-client openssl patch procps psmisc python3 tree \
    && rm -rf /var/lib/apt/lists/*

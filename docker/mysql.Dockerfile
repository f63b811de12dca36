ARG BASE=mambaorg/micromamba:debian12-slim
FROM ${BASE}
USER root

RUN micromamba create --yes --prefix /opt/sql --override-channels --channel conda-forge \
        mysql-server=8.4 python=3.11 pymysql=1 \
    && micromamba clean --all --force-pkgs-dirs --yes \
    && ln -s /opt/sql/bin/python3 /opt/sql/bin/mysqld /usr/local/bin/

# Initialising takes seconds, so each container starts from a copy of this folder.
RUN mysqld --no-defaults --initialize-insecure --user=root --datadir=/opt/empty-database \
        --lower-case-table-names=1 --innodb-redo-log-capacity=8M

# No container engine has built this: docs/operations.md says what was tried.
FROM python:3.11-slim-trixie

# For MCP servers that are started with npx or uvx, or that run git.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git nodejs npm \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY requirements.txt .
RUN pip install --no-cache-dir --requirement requirements.txt uv==0.13.15
COPY . .
RUN pip install --no-cache-dir --no-deps . && python -m countersign.policy.parser_table \
    && useradd --create-home countersign

USER countersign
WORKDIR /home/countersign
# With no DATABASE_URL the record is kept here, beside the caches of npx and uvx.
VOLUME /home/countersign
ENV HOST=0.0.0.0 PORT=3000 COUNTERSIGN_CONFIG=/config
EXPOSE 3000
HEALTHCHECK --start-period=90s CMD no_proxy='*' python -c "import urllib.request as r; r.urlopen('http://127.0.0.1:$PORT/readyz')"
CMD ["countersign", "run"]

# Untried: no container engine has built this.
FROM python:3.11-slim
WORKDIR /src
COPY requirements.txt .
RUN pip install --no-cache-dir --requirement requirements.txt
COPY . .
RUN pip install --no-cache-dir --no-deps . && useradd --create-home countersign

USER countersign
WORKDIR /home/countersign
ENV HOST=0.0.0.0 COUNTERSIGN_CONFIG=/config
EXPOSE 3000
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:3000/readyz')"]
CMD ["countersign", "run"]

# Untried: no container engine has run this. Put the tokens and a POSTGRES_PASSWORD (letters and digits) in .env.
services:
  countersign:
    build: .
    init: true # reaps what npx and uvx leave behind
    env_file: .env
    environment:
      DATABASE_URL: postgresql://countersign:${POSTGRES_PASSWORD:?}@postgres/countersign
      HOST: 0.0.0.0 # so /metrics is closed until .env has a METRICS_TOKEN
      PORT: "3000"
      COUNTERSIGN_CONFIG: /config
    volumes:
      - ./config:/config:ro # the folder, since an editor saves a policy as a new file
      - home:/home/countersign # the caches of npx and uvx
    ports:
      - 127.0.0.1:3000:3000
    stop_grace_period: 30s # the bot lets running tools finish for 25 s
    restart: unless-stopped
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:16
    environment:
      POSTGRES_USER: countersign
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes:
      - data:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --username, countersign]
      interval: 2s
    restart: unless-stopped

volumes:
  data:
  home:

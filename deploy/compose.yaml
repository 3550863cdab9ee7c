# DCOLBM_TOKEN=$(openssl rand -hex 24) docker compose -f deploy/compose.yaml up --build
services:
  dcolbm:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [dcolbm, serve, /etc/dcolbm/project.toml]
    environment:
      DCOLBM_TOKEN: ${DCOLBM_TOKEN:?set a token of 16 characters or more}
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - data:/data
      - scratch:/tmp
      - ./project.toml:/etc/dcolbm/project.toml:ro
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
volumes:
  data:
  scratch:

# Every JVM on this host, in Grafana at http://127.0.0.1:3000:
#
#   export AGENT_TOKEN=$(openssl rand -hex 16)    # the password of Grafana's admin, and of the page
#   docker compose --file deploy/compose.yaml up --build

name: gc-observatory

services:
  agent:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [--all, --listen, "0.0.0.0:9847", --metrics-listen, "0.0.0.0:9848"]
    environment:
      AGENT_TOKEN: &token ${AGENT_TOKEN:?choose a password, as with `openssl rand -hex 16`}
    ports: ["127.0.0.1:9847:9847"]
    # docs/install.md says what each of these is for.
    pid: host
    userns_mode: host
    cgroup: host
    # The host's name becomes the label `node`.
    uts: host
    cap_drop: [ALL]
    cap_add: [SYS_ADMIN, PERFMON, SYS_PTRACE, DAC_READ_SEARCH]
    security_opt: ["no-new-privileges:true", "apparmor=unconfined", "label=disable"]
    read_only: true
    # The census of a huge heap keeps its marks in /var/tmp.
    volumes: ["/sys/fs/cgroup:/sys/fs/cgroup:ro", /var/tmp]
    restart: unless-stopped

  # Not published: it has no password, and lets every web origin read it.
  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.2.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: *token
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/gc-observatory/fleet.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ../dashboards/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ../dashboards/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ../dashboards:/etc/grafana/dashboards/gc-observatory:ro
    restart: unless-stopped

volumes:
  prometheus:

# Build from the repository's root:
#   docker build -f deploy/Dockerfile -t rlmonitor:0.1.0 .                  the server and the three programs
#   docker build -f deploy/Dockerfile -t rlmonitor-server --target server .  the server alone

FROM python:3.14-slim-trixie AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY monitor monitor
RUN python -m venv /opt/rlmonitor && /opt/rlmonitor/bin/pip install --no-cache-dir .

FROM python:3.14-slim-trixie AS server
COPY --from=build /opt/rlmonitor /opt/rlmonitor
ENV PATH=/opt/rlmonitor/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    RLMONITOR_HOME=/data \
    RLMONITOR_STACK__PROGRAMS_DIR=/opt/rlmonitor/programs
# A new volume takes its owner from the folder that it covers.
RUN install -d -o 65534 -g 65534 -m 700 /data /secrets && install -d -o 65534 -g 65534 /opt/rlmonitor/programs
USER 65534:65534
EXPOSE 8642
ENTRYPOINT ["rlmonitor"]
CMD ["up", "--host=0.0.0.0"]

FROM server AS full
RUN rlmonitor install
EXPOSE 3000

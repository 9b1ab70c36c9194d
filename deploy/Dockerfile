# From the top of the checkout: docker build -f deploy/Dockerfile -t footfall .
FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/footfall && /opt/footfall/bin/pip install --no-cache-dir /source

FROM python:3.11-slim
# A new volume takes its owner from the directory that it is mounted on.
RUN useradd --uid 10001 --user-group footfall \
    && install -d -o footfall -g footfall /var/lib/footfall
COPY --from=build /opt/footfall /opt/footfall
ENV PATH=/opt/footfall/bin:$PATH PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /var/lib/footfall
CMD ["footfall", "--help"]

# The default target is the service. `--target replay` adds the table and plot libraries, and
# `--target mqtt` is the bridge.

FROM python:3.13-slim AS build
RUN python -m venv /opt/uv && /opt/uv/bin/pip install --no-cache-dir uv==0.14.0
ENV UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 UV_PYTHON=/opt/raptor/bin/python
WORKDIR /opt/source
COPY pyproject.toml constraints.txt README.md deploy/left-out-of-image.txt ./
COPY scheduler scheduler
COPY service service
COPY replay replay
RUN python -m venv --without-pip /opt/raptor \
    && /opt/uv/bin/uv pip install --constraints constraints.txt --excludes left-out-of-image.txt .

FROM build AS build-replay
RUN /opt/uv/bin/uv pip install --constraints constraints.txt .

FROM python:3.13-slim AS runtime
ENV PATH=/opt/raptor/bin:$PATH PYTHONUNBUFFERED=1 OPENBLAS_NUM_THREADS=1
USER 10001:10001

FROM runtime AS replay
COPY --from=build-replay /opt/raptor /opt/raptor
ENV HOME=/tmp
ENTRYPOINT ["raptor-replay"]

FROM runtime AS mqtt
COPY --from=build /opt/raptor /opt/raptor
ENTRYPOINT ["raptor-mqtt"]

FROM runtime AS service
COPY --from=build /opt/raptor /opt/raptor
ENV RAPTOR_HOST=0.0.0.0 RAPTOR_PORT=8000
EXPOSE 8000
HEALTHCHECK --interval=5s --timeout=8s --start-period=30s \
    CMD python -c "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:$RAPTOR_PORT/readyz')"
ENTRYPOINT ["raptor-service"]

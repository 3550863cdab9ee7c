# From the checkout: docker build -f deploy/Dockerfile -t dcolbm .
FROM python:3.13-slim
COPY pyproject.toml README.md LICENSE /source/
COPY dcolbm /source/dcolbm
RUN pip install --no-cache-dir "/source[service]" \
    && useradd --uid 10001 --create-home dcolbm \
    && install -d -o dcolbm /data
ENV NUMBA_CACHE_DIR=/tmp/numba MPLCONFIGDIR=/tmp/matplotlib
USER 10001
WORKDIR /data
CMD ["dcolbm", "--help"]

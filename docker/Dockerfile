FROM python:3.11-slim AS build
RUN python -m venv /opt/whyrec
WORKDIR /source
COPY . .
RUN /opt/whyrec/bin/pip install --no-cache-dir -c constraints.txt ".[cluster]"

FROM python:3.11-slim
COPY --from=build /opt/whyrec /opt/whyrec
RUN useradd --uid 10001 --no-create-home --home-dir /var/lib/whyrec whyrec \
    && install -d -o whyrec -g whyrec -m 700 /var/lib/whyrec
# The installed package is read-only, so numba needs another place for compiled kernels.
ENV PATH=/opt/whyrec/bin:$PATH \
    WHYREC_HOME=/var/lib/whyrec \
    NUMBA_CACHE_DIR=/var/lib/whyrec/numba
USER 10001
WORKDIR /var/lib/whyrec
VOLUME /var/lib/whyrec
EXPOSE 8000
ENTRYPOINT ["whyrec"]
CMD ["serve", "--host", "0.0.0.0"]

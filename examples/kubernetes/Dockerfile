# After `make wheel`, from the root of the checkout:
#   docker build --file examples/kubernetes/Dockerfile --tag forerun .
FROM python:3.11-slim-bookworm
COPY dist/*.whl /tmp/
RUN pip install --no-cache-dir /tmp/*.whl
COPY examples/digits/digits.h5 /models/
USER 65534
ENTRYPOINT ["forerun", "serve", "--host", "0.0.0.0", "--port", "8080"]
CMD ["/models/digits.h5"]

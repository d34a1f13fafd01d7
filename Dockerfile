# A team server. See docs/deployment.md. This file has not been built or run.
FROM python:3.13-slim

# LibreOffice, fonts with the widths of Office's, one for Chinese, Japanese and Korean that PDFs
# can embed, and the data for recognising English scans.
RUN apt-get update && apt-get install -y --no-install-recommends \
    libreoffice-writer libreoffice-calc libreoffice-impress \
    fonts-crosextra-carlito fonts-crosextra-caladea fonts-liberation fonts-dejavu-core \
    fonts-wqy-microhei tesseract-ocr-eng \
    && rm -rf /var/lib/apt/lists/*
RUN --mount=target=/source pip install --no-cache-dir "/source[redis]"

RUN useradd --create-home --uid 10001 app
USER 10001
WORKDIR /home/app
ENV MCP_SEARCH_EXEC_CACHE_DIR=/home/app/cache

# Compiles the sandbox now rather than at each start. It needs about 3 GB of memory.
RUN mcp-search-exec warmup

EXPOSE 8000
HEALTHCHECK --start-period=2m CMD ["python", "-c", \
    "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["mcp-search-exec"]
CMD ["serve", "--http", "--host", "0.0.0.0"]

name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
      - run: uv sync --group dev
      - run: uv run scripts/check_wheels.py
      - run: uv run ruff check .
      - run: uv run ruff format --check .
      - run: uv run lint-imports
      - run: uv run mypy --config-file mypy-guest.ini
      - run: for platform in linux win32 darwin; do uv run mypy --platform "$platform"; done

  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.15"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    env:
      MCP_TESTS_CACHE: ${{ github.workspace }}/../sandbox-cache
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
        with:
          python-version: ${{ matrix.python }}
      - name: Prepare the sandbox
        run: MCP_SEARCH_EXEC_CACHE_DIR="$MCP_TESTS_CACHE" uv run mcp-search-exec warmup
      - name: Test
        # Tests that need an outside program, such as Redis or MCP Inspector, skip here.
        run: uv run --group dev pytest --numprocesses=2 --dist=loadfile

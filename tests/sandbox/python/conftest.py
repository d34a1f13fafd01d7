import pytest

from mcp_search_exec import Settings, Toolbox


@pytest.fixture(scope="module")
async def run(isolated_environment):
    """`await run(code)` gives the `Execution` of Python, in New York's time."""
    settings = Settings(
        tools="execute_code", timezone="America/New_York", output_dir="off", memory_mb=320
    )
    async with Toolbox(settings) as tools:
        yield tools.execute

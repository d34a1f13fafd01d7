import pytest

from mcp_search_exec import Settings, Toolbox


@pytest.fixture(scope="module")
async def run(isolated_environment):
    """`await run(code)` gives the `Execution` of JavaScript, in UTC."""
    settings = Settings(tools="execute_code", timezone="UTC", output_dir="off", memory_mb=256)
    async with Toolbox(settings) as tools:
        yield lambda code, **options: tools.execute(code, **{"language": "js", **options})

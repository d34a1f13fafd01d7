"""The user's own settings of uv, which were made for other work."""

import os
import ssl

import pytest
import trustme

from mcp_search_exec.sandbox.packages.failures import InstallError
from mcp_search_exec.sandbox.packages.uv import Uv
from tests.support.http import MockServer
from tests.support.package_index import source_distribution, wheel

pytestmark = pytest.mark.anyio


@pytest.fixture
def install(index, tmp_path):
    index.add(wheel("moon", "1.0", {"moon.py": ""}))

    async def install(name="moon", **variables):
        (folder := tmp_path / "staging").mkdir(exist_ok=True)
        env = {**os.environ, **index.env, **variables}
        uv = Uv(folder, {name: value for name, value in env.items() if value})
        uv.require([name], [], [])
        return {path.name for path in (await uv.install()).iterdir()}

    return install


async def test_settings_for_the_users_own_projects_do_not_get_in_the_way(install, tmp_path):
    files = await install(UV_COMPILE_BYTECODE="1", UV_WORKING_DIR=str(tmp_path))

    assert "moon.py" in files
    assert "__pycache__" not in files


async def test_a_demand_for_hashes_is_named_as_the_cause(install):
    with pytest.raises(InstallError, match="UV_REQUIRE_HASHES"):
        await install(UV_REQUIRE_HASHES="1")


async def test_an_unknown_authority_is_named_as_the_cause_until_it_is_trusted(
    install, index, tmp_path
):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(pem := str(tmp_path / "company.pem"))
    with MockServer(index.respond, tls) as company:
        company.RequestHandlerClass = index.RequestHandlerClass
        with pytest.raises(InstallError, match="certificate is not trusted"):
            await install(UV_DEFAULT_INDEX=f"{company.url}/simple")
        assert "moon.py" in await install(
            UV_DEFAULT_INDEX=f"{company.url}/simple", SSL_CERT_FILE=pem
        )


@pytest.mark.parametrize(
    "setting",
    ['no-binary-package = ["timber"]', "no-binary = true", '[pip]\nno-binary = ["timber"]'],
)
async def test_nothing_is_built_whatever_the_user_has_uv_build(install, index, tmp_path, setting):
    index.add(source_distribution("timber", "1.0", "raise SystemExit"))
    (config := tmp_path / "uv.toml").write_text(setting, encoding="utf-8")
    configured = {"UV_CONFIG_FILE": str(config), "UV_NO_CONFIG": ""}

    with pytest.raises(InstallError, match="no pure-Python wheel"):
        await install("timber", **configured)

    assert not index.was_asked("timber-1.0.tar.gz")
    assert "moon.py" in await install(**configured)

"""Access tokens of every kind, from a mock issuer. tests/interop signs in at a real one."""

import base64
import time

import anyio
import httpx
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from starlette.responses import PlainTextResponse

from mcp_search_exec import Settings, SettingsError
from mcp_search_exec.server.http.auth import issuer as issuer_module
from mcp_search_exec.server.http.auth.access import (
    LOGGED_PER_MINUTE,
    Guard,
    check_exposure,
    user_of,
)
from mcp_search_exec.server.http.auth.oauth import METADATA_PATH
from tests.support.http import MockServer, Response
from tests.support.servers import HttpServer, initialize, request

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

AUDIENCE = "https://mcp.example/mcp"
FIXED = "a-fixed-secret-0123456789"
KEYS = {
    "old": (rsa.generate_private_key(65537, 2048), "RS256"),
    "new": (ec.generate_private_key(ec.SECP256R1()), "ES256"),
}
FOREIGN_KEY = rsa.generate_private_key(65537, 2048)


class Issuer(MockServer):
    """Like Keycloak it lives under a path, and like Auth0 its address ends in a slash."""

    def __init__(self):
        super().__init__(self._answer)
        self.address = f"{self.url}/team/"
        self.published = ["old"]
        self.is_up = True
        self.settings = {"oauth_issuer": f"{self.url}/team", "oauth_audience": AUDIENCE}

    def _answer(self, request):
        if self.is_up and request.path == "/team/.well-known/openid-configuration":
            metadata = {"issuer": self.address, "jwks_uri": f"{self.url}/keys"}
            return Response(metadata | {"scopes_supported": ["openid", "email"]})
        if self.is_up and request.path == "/keys":
            return Response({"keys": [self._public(name) for name in self.published]})
        return Response("Nothing here", 404)

    def _public(self, name):
        key, algorithm = KEYS[name]
        public = jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True)
        return {**public, "kid": name}

    def token(self, kid="old", signer=None, **claims):
        usual = {"iss": self.address, "aud": AUDIENCE, "sub": "alice", "exp": time.time() + 600}
        claims = {name: value for name, value in (usual | claims).items() if value is not None}
        return jwt.encode(claims, *(signer or KEYS[kid]), headers={"kid": kid})


@pytest.fixture
def issuer():
    with Issuer() as issuer:
        yield issuer


@pytest.fixture(scope="module")
def team():
    with (
        Issuer() as issuer,
        HttpServer(tools="web_search", tokens=FIXED, **issuer.settings) as server,
        httpx.Client(base_url=server.url, verify=False) as client,
    ):
        server.issuer, server.http = issuer, client
        yield server


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def guarded(**settings):
    """`ask(token)` gives the guard's answer, which for a good token is the user."""

    async def app(scope, receive, send):
        await PlainTextResponse(user_of(scope))(scope, receive, send)

    transport = httpx.ASGITransport(
        Guard(Settings(**settings), "127.0.0.1").around(app, lambda _: False)
    )

    async def ask(token, path="/mcp", **headers):
        async with httpx.AsyncClient(transport=transport) as client:
            return await client.get(f"http://127.0.0.1:8000{path}", headers=bearer(token) | headers)

    return ask


@pytest.mark.parametrize(
    ("made_with", "reason"),
    [
        ({"exp": time.time() - 30}, "expired"),
        ({"nbf": time.time() + 3600}, "not valid yet"),
        ({"aud": "https://other.example/mcp"}, "audience"),
        ({"aud": "https://mcp.example"}, "audience"),
        ({"iss": "http://127.0.0.1"}, "issuer"),
        ({"exp": None}, "lacks"),
        ({"aud": None}, "lacks"),
        ({"sub": None}, "lacks"),
        ({"sub": ""}, "lacks"),
        ({"signer": (None, "none")}, "signed"),
        ({"signer": ("a shared secret, thirty-two bytes", "HS256")}, "signed"),
        ({"signer": (FOREIGN_KEY, "RS256")}, "signed"),
        ({"signer": KEYS["new"]}, "signed"),
        ({"kid": "new"}, "signed"),
    ],
)
def test_a_bad_token_gets_401_and_the_reason_on_every_guarded_route(team, made_with, reason):
    token = team.issuer.token(**made_with)
    for route in ("POST /mcp", "GET /mcp", "GET /sse", "POST /messages/", "GET /metrics"):
        response = team.http.request(*route.split(), headers=bearer(token))
        assert response.status_code == 401
        assert reason in response.json()["error_description"]
        assert 'error="invalid_token"' in response.headers["WWW-Authenticate"]
    assert team.http.put("/files/a.txt", headers=bearer(token)).status_code == 401
    team.wait_for_log(f"Refused a request: .*{reason}")
    assert token not in team.log


@pytest.mark.parametrize(
    "header",
    [b"", b"[]", b'{"alg": ["RS256"]}', b'{"alg": "RS256", "kid": {}}', b"\xff", b"[" * 9000],
    ids=range(6),
)
def test_a_malformed_token_gets_401(team, header):
    token = f"{base64.urlsafe_b64encode(header).decode().rstrip('=')}.e30.AAAA"
    assert team.http.post("/mcp", headers=bearer(token)).status_code == 401


def test_the_challenge_leads_to_metadata_that_names_the_issuer_as_it_spells_itself(team):
    challenge = team.http.post("/mcp").headers["WWW-Authenticate"]
    assert challenge == f'Bearer resource_metadata="https://mcp.example{METADATA_PATH}/mcp"'
    for path in (METADATA_PATH, f"{METADATA_PATH}/mcp"):
        metadata = team.http.get(path, headers={"Host": "mcp.example"}).json()
        assert metadata["resource"] == AUDIENCE
        assert metadata["authorization_servers"] == [team.issuer.address]


def test_an_mcp_session_outlasts_a_token_and_is_hidden_from_other_users(team):
    opened = team.http.post("/mcp", json=initialize(), headers=bearer(team.issuer.token()))
    session = {"Mcp-Session-Id": opened.headers["Mcp-Session-Id"]}

    def ping(token):
        headers = session | bearer(token)
        return team.http.post("/mcp", json=request(1, "ping"), headers=headers).status_code

    assert ping(team.issuer.token(aud=["other", AUDIENCE], jti="renewed")) == 200
    assert ping(team.issuer.token(sub="bob")) == 404
    assert ping(FIXED) == 404
    assert team.http.get("/metrics", headers=bearer(FIXED)).status_code == 200


async def test_a_new_key_works_at_once_and_a_withdrawn_one_lapses(issuer, monkeypatch):
    ask = guarded(**issuer.settings)
    alice = (await ask(issuer.token())).text
    issuer.published = ["old", "new"]
    assert (await ask(issuer.token("new"))).text == alice

    issuer.published = ["new"]
    assert (await ask(issuer.token())).status_code == 200
    monkeypatch.setattr(issuer_module, "KEYS_MAX_AGE_S", 0)
    monkeypatch.setattr(issuer_module, "WINDOW_S", 0)
    assert (await ask(issuer.token())).status_code == 401


async def test_tokens_with_unknown_keys_do_not_flood_the_issuer(issuer, monkeypatch):
    monkeypatch.setattr(issuer_module, "WINDOW_S", 3600)
    ask = guarded(**issuer.settings)
    async with anyio.create_task_group() as flood:
        for number in range(100):
            flood.start_soon(ask, issuer.token(str(number), KEYS["new"]))
    fetches = [each for each in issuer.requests if each.path == "/keys"]
    assert len(fetches) == issuer_module.FETCHES_PER_WINDOW
    assert (await ask(issuer.token())).status_code == 200


async def test_while_the_issuer_is_down_known_keys_serve_and_others_get_503(issuer, monkeypatch):
    monkeypatch.setattr(issuer_module, "KEYS_MAX_AGE_S", 0)
    monkeypatch.setattr(issuer_module, "WINDOW_S", 0)
    ask = guarded(**issuer.settings)
    for is_up, status in [(False, 503), (True, 200), (False, 200)]:
        issuer.is_up = is_up
        assert (await ask(issuer.token())).status_code == status


async def test_metadata_that_names_another_issuer_is_not_trusted(issuer, caplog):
    issuer.address = f"{issuer.url}/other"
    assert (await guarded(**issuer.settings)(issuer.token())).status_code == 503
    assert f"gives the issuer as '{issuer.address}'" in caplog.text


@pytest.mark.parametrize(
    ("public_url", "resource"),
    [(None, "http://127.0.0.1:8000/mcp"), ("https://mcp.example/", AUDIENCE)],
)
async def test_the_audience_may_be_an_id_rather_than_an_address(issuer, public_url, resource):
    ask = guarded(**issuer.settings | {"oauth_audience": "api://tools", "public_url": public_url})
    assert (await ask(issuer.token(aud="api://tools"))).status_code == 200
    assert (await ask("none", METADATA_PATH)).json()["resource"] == resource


@pytest.mark.parametrize("origin", ["https://claude.ai", "https://chatgpt.com"])
async def test_a_hosted_chat_app_is_served_only_where_users_sign_in(issuer, origin):
    assert (await guarded(**issuer.settings)(issuer.token(), origin=origin)).status_code == 200
    assert (await guarded(tokens=FIXED)(FIXED, origin=origin)).status_code == 200
    assert (await guarded(tokens=FIXED)("wrong", origin=origin)).status_code == 401
    assert (await guarded(tokens=FIXED)(FIXED, origin=f"{origin}.example")).status_code == 403
    assert (await guarded()("none", origin=origin)).status_code == 403


async def test_refusals_are_logged_with_their_reason_and_a_flood_hides_no_other(caplog):
    ask = guarded(tokens=FIXED)
    for _ in range(3 * LOGGED_PER_MINUTE):
        await ask("a-wrong-secret")
    await ask(FIXED, origin="https://other.example")

    assert caplog.text.count("is not one of MCP_SEARCH_EXEC_TOKENS") == LOGGED_PER_MINUTE
    assert "ALLOWED_HOSTS. It is 'https://other.example'" in caplog.text
    assert "secret" not in caplog.text


@pytest.mark.parametrize(
    ("claims", "status"),
    [
        ({"scope": "openid run"}, 200),
        ({"scp": ["run", "other"]}, 200),
        ({"scope": "openid runner"}, 403),
        ({}, 403),
    ],
)
async def test_scopes_are_advertised_and_required(issuer, claims, status):
    ask = guarded(oauth_scopes="run, offline_access", tokens=FIXED, **issuer.settings)

    assert (await ask(issuer.token(**claims))).status_code == status
    assert (await ask(FIXED)).status_code == 200
    assert 'scope="run offline_access"' in (await ask("none")).headers["WWW-Authenticate"]
    metadata = (await ask("none", METADATA_PATH)).json()
    assert metadata["scopes_supported"] == ["run", "offline_access"]


@pytest.mark.parametrize(("value", "advertised"), [(None, ["openid"]), ("", None), ("none", None)])
async def test_openid_is_advertised_unless_the_scopes_are_set_to_none(issuer, value, advertised):
    env = {} if value is None else {"MCP_SEARCH_EXEC_OAUTH_SCOPES": value}
    ask = guarded(env=env, **issuer.settings)

    assert (await ask("none", METADATA_PATH)).json().get("scopes_supported") == advertised
    assert (await ask(issuer.token())).status_code == 200


@pytest.mark.parametrize("scopes", [None, f"{AUDIENCE}/run", f"{AUDIENCE}/.default"])
async def test_entra_ids_access_tokens_are_accepted_and_its_id_tokens_are_not(issuer, scopes):
    guid = "00001111-aaaa-2222-bbbb-3333cccc4444"
    entra = {"oauth_audience": guid, "public_url": "https://mcp.example", "oauth_scopes": scopes}
    ask = guarded(**issuer.settings | entra)

    for audience in (guid, AUDIENCE):
        assert (await ask(issuer.token(aud=audience, scp="run"))).status_code == 200
    for id_token in (issuer.token(aud=guid), issuer.token(nonce="n")):
        assert "ID token" in (await ask(id_token)).json()["error_description"]


@pytest.mark.parametrize("route", ["/mcp", "/sse"])
async def test_with_a_whole_host_as_audience_the_resource_still_has_its_path(issuer, route):
    ask = guarded(**issuer.settings | {"oauth_audience": "https://mcp.example"})

    challenge = (await ask("none", route)).headers["WWW-Authenticate"]
    assert f'resource_metadata="https://mcp.example{METADATA_PATH}{route}"' in challenge
    resource = (await ask("none", METADATA_PATH + route)).json()["resource"]
    assert resource == f"https://mcp.example{route}"
    for audience in (resource, "https://mcp.example/"):
        assert (await ask(issuer.token(aud=audience), route)).status_code == 200


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"oauth_issuer": "https://login.example"}, "needs MCP_SEARCH_EXEC_OAUTH_AUDIENCE"),
        ({"oauth_audience": AUDIENCE}, "Set MCP_SEARCH_EXEC_OAUTH_ISSUER"),
        ({"oauth_issuer": "http://login.example", "oauth_audience": AUDIENCE}, "https address"),
        ({"oauth_issuer": "login.example", "oauth_audience": AUDIENCE}, "https address"),
    ],
)
def test_an_unsafe_set_up_does_not_start(settings, named):
    with pytest.raises(SettingsError, match=named):
        Guard(Settings(**settings), "127.0.0.1")


def test_oauth_alone_is_enough_to_listen_on_a_network(issuer, caplog):
    check_exposure("0.0.0.0", Settings(allowed_hosts="mcp.example", **issuer.settings))
    assert not caplog.records

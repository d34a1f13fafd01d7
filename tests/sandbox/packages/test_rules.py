"""The catalogue, the rules on what may be installed, and the cache's bound."""

import os
import random
import time
import tomllib

import pytest
from packaging.requirements import Requirement

from mcp_search_exec import Settings
from mcp_search_exec.policy.clearance import Clearance
from mcp_search_exec.sandbox.packages import catalogue, store
from mcp_search_exec.sandbox.packages.failures import InstallError
from mcp_search_exec.sandbox.packages.libraries import LENT, LIBRARIES
from mcp_search_exec.sandbox.packages.policy import Wish, consider
from mcp_search_exec.sandbox.packages.store import Package, Resolution, Store
from tests.support.outside import PROJECT


def test_every_catalogued_package_has_bounds_a_trial_and_modules_of_its_own():
    trials = tomllib.loads((PROJECT / "scripts/catalogue_trials.toml").read_text("utf-8"))
    entries = catalogue.entries()
    assert entries.keys() == trials.keys()
    for entry in entries.values():
        bounds = Requirement(entry.name + entry.versions).specifier
        assert {bound.operator for bound in bounds} == {">=", "<"}
        assert not catalogue.alternative_to(entry.name)
        assert entry.name not in LENT
    rows = (PROJECT / "docs/packages.md").read_text("utf-8").replace(" |", ",")
    assert [name for name in entries if f" {name}," not in rows] == []
    modules = [module for entry in entries.values() for module in entry.modules]
    modules += [library.module for library in LIBRARIES]
    assert len(modules) == len(set(modules))


def test_only_known_packages_install_where_a_name_could_carry_data_out(tmp_path):
    def policy_for(settings, holds_user_files=False, is_remote=False):
        clearance = Clearance(settings, is_remote=is_remote)
        clearance.holds_user_files = holds_user_files
        return clearance.packages

    assert policy_for(Settings()) == "any"
    assert policy_for(Settings(), holds_user_files=True) == "known"
    assert policy_for(Settings(), is_remote=True) == "known"
    assert policy_for(Settings(code_web=False)) == "known"
    assert policy_for(Settings(writable_mounts=[tmp_path])) == "known"
    assert policy_for(Settings(packages="Any", mounts=[tmp_path]), is_remote=True) == "any"
    assert policy_for(Settings(packages="false")) == "off"


def test_a_modules_name_gets_the_catalogues_package_and_not_a_strangers():
    assert consider("slugify", "any", {}, {}).name == "python-slugify"


def test_nothing_but_a_name_extras_and_versions_reaches_uv():
    chance = random.Random(0)
    pieces = ["a", "B_c", "1", ".", "==", "===", ">=", "[x]", ",", " ", "\n", "-e", "--", "/", "@"]
    pieces += ["file:", ";", "os_name", "'", '"', "(", ")", "#", "*", "\\", ".whl"]
    lines = []
    for _ in range(5000):
        text = "a" + "".join(chance.choices(pieces, k=chance.randint(0, 5)))
        try:
            wish = consider(text, "any", {}, {})
        except InstallError:
            continue
        lines += [wish.line] if isinstance(wish, Wish) else []
    assert len(lines) > 100
    for line in lines:
        assert not set(line) & set(" \n/\\@;#:'\""), line
        assert "." not in Requirement(line).name


def test_the_cache_keeps_to_its_bound_by_dropping_what_was_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MAX_BYTES", 25_000)
    cache = Store(tmp_path)

    def install(name):
        package, staging = Package(name, "1", f"{name}-1-{'0' * 16}"), cache.new_staging()
        (staging / f"{package.bundle}.zip").write_bytes(bytes(10_000))
        cache.publish(name, Resolution([package], [], time.time()), staging)

    install("a")
    install("b")
    (cache.folder / "mine.zip").write_bytes(bytes(30_000))
    for path in cache.folder.iterdir():
        os.utime(path, (0, 0))
    assert cache.find("a")
    install("c")
    assert [name for name in "abc" if cache.find(name)] == ["a", "c"]
    assert len(list(cache.folder.glob("staging-*"))) == 1  # The two old ones were abandoned.
    assert (cache.folder / "mine.zip").exists()


@pytest.mark.parametrize("record", [b"", b"{}", b"[1, 2, 3]", b'[[["a"]], [], 0]'])
def test_a_damaged_record_is_a_miss(tmp_path, record):
    cache = Store(tmp_path)
    cache.publish("a", Resolution([], [], 0), cache.new_staging())
    next(cache.folder.glob("*.json")).write_bytes(record)
    assert cache.find("a") is None

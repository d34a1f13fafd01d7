"""Programs depend on these names. Adding one is a promise, and removing one breaks a promise."""

import dataclasses

import pytest

import mcp_search_exec

FIELDS = {
    "SearchResults": "query provider results answer total page metadata cached_at notes",
    "SearchResult": "title url snippet published content excerpt page_url width height found_by",
    "Execution": "ok stdout stderr result error images files notes links session running",
    "Page": "url title text start next_start total_chars notes images outline",
    "Reply": "text images is_error",
}
ERRORS = "BusyError FetchError InputError ProviderError SandboxError SearchError SettingsError"
OTHERS = "Image Settings ToolError Toolbox"
PROVIDER_PROTOCOL = "Provider ProviderPage ProviderRequest ProviderResponse SearchQuery"


def test_the_public_names_are_these_and_all_exist():
    names = [*FIELDS, *f"{ERRORS} {OTHERS} {PROVIDER_PROTOCOL}".split()]
    assert sorted(mcp_search_exec.__all__) == sorted(names)
    assert [getattr(mcp_search_exec, name).__name__ for name in names] == names


@pytest.mark.parametrize("name", FIELDS)
def test_results_are_frozen_and_have_these_fields(name):
    result = getattr(mcp_search_exec, name)
    assert [field.name for field in dataclasses.fields(result)] == FIELDS[name].split()
    assert result.__dataclass_params__.frozen


def test_every_error_is_a_tool_error():
    for name in ERRORS.split():
        assert issubclass(getattr(mcp_search_exec, name), mcp_search_exec.ToolError)

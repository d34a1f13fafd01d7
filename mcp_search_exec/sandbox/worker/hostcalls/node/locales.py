"""CLDR data from Babel, in the shapes that the guest's intl/ files use."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal

from babel import Locale, UnknownLocaleError
from babel.core import get_global
from babel.numbers import get_currency_precision

from ...refusal import RefusalError

Data = dict[str, Any]
Width = Literal["long", "short", "narrow"]

_TAG = re.compile(r"[a-z]{2,3}(-[A-Z][a-z]{3})?(-[A-Z]{2}|-\d{3})?")
_WIDTHS = ("wide", "abbreviated", "narrow")
_LIST_TYPES = {"conjunction": "standard", "disjunction": "or", "unit": "unit"}
# Babel leaves out narrow symbols. These are the same in most locales.
_NARROW_SYMBOLS = {
    **dict.fromkeys(("USD", "CAD", "AUD", "NZD", "HKD", "SGD", "MXN", "ARS", "CLP", "COP"), "$"),
    **dict.fromkeys(("SEK", "NOK", "DKK"), "kr"),
    **dict.fromkeys(("JPY", "CNY"), "¥"),
    **{"EUR": "€", "GBP": "£", "INR": "₹", "KRW": "₩", "BRL": "R$", "RUB": "₽", "CHF": "CHF"},
}
# Where CLDR 49 changed a numeric date that Node prints. Code relies on en-CA for YYYY-MM-DD.
_NODE_SKELETONS = {
    "en-CA": {"yMd": "y-MM-dd", "yMEd": "E, y-MM-dd", "Md": "MM-dd", "MMdd": "MM-dd"},
    "ko": {"yMd": "y. M. d.", "yMEd": "y. M. d. (E)", "yM": "y. M.", "yMM": "y. M."},
    "tr": {"yMd": "dd.MM.y", "yMEd": "dd.MM.y E"},
}
_NODE_HALVES = {"en-IN": {"am": "am", "pm": "pm"}}
_GMT_IN_WINTER = ("British", "Irish")  # CLDR 49 gave them names of their own, but no short ones.
_JOINERS = {
    "cs": {"full long": "{1} 'v' {0}"},
    "da": {"medium short": "{1}, {0}"},
    "el": {"full long": "{1} στις {0}"},
    "es": {"long": "{1} 'a las' {0}"},
    "fi": {"medium short": "{1} 'klo' {0}"},
    "he": {"full long": "{1} בשעה {0}"},
    "hi": {"full long": "{1} को {0} बजे"},
    "id": {"medium short": "{1}, {0}"},
    "ja": {"full long": "{1} {0}"},
    "pl": {"full long": "{1} {0}"},
    "pt": {"medium short": "{1}, {0}"},
    "sk": {"full long": "{1} 'o' {0}"},
    "zh": {"full long": "{1} {0}"},
}


@lru_cache(maxsize=64)
def _find(tag: str) -> Locale | None:
    """A region without data of its own gets its language's."""
    match = _TAG.match(tag)
    parts = match[0].split("-") if match else []
    while parts:
        try:
            return Locale.parse("_".join(parts))
        except (UnknownLocaleError, ValueError):
            parts.pop()
    return None


def _load(tag: str) -> Locale:
    if locale := _find(tag):
        return locale
    raise RefusalError("Incorrect locale information provided")


def _raw(tag: str, key: str) -> Any:
    """Data that Babel has but offers no property for."""
    return _load(tag)._data[key]


def _patterns(patterns: Mapping[str, Any]) -> dict[str, str]:
    return {key: pattern.pattern for key, pattern in patterns.items()}


def has_locale(tag: str) -> bool:
    return _find(tag) is not None


def numbering_system(tag: str) -> str:
    return _load(tag).default_numbering_system


def number_data(tag: str, system: str) -> Data:
    locale = _load(tag)
    patterns = {
        "decimal": locale.decimal_formats[None],
        "percent": locale.percent_formats[None],
        "standard": locale.currency_formats["standard"],
        "accounting": locale.currency_formats["accounting"],
    }
    compact = {
        "short": locale.compact_decimal_formats["short"],
        "long": locale.compact_decimal_formats["long"],
        "currency": locale.compact_currency_formats["short"],
    }
    return {
        "symbols": {**locale.number_symbols["latn"], **locale.number_symbols.get(system, {})},
        "patterns": {
            name: {
                "positive": f"{pattern.prefix[0]}#{pattern.suffix[0]}",
                "negative": f"{pattern.prefix[1]}#{pattern.suffix[1]}",
                "grouping": pattern.grouping,
            }
            for name, pattern in patterns.items()
        },
        "compact": {name: _compact_steps(forms) for name, forms in compact.items()},
        "currencyNamePatterns": dict(_raw(tag, "currency_unit_patterns")),
    }


def _compact_steps(forms: Mapping[str, Mapping[str, Any]]) -> list[Data]:
    return [
        {
            "magnitude": len(size) - 1,
            "patterns": {
                form: sizes[size].pattern for form, sizes in forms.items() if size in sizes
            },
        }
        for size in sorted(forms["other"], key=len)
    ]


def currency(tag: str, code: str) -> Data:
    locale = _load(tag)
    names = _raw(tag, "currency_names_plural").get(code, {})
    return {
        "digits": get_currency_precision(code),
        "code": code,
        "symbol": locale.currency_symbols.get(code, code),
        "narrowSymbol": _NARROW_SYMBOLS.get(code),
        "name": {"other": locale.currencies.get(code, code), **names},
    }


def unit(tag: str, name: str, width: str) -> dict[str, str] | None:
    """The unit's pattern for each plural form."""

    def simple(wanted: str) -> dict[str, str] | None:
        for key, widths in _raw(tag, "unit_patterns").items():
            if key.partition("-")[2] == wanted:
                return {**widths.get("short", {}), **widths.get(width, {})}
        return None

    above, _, below = name.partition("-per-")
    if (found := simple(name)) or not below:
        return found
    numerator, denominator = simple(above), simple(below)
    if not (numerator and denominator and "per" in denominator):
        return None
    return {form: denominator["per"].replace("{0}", text) for form, text in numerator.items()}


def plural_rules(tag: str, kind: str) -> Data:
    locale = _load(tag)
    rule = locale.ordinal_form if kind == "ordinal" else locale.plural_form
    return {category: _condition(tree) for category, tree in rule.abstract}


def _condition(tree: Any) -> list[Any]:
    """Babel's syntax tree, with each relation as `["in", operand, modulus, ranges]`."""
    kind, terms = tree
    if kind != "relation":
        return [kind, *map(_condition, terms)]
    _, (operand, operands), (_, ranges) = terms
    modulus = None
    if operand == "mod":
        (operand, _), (_, (modulus,)) = operands
    return ["in", operand, modulus, [[low[1][0], high[1][0]] for low, high in ranges]]


def date_data(tag: str) -> Data:
    locale = _load(tag)

    def names(table: Any, order: list[int]) -> Data:
        return {
            context: {width: [table[context][width][key] for key in order] for width in _WIDTHS}
            for context in ("format", "stand-alone")
        }

    return {
        "months": names(locale.months, list(range(1, 13))),
        "weekdays": names(locale.days, [6, *range(6)]),
        "eras": {width: [locale.eras[width][era] for era in (0, 1)] for width in _WIDTHS},
        "periods": _day_periods(locale),
        "dateStyles": _patterns(locale.date_formats),
        "timeStyles": _patterns(locale.time_formats),
        "skeletons": _skeletons(locale),
        "joiners": _joiners(locale),
        "decimal": locale.number_symbols["latn"]["decimal"],
        "gmt": locale.zone_formats["gmt"],
    }


def _skeletons(locale: Locale) -> dict[str, str]:
    """CLDR 49 also added patterns for two-digit years, which Node lacks."""
    patterns = _patterns(locale.datetime_skeletons) | _for_locale(_NODE_SKELETONS, locale)
    return {skeleton: pattern for skeleton, pattern in patterns.items() if "yy" not in skeleton}


def _joiners(locale: Locale) -> dict[str, str]:
    """CLDR's "date at time" patterns. Babel lacks them, but mostly has their twins."""
    twins = locale.datetime_formats_relative
    joiners = {style: str(text) for style, text in locale.datetime_formats.items()}
    joiners |= {style: str(twins[style]) for style in ("full", "long") if style in twins}
    for styles, joiner in _for_locale(_JOINERS, locale).items():
        joiners |= dict.fromkeys(styles.split(), joiner)
    return joiners


def _for_locale(table: Mapping[str, dict[str, str]], locale: Locale) -> dict[str, str]:
    return table.get(f"{locale.language}-{locale.territory}") or table.get(locale.language, {})


def _day_periods(locale: Locale) -> Data:
    """For each hour, AM or PM (`a`) and the finer period, such as "at night" (`B`)."""
    names = {**locale.day_periods["format"]["abbreviated"], **_for_locale(_NODE_HALVES, locale)}
    halves = [names["am"]] * 12 + [names["pm"]] * 12
    finer = list(halves)
    for period, rules in locale.day_period_rules.get(None, {}).items():
        for rule in rules:
            if "from" in rule and period in names:
                start, end = rule["from"] // 3600, rule["before"] // 3600
                for hour in range(start, end if end > start else end + 24):
                    finer[hour % 24] = names[period]
    return {"a": halves, "B": finer}


def zone_name(tag: str, zone: str, width: str, variant: str) -> str | None:
    locale = _load(tag)
    zone = get_global("zone_aliases").get(zone, zone)
    own = locale.time_zones.get(zone, {})
    group = get_global("meta_zones").get(zone)
    if group in _GMT_IN_WINTER and variant == "standard":
        group = "GMT"
    shared = locale.meta_zones.get(group, {})
    name: str | None = own.get(width, {}).get(variant) or shared.get(width, {}).get(variant)
    return None if name == "∅∅∅" else name  # CLDR's mark for "do not inherit"


def _widest_first(name: str, width: str) -> list[str]:
    """The keys to lay over one another, since a narrow form lists only what it changes."""
    return [name, f"{name}-short", f"{name}-narrow"][: ("long", "short", "narrow").index(width) + 1]


def list_patterns(
    tag: str, kind: Literal["conjunction", "disjunction", "unit"], width: Width
) -> dict[str, str]:
    patterns, keys = (
        _load(tag).list_patterns,
        ["standard", *_widest_first(_LIST_TYPES[kind], width)],
    )
    return {place: text for key in keys for place, text in patterns.get(key, {}).items()}


def relative_time(tag: str, name: str, width: Width) -> Data:
    fields = [_raw(tag, "date_fields").get(key, {}) for key in _widest_first(name, width)]
    return {
        part: {form: text for field in fields for form, text in field.get(part, {}).items()}
        for part in ("future", "past", "relative")
    }


def display_name(
    tag: str, kind: Literal["language", "region", "script", "currency"], code: str
) -> str | None:
    locale = _load(tag)
    table = {
        "language": locale.languages,
        "region": locale.territories,
        "script": locale.scripts,
        "currency": locale.currencies,
    }[kind]
    name: str | None = table.get(code.upper() if kind == "currency" else code.replace("-", "_"))
    return name

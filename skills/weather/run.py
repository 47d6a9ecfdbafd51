"""Finds a place with Open-Meteo's geocoding API, and asks its forecast API about it."""

from __future__ import annotations

import json
import os
import re
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import urlencode
from urllib.request import urlopen

CURRENT = {"temperature_c": "temperature_2m", "humidity_percent": "relative_humidity_2m", "wind_kmh": "wind_speed_10m"}
DAILY = {
    "low_c": "temperature_2m_min",
    "high_c": "temperature_2m_max",
    "precipitation_chance_percent": "precipitation_probability_max",
}
# WMO weather codes.
CONDITIONS = {
    (0,): "clear",
    (1,): "mainly clear",
    (2,): "partly cloudy",
    (3,): "overcast",
    (45, 48): "fog",
    (51, 53, 55): "drizzle",
    (56, 57, 66, 67): "freezing rain",
    (61,): "light rain",
    (63,): "rain",
    (65,): "heavy rain",
    (71, 73, 75, 77): "snow",
    (80, 81, 82): "rain showers",
    (85, 86): "snow showers",
    (95,): "thunderstorm",
    (96, 99): "thunderstorm with hail",
}


def ask(server: str, route: str, **query: object) -> Any:
    try:
        with urlopen(f"{server.rstrip('/')}/v1/{route}?{urlencode(query)}") as reply:
            return json.load(reply)
    except HTTPError as error:
        raise RuntimeError(f"Open-Meteo answered {error.code}: {error.read(500).decode(errors='replace')}") from None
    except URLError as error:
        raise RuntimeError(f"cannot reach Open-Meteo: {error.reason}") from None


def find(place: str) -> dict[str, Any]:
    """The service searches by name alone, so what follows a comma chooses among its answers."""
    name, *regions = (part.strip() for part in re.split("[,，]", place.strip(" ,，")))
    server = os.environ.get("OPEN_METEO_GEOCODING_URL", "https://geocoding-api.open-meteo.com")
    language = "zh" if re.search("[\u4e00-\u9fff]", name) else "en"
    found: list[dict[str, Any]] = ask(server, "search", name=name, count=20, language=language).get("results", [])
    for candidate in found:
        around = [str(candidate.get(key, "")).lower() for key in ("admin1", "country", "country_code")]
        if all(any(known.startswith(region.lower()) for known in around) for region in regions):
            return candidate
    hint = "; there is " + "; ".join(map(full_name, found[:5])) if found else ""
    raise LookupError(f"Open-Meteo knows no place called {place}{hint}")


def full_name(place: dict[str, Any]) -> str:
    return ", ".join(dict.fromkeys(place[key] for key in ("name", "admin1", "country") if place.get(key)))


def sky(code: int | None) -> str:
    return next((words for codes, words in CONDITIONS.items() if code in codes), "unknown")


def run(place: str, days: int = 3) -> dict[str, object]:
    found = find(place)
    forecast = ask(
        os.environ.get("OPEN_METEO_URL", "https://api.open-meteo.com"),
        "forecast",
        latitude=found["latitude"],
        longitude=found["longitude"],
        current=",".join(["weather_code", *CURRENT.values()]),
        daily=",".join(["weather_code", *DAILY.values()]),
        timezone="auto",
        forecast_days=days,
    )
    now, daily = forecast["current"], forecast["daily"]
    return {
        "place": full_name(found),
        "now": {"sky": sky(now["weather_code"]), **{name: now[key] for name, key in CURRENT.items()}},
        "days": [
            {
                "date": date,
                "sky": sky(daily["weather_code"][at]),
                **{name: daily[key][at] for name, key in DAILY.items()},
            }
            for at, date in enumerate(daily["time"])
        ],
    }

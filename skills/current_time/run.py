"""The time now, in a place as people name it."""

from __future__ import annotations

import difflib
import json
import re
import unicodedata
import zoneinfo
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cache
from pathlib import Path

HERE = {"", "local", "localtime", "here", "本地", "这里"}
OFFSET = re.compile(r"(?:utc|gmt)?\s*([+-])(\d{1,2})(?::?(\d\d))?", re.IGNORECASE)


def run(place: str = "") -> dict[str, str]:
    zone = None if key_of(place) in HERE else zone_of(place.strip())
    now = datetime.now(timezone.utc).astimezone(zone)
    return {
        "time": now.strftime("%H:%M"),
        "date": now.strftime("%Y-%m-%d"),
        "weekday": now.strftime("%A"),
        "zone": str(now.tzinfo),
        "utc_offset": now.isoformat()[-6:],
    }


def key_of(name: str) -> str:
    """`São_Paulo` and `sao paulo` are one key."""
    return "".join(letter for letter in unicodedata.normalize("NFKD", name.lower()) if letter.isalnum())


def zone_of(place: str) -> tzinfo:
    if offset := OFFSET.fullmatch(place):
        sign = -1 if offset[1] == "-" else 1
        return timezone(sign * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    if place.startswith("Etc/") and place in zoneinfo.available_timezones():
        return zoneinfo.ZoneInfo(place)
    city, _, region = place.replace("，", ",").partition(",")
    zones = zones_of(city) or zones_of(city.rpartition("/")[2])  # The second for a made-up zone such as Asia/Beijing.
    if region.strip() and not set(zones) & set(zones_of(region) or places()["usa"]):
        zones = zones_of(region)  # London, Ontario is not London. A region that is not known may be a US state.
    if not zones:
        close = difflib.get_close_matches(
            key_of(place), [key for key in places() if key[:2] == key_of(place)[:2]], 1, 0.8
        )
        hint = f"did you mean {places()[close[0]][0]}?" if close else "give its IANA zone, or a large city in it"
        raise ValueError(f"no time zone is known for {place!r}; {hint}")
    if len(zones) > 1:
        raise ValueError(f"{place} has several time zones; choose one of {', '.join(zones[:12])}")
    return zoneinfo.ZoneInfo(zones[0])


def zones_of(name: str) -> list[str]:
    return places().get(key_of(re.sub(r"(?i)( standard)? time( ?zone)?$|时间$|市$", "", name.strip())), [])


def zone_table(name: str) -> list[list[str]]:
    files = [file for folder in zoneinfo.TZPATH if (file := Path(folder, name)).exists()]
    lines = files[0].read_text(encoding="utf-8").splitlines() if files else []
    return [line.split("\t") for line in lines if line and not line.startswith("#")]


@cache
def places() -> dict[str, list[str]]:
    """Each name's zones. Later sources win."""
    known: dict[str, list[str]] = {}
    listed = zone_table("zone.tab")
    countries = {row[0]: row[1] for row in zone_table("iso3166.tab")}
    for code, _, zone, *_ in listed:
        known.setdefault(key_of(countries.get(code, code)), []).append(zone)
    for zone in [row[2] for row in listed] or sorted(zoneinfo.available_timezones()):
        known[key_of(zone)] = known[key_of(zone.rpartition("/")[2])] = [zone]
    for zones, names in json.loads(Path(__file__).with_name("places.json").read_text(encoding="utf-8")).items():
        known.update({key_of(name): zones.split() for name in names.split(",")})
    known.update(
        dict.fromkeys(("usa", "us", "美国"), known.get("unitedstates", ["America/New_York", "America/Chicago"]))
    )
    return known

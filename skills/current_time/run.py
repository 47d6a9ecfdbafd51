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
    # The city of a made-up zone such as Asia/Beijing, or of "Paris, France".
    names = [place, place.rpartition("/")[2], *re.split("[,，]", place)]
    keys = [key_of(re.sub(r"(?i)( standard)? time( ?zone)?$|时间$|市$", "", name.strip())) for name in names]
    found = [places()[key] for key in keys if key in places()]
    if not found:
        close = difflib.get_close_matches(keys[0], places(), n=1, cutoff=0.8)
        hint = (
            f"did you mean {places()[close[0]][0]}?"
            if close
            else "give a nearby capital or a zone such as Europe/Paris"
        )
        raise ValueError(f"no time zone is known for {place!r}; {hint}")
    if len(found[0]) > 1:
        raise ValueError(f"{place} has several time zones; choose one of {', '.join(found[0][:12])}")
    return zoneinfo.ZoneInfo(found[0][0])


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
    for zone, names in json.loads(Path(__file__).with_name("places.json").read_text(encoding="utf-8")).items():
        known.update({key_of(name): [zone] for name in names.split(",")})
    for alias, country in {"usa": "unitedstates", "us": "unitedstates", "美国": "unitedstates"}.items():
        known[alias] = known.get(country, ["America/New_York", "America/Los_Angeles"])
    return known

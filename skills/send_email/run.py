"""Sends one message over SMTP."""

from __future__ import annotations

import os
import re
import smtplib
import ssl
from email import policy
from email.message import EmailMessage
from email.utils import formatdate, getaddresses, make_msgid, parseaddr
from urllib.parse import urlsplit

IMPLICIT_TLS_PORT = 465
SUBMISSION_PORT = 587
THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


def recipients(written: str) -> list[str]:
    addresses = [address for _, address in getaddresses([re.sub("[，；;、]", ",", written).strip(" ,")])]
    if not addresses or not all(re.fullmatch(r"[^@\s]+@[^@\s]+", address) for address in addresses):
        raise ValueError(f"`to` must hold email addresses, and is {written!r}")
    return addresses


def connect(server: str) -> smtplib.SMTP:
    address = urlsplit("//" + server.strip())
    host, port = address.hostname or "", address.port or SUBMISSION_PORT
    try:
        if port == IMPLICIT_TLS_PORT:
            return smtplib.SMTP_SSL(host, port, context=ssl.create_default_context())
        connection = smtplib.SMTP(host, port)
    except OSError as error:
        raise ConnectionError(f"cannot reach the server that SMTP_SERVER names: {error}") from None
    if host not in THIS_MACHINE:
        connection.starttls(context=ssl.create_default_context())
    return connection


def run(to: str, subject: str, body: str) -> dict[str, object]:
    if "\n" in to or "\r" in to:
        raise ValueError("`to` cannot hold a line break")
    sender, addresses = os.environ["SMTP_FROM"], recipients(to)
    own_address = parseaddr(sender)[1]
    message = EmailMessage(policy.SMTP.clone(cte_type="7bit"))
    message["From"], message["To"], message["Subject"] = sender, ", ".join(addresses), " ".join(subject.split())
    message["Date"], message["Message-ID"] = formatdate(localtime=True), make_msgid(domain=own_address.split("@")[-1])
    message.set_content(body)
    with connect(os.environ["SMTP_SERVER"]) as connection:
        if password := os.environ.get("SMTP_PASSWORD"):
            connection.login(os.environ.get("SMTP_USER", own_address), password)
        refused = connection.send_message(message, own_address, addresses)
    result: dict[str, object] = {"sent_to": [address for address in addresses if address not in refused]}
    if refused:
        result["refused"] = {address: reason for address, (_, reason) in refused.items()}
    return result

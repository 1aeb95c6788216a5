"""Downloading from the Hugging Face Hub, also from behind a proxy."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.request import getproxies


@contextmanager
def hub_client() -> Iterator[None]:
    """Let the hub's client work quietly, with the proxy that the computer is set up for."""
    # It logs each retry, where one message is to say what to do.
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    # Linux desktops write a SOCKS proxy as socks://, which the client refuses even for files that it has already.
    proxies = {
        name: url for name, url in os.environ.items() if name.lower().endswith("_proxy") and url.startswith("socks://")
    }
    os.environ.update({name: url.replace("socks://", "socks5://", 1) for name, url in proxies.items()})
    try:
        yield
    finally:
        os.environ.update(proxies)


def download_advice(files: str, option: str) -> str:
    if getproxies().keys() & {"https", "all"}:
        connect = "Check the proxy in HTTPS_PROXY or ALL_PROXY (some also need HF_HUB_DISABLE_XET=1)"
    else:
        connect = "Connect to the internet once (behind a proxy, set HTTPS_PROXY)"
    return f"{connect}, or fetch {files} on another computer and pass {option}."

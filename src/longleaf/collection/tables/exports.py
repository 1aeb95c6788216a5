"""How other programs' exports write a photo's place."""

import re
from urllib.parse import unquote

_LABEL_STUDIO = re.compile(r"(?:https?://[^/]+)?/data/(?:local-files/?\?d=(?P<local>.+)|(?P<upload>upload/.+))")
_EPICOLLECT = re.compile(r"https?://[^/]*epicollect[^?]*\?(?:.*&)?name=([^&]+).*")
ON_A_PHONE = "/storage/emulated/0/"
_UPLOAD = re.compile(r"/data/upload/(?:\d+/)?(.+)")
_UPLOAD_MARKS = (r"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}-|^[0-9a-f]{8}-", r"_[A-Za-z0-9]{7}(?=\.\w+$)")


def local_path(written: str) -> str:
    """A path, for an address that only stands for a file on this computer.

    >>> local_path("/data/local-files/?d=photos/fat%20hen.jpg")
    'photos/fat hen.jpg'
    """
    if written.startswith("file://"):
        return re.sub(r"^/(?=[A-Za-z]:)", "", unquote(written.removeprefix("file://")))
    if written.startswith("content://"):  # Android's address ends in the path on the phone
        return f"{ON_A_PHONE}{unquote(written.rpartition('/document/')[2]).partition(':')[2].lstrip('/')}"
    if download := _EPICOLLECT.fullmatch(written):
        return unquote(download[1])
    if served := _LABEL_STUDIO.fullmatch(written):
        return unquote(served["local"] or f"/data/{served['upload']}")
    return written


def names_before_upload(path: str) -> list[str]:
    """For a file uploaded to Label Studio: its name there, and then without what was added to make it unique."""
    upload = _UPLOAD.fullmatch(path)
    return [upload[1], *(re.sub(mark, "", upload[1]) for mark in _UPLOAD_MARKS)] if upload else []


def as_uploaded(name: str) -> str:
    """What an upload leaves of a file's name."""
    return re.sub(r"[^-\w.]", "", name.replace(" ", "_"))


def names_after_upload(name: str) -> list[str]:
    """What a form's server may have called a file that its table lists under the name that it had on the phone."""
    return [as_uploaded(name), re.sub(r"[^-\w.]", "_", name)]

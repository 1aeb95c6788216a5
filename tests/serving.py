"""A real server on loopback, and uploads for it."""

import io
import json
import signal
import struct
import subprocess
import sys
import zlib
from contextlib import contextmanager

from PIL import Image


@contextmanager
def served(model, *flags, **options):
    """Yield the link and the process, which must then stop at Ctrl-C without a traceback."""
    words = [sys.executable, "-m", "longleaf", "serve", str(model), "--port", "0", "--json", *flags]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            yield json.loads(process.stdout.readline())["url"], process
        finally:
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=60)[1]
    assert "Traceback" not in errors, errors


def claiming_400_megapixels():
    Image.new("L", (1, 1)).save(buffer := io.BytesIO(), "PNG")
    png = buffer.getvalue()
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]

"""A real server on loopback, and uploads for it."""

import io
import json
import signal
import socket
import struct
import threading
import zlib
from contextlib import contextmanager

import uvicorn
from forking import Forked
from PIL import Image

from longleaf.apps.field.field_routes import create_app
from longleaf.workflows.loaded import as_predictor


@contextmanager
def served(model, *flags, **options):
    """Yield the link and the process, which must then stop at Ctrl-C without a traceback."""
    with Forked("-m", "longleaf", "serve", model, "--port", 0, "--json", *flags, **options) as process:
        yield link_of(process), process
        process.send_signal(signal.SIGINT)
        process.wait(60)
        assert "Traceback" not in process.stderr, process.stderr


def link_of(server):
    server.until(lambda: "\n" in server.stdout)
    return json.loads(server.stdout.partition("\n")[0])["url"]


@contextmanager
def listening(app, port=0):
    """Serve in a thread of this process. Yields the port."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", ws="none"))
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()


def serving(model, token=None, port=0):
    """As `served`, through `listening`."""
    return listening(create_app(as_predictor(model), token=token), port)


def claiming_400_megapixels():
    Image.new("L", (1, 1)).save(buffer := io.BytesIO(), "PNG")
    png = buffer.getvalue()
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]

"""Headless Chromium at a phone's size, a plain static host on loopback, and the field page as a user works it."""

import os
import shutil
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from conftest import lacking
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver.support.wait import WebDriverWait

ROOT = Path(__file__).resolve().parents[1]
WIDTH, HEIGHT = 360, 740
LAPTOP = "laptop.test"  # loopback under a name that the browser trusts as little as a laptop's address on a network


def web_runtime():
    if not (ROOT / "node_modules/onnxruntime-web").is_dir():
        lacking("needs ONNX Runtime Web: run the `npm install` line of .ci/run")
    return ROOT


@contextmanager
def chromium(folder):
    """The profile and the downloads are kept in `folder`, so a second call is a restart of the browser."""
    binary, driver = shutil.which("chromium") or shutil.which("google-chrome"), shutil.which("chromedriver")
    if not (binary and driver):
        lacking("needs Chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    flags = ["headless", "disable-gpu", "disable-background-networking", "disable-component-update", "no-proxy-server"]
    flags += [f"user-data-dir={folder / 'profile'}", f"host-resolver-rules=MAP {LAPTOP} 127.0.0.1"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("no-sandbox")
    for flag in flags:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        screen = {"width": WIDTH, "height": HEIGHT, "deviceScaleFactor": 1, "mobile": True}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        downloads = {"behavior": "allow", "downloadPath": str(folder / "downloads")}  # as if the user tapped Keep
        browser.execute_cdp_cmd("Browser.setDownloadBehavior", downloads)
        yield Page(browser, folder / "downloads")


@contextmanager
def hosted(folder, port=0):
    """Yield the address of a host that sends no special header, and the list of the requests that it gets."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(f"{self.command} {self.path}")

        def log_error(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/", requests
        finally:
            server.shutdown()


class Page:
    def __init__(self, browser, downloads):
        self.browser, self.downloads = browser, downloads

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((element) => element.textContent)"
        return self.browser.execute_script(script, selector)

    def until(self, condition, seconds=30):
        wait = WebDriverWait(self.browser, seconds, 0.03, [StaleElementReferenceException])
        try:
            return wait.until(lambda _: condition())
        except Exception as error:
            error.add_note(f"The page says: {self.all('body')[0].text}")
            raise

    def until_says(self, selector, words):
        self.until(lambda: any(words in text for text in self.texts(selector)))

    def until_settled(self, cards):
        self.until(lambda: len(self.all("article:not(.waiting)")) == len(self.all("article")) == cards)

    def open(self, link):
        self.browser.get(link)
        self.until(lambda: self.all("article, #empty:not([hidden])"))

    def tap(self, selector, text=None, *, place=0):
        def tapped():
            found = [one for one in self.all(selector) if text in (None, one.get_property("textContent"))]
            if len(found) > place and found[place].is_displayed():
                self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", found[place])
                found[place].click()
                return True

        self.until(tapped)

    def add(self, *photos, through="#files"):
        self.all(through)[0].send_keys("\n".join(map(str, photos)))

    def name(self, card, name, *, choice=None):
        self.tap(".correct", place=card)
        self.all("#search")[0].send_keys(name)
        self.tap("#names button", choice or name)
        self.until(lambda: "by you" in self.texts(".status")[card])

    def pool(self, *cards):
        for card in cards:
            self.tap(".mark input", place=card)
        self.tap(".notice button", "Pool as one plant")

    def export(self, kind):
        for earlier in self.downloads.glob(f"*.{kind}"):
            earlier.unlink()
        self.tap("#open-menu")
        self.tap(f"#{kind}")
        return self.until(
            lambda: next((file for file in self.downloads.glob(f"*.{kind}") if file.stat().st_size), None)
        )

    def call(self, module, body, *arguments):
        """Run the body of an async function, in which `module` is one of the page's scripts."""
        script = f"""
            const [name, ...given] = arguments, done = given.pop();
            import(new URL(`page/${{name}}`, location)).then(async (module) => {{ {body} }})
                .then((result) => done({{result}}), (error) => done({{error: String(error)}}));"""
        outcome = self.browser.execute_async_script(script, module, *arguments)
        assert "error" not in outcome, outcome["error"]
        return outcome.get("result")

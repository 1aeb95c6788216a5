"""Browsers at a phone's size, a plain static host on loopback, and the field page as a user works it."""

import math
import os
import shutil
import threading
import time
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
MOMENT = 0.6  # seconds after which the pages take a second press for a deliberate one
LAPTOP = "laptop.test"  # loopback under a name that the browser trusts as little as a laptop's address on a network
WEBGPU = bool(os.environ.get("LONGLEAF_WEBGPU"))  # Chromium then computes it on the processor, which is slow


def runtime_folder():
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
    flags = ["headless", "disable-background-networking", "disable-component-update", "no-proxy-server"]
    flags += ["enable-unsafe-webgpu", "use-webgpu-adapter=swiftshader"] if WEBGPU else ["disable-gpu"]
    flags += [f"user-data-dir={folder / 'profile'}", f"host-resolver-rules=MAP {LAPTOP} 127.0.0.1"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("no-sandbox")
    for flag in flags:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        downloads = {"behavior": "allow", "downloadPath": str(folder / "downloads")}  # as if the user tapped Keep
        browser.execute_cdp_cmd("Browser.setDownloadBehavior", downloads)
        page = Page(browser, folder / "downloads")
        page.resize(WIDTH, HEIGHT)
        yield page


@contextmanager
def any_browser(folder):
    """Chromium, unless LONGLEAF_BROWSER is `webkit` or `firefox`. Those two take nothing of Chromium's DevTools."""
    if not (name := os.environ.get("LONGLEAF_BROWSER")):
        with chromium(folder) as page:
            yield page
        return
    for part in ("profile", "downloads"):
        (folder / part).mkdir(exist_ok=True)
    with {"webkit": _webkit, "firefox": _firefox}[name](folder) as browser:
        yield Page(browser, folder / "downloads")


def _webkit(folder):
    """On Debian it needs webkit2gtk-driver, python3-gi and gir1.2-webkit2-4.1, and a screen or `xvfb-run`."""
    options = webdriver.WebKitGTKOptions()
    options.binary_location = str(ROOT / "tests/webkit_window.py")
    options.add_argument(str(folder))
    options.set_capability("browserName", None)
    return webdriver.WebKitGTK(options, webdriver.WebKitGTKService(shutil.which("WebKitWebDriver")))


def _firefox(folder):
    options = webdriver.FirefoxOptions()
    for argument in ("--headless", "--profile", str(folder / "profile")):
        options.add_argument(argument)
    options.set_preference("browser.download.folderList", 2)  # the folder below
    options.set_preference("browser.download.dir", str(folder / "downloads"))
    return webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver")))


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
        self.last_tap = (math.inf, math.inf)

    def resize(self, width, height):
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < height}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)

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

    def pause(self):
        self.browser.execute_async_script("requestAnimationFrame(arguments[0])")
        time.sleep(MOMENT)

    def aim(self, selector, text=None, *, place=0):
        """An element and its middle, once a deliberate person would tap it."""
        script = """
            const [element] = arguments;
            if (element.closest("[aria-busy=true]")) return null;
            element.scrollIntoView({block: "center"});
            const {x, y, width, height} = element.getBoundingClientRect();
            return [x + width / 2, y + height / 2];"""

        def seen():
            found = [one for one in self.all(selector) if text in (None, one.get_property("textContent"))]
            shown = len(found) > place and found[place].is_displayed()
            if not (point := shown and self.browser.execute_script(script, found[place])):
                return None
            if math.dist(point, self.last_tap) < 60:
                self.pause()
                self.last_tap = (math.inf, math.inf)
                return None
            return found[place], point

        element, self.last_tap = self.until(seen)
        return element, self.last_tap

    def tap(self, selector, text=None, *, place=0):
        self.until(lambda: self.aim(selector, text, place=place)[0].click() or True)

    def tap_at(self, x, y, *, times=1, after_each=lambda: None):
        """The taps are dated 0.15 s apart, however busy the machine is."""
        began = time.time()
        for count in range(1, times + 1):
            click = {"x": x, "y": y, "button": "left", "clickCount": count, "timestamp": began + 0.15 * (count - 1)}
            for kind in ("mousePressed", "mouseReleased"):
                self.browser.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": kind, **click})
            after_each()

    def double_tap(self, selector, text=None, *, place=0, after_each=lambda: None):
        self.tap_at(*self.aim(selector, text, place=place)[1], times=2, after_each=after_each)
        self.pause()

    def hit(self, *keys, held=False):
        """Keys that are dated 0.15 s apart or, if `held`, repeat after a pause."""
        began = time.time()
        for count, key in enumerate(keys):
            text = "\r" if key == "Enter" else key
            stroke = {"key": key, "text": text, "windowsVirtualKeyCode": ord(text.upper())}
            stroke |= {"autoRepeat": count > 0} if held else {"timestamp": began + 0.15 * count}
            time.sleep(max(0, began + 0.15 * count - time.time()))  # a key from the future would seem to come late
            self.browser.execute_cdp_cmd("Input.dispatchKeyEvent", {"type": "keyDown", **stroke})
            if held:
                self.pause()
            if not held or count == len(keys) - 1:
                self.browser.execute_cdp_cmd("Input.dispatchKeyEvent", {"type": "keyUp", **stroke})

    def add(self, *photos, through="#files"):
        self.all(through)[0].send_keys("\n".join(map(str, photos)))

    def name(self, card, name, *, choice=None):
        self.tap(".correct", place=card)
        self.all("#search")[0].send_keys(name)
        self.tap("#names button", choice or name)
        self.until(lambda: "by you" in self.texts(".status")[card])

    def pool(self, *cards):
        """Gives the question that the page then asks, if any."""
        for card in cards:
            self.tap(".mark input", place=card)
        self.tap(".notice button", "Pool as one plant")
        return "".join(self.texts("#question[open] p"))

    def export(self, kind, button=None):
        for earlier in self.downloads.glob(f"*.{kind}"):
            earlier.unlink()
        self.tap("#open-menu")
        self.tap(button or f"#{kind}")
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

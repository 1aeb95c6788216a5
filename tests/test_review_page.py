"""The review page in a real browser, by keyboard alone."""

import json
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

from browsing import chromium
from conftest import draw, pairs, put
from selenium.webdriver import ActionChains, Keys

from longleaf.collection import read_collection

COLOURS = ("red", "green", "<b>blue</b> & =1")


@contextmanager
def reviewing(folder, port=0):
    words = [sys.executable, "-m", "longleaf", "review", "pile", "--labels", "labels.csv", "--recipe", "tiny.toml"]
    with subprocess.Popen([*words, "--port", str(port), "--json"], stdout=subprocess.PIPE, cwd=folder) as process:
        try:
            yield json.loads(process.stdout.readline())["url"], process
        finally:
            process.kill()


class Person:
    """Knows a photo's colour by the first letter of its file's name."""

    def __init__(self, page):
        self.page = page

    def press(self, *keys):
        ActionChains(self.page.browser).send_keys(*keys).perform()

    def files(self):
        return self.page.browser.execute_script("return [...document.querySelectorAll('#grid img')].map((i) => i.alt)")

    def sees_new_screen(self, before=()):
        self.page.until(lambda: self.files() not in ([], before) and self.page.all("#grid[aria-busy=false]"))
        return self.files()

    def go_to(self, place):
        self.press(Keys.LEFT * 12, Keys.RIGHT * place)

    def work_through_screen(self):
        """Correct what is wrong, colour by colour, and confirm the rest. Gives how many were confirmed."""
        files, captions = self.files(), self.page.texts(".caption")
        wrong = [place for place, file in enumerate(files) if captions[place] != f"{colour_of(file)}?"]
        for colour in dict.fromkeys(colour_of(files[place]) for place in wrong):
            for place in (place for place in wrong if colour_of(files[place]) == colour):
                self.go_to(place)
                self.press(Keys.SPACE)
            is_known = colour in self.page.browser.execute_script(
                "return import('./page/progress.js').then((module) => Object.keys(module.progress.classes))"
            )
            self.press("n", colour[:2].upper() if is_known and colour.isalpha() else colour, Keys.ENTER)
        if len(wrong) < len(files):
            self.press(Keys.ENTER)
        self.sees_new_screen(files)
        return len(files) - len(wrong)


def colour_of(file):
    return COLOURS["rgb".index(file[0])]


def test_a_pile_is_named_by_keyboard_through_a_killed_server(tmp_path):
    (tmp_path / "pile").mkdir()
    for number in range(120):
        draw(number, number % 3).save(tmp_path / "pile" / f"{'rgb'[number % 3]}{number}.jpg")
    put(tmp_path / "tiny.toml", 'backbone = "test_vit"', 'weights = "random"', "image_size = 32", 'optimiser = "lbfgs"')
    labels = tmp_path / "labels.csv"

    def saved():
        return dict(pairs(read_collection(labels)))

    with chromium(tmp_path) as page, ExitStack() as servers:
        link, server = servers.enter_context(reviewing(tmp_path))
        person = Person(page)
        page.browser.get(link)
        page.until_says("#tally", "120 to go")
        person.sees_new_screen()
        assert set(page.texts(".caption")) == {"No name yet"}
        confirmed = person.work_through_screen()
        while not confirmed or len(set(saved().values())) < 3:
            confirmed += person.work_through_screen()
        named = saved()
        assert len(named) > 12 and all(label == colour_of(file) for file, label in named.items())
        assert set(named.values()) == set(COLOURS) and not page.all("b")
        assert page.browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")

        files = person.files()
        page.until(lambda: page.all("#examples img"))
        person.press("e", Keys.RIGHT)
        assert page.all("#enlarged[open] img")[0].get_attribute("alt") == files[1]
        person.press(Keys.ESCAPE, Keys.LEFT, "s", "u")
        page.until(lambda: page.texts(".caption")[:2] == ["skipped", "unusable"])
        assert f"pile/{files[1]},,unusable" in labels.read_text() and saved() == named
        person.press("z")
        page.until(lambda: files[1] not in labels.read_text() and page.all("#grid[aria-busy=false]"))
        page.until_says("#saving", "All saved")

        server.send_signal(signal.SIGKILL)
        server.wait()
        person.press("n", "Poa annua", Keys.ENTER)
        page.until_says("#trouble", "does not answer")
        assert page.texts("#saving") == ["1 decision not saved yet"] and saved() == named
        assert page.texts(".caption")[1] == "Saving: Poa annua"
        page.browser.refresh()  # which fails, for want of a server
        servers.enter_context(reviewing(tmp_path, urlsplit(link).port))
        page.browser.refresh()
        page.until_says("#saving", "All saved")
        assert saved() == named | {files[1]: "Poa annua"}

        assert not {*saved(), files[0]} & set(person.sees_new_screen())
        person.press("z")
        page.until(lambda: saved() == named)
        person.press("f")
        assert page.texts("dialog[open] pre") == [
            "longleaf train labels.csv --recipe tiny.toml --unlabelled pile --out run",
            "longleaf predict run pile --out answers.xlsx",
        ]

        older = labels.read_bytes()
        person.press(Keys.TAB, Keys.ENTER)
        page.until(lambda: person.files() == files[:1] and page.all("#grid[aria-busy=false]"))
        person.press("n", "gr", Keys.ENTER)
        person.sees_new_screen(files[:1])
        assert saved() == named | {files[0]: "green"}
        labels.write_bytes(older.replace(b",skipped", b","))  # as a spreadsheet would save it
        page.until(lambda: page.all("#vanished:not([hidden])"))
        person.press("r")
        page.until(lambda: saved() == named | {files[0]: "green"})

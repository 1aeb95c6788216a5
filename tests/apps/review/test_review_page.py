"""The review page in a real browser, as a person in a hurry works it."""

import signal
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from urllib.parse import urlsplit

import pytest
from browsing import HEIGHT, WIDTH, chromium
from conftest import draw, pairs, put
from reviewing import client_of, reviewing
from selenium.webdriver import ActionChains, Keys
from serving import listening

from longleaf.collection import read_collection
from longleaf.collection.label_lists import names_of
from longleaf.evaluation.metrics import wilson

COLOURS = ("red", "green", "<b>blue</b> & =1")
NAMES = ("Rubus ursinus", "Poa anua", "Viola adunca")
DESKTOP = (1366, 768)


class Person:
    """Knows a photo's colour by the first letter of its file's name."""

    def __init__(self, page):
        self.page = page

    def press(self, *keys):
        ActionChains(self.page.browser).send_keys(*keys).perform()

    def files(self):
        return self.page.browser.execute_script("return [...document.querySelectorAll('#grid img')].map((i) => i.alt)")

    def sees_new_screen(self, before=()):
        """The page does the waiting, since each question to the browser is costly."""
        script = """
            const [before, done] = arguments;
            const timer = setInterval(() => {
              const files = [...document.querySelectorAll("#grid[aria-busy=false] img")].map((image) => image.alt);
              if (files.length && String(files) !== String(before)) done(files, clearInterval(timer));
            }, 30);"""
        return self.page.browser.execute_async_script(script, before)

    def keys_to(self, place, start=None):
        if start is None:
            script = "return [...document.querySelectorAll('#grid li')].findIndex((item) => !item.tabIndex)"
            start = self.page.browser.execute_script(script)
        return Keys.LEFT * (start - place) + Keys.RIGHT * (place - start)

    def work_through_screen(self):
        """Correct what is wrong, colour by colour, and confirm the rest. Gives how many were confirmed."""
        files, captions = self.files(), self.page.texts(".caption")
        wrong = [place for place, file in enumerate(files) if captions[place] != f"{colour_of(file)}?"]
        for colour in dict.fromkeys(colour_of(files[place]) for place in wrong):
            places = [place for place in wrong if colour_of(files[place]) == colour]
            self.press(*(self.keys_to(place, start) + Keys.SPACE for start, place in pairwise([None, *places])))
            is_known = colour in self.page.browser.execute_script(
                "return import('./page/progress.js').then((module) => Object.keys(module.progress.classes))"
            )
            self.press("n", colour[:2].upper() if is_known and colour.isalpha() else colour, Keys.ENTER)
        if len(wrong) < len(files):
            self.page.pause()
            self.press(Keys.ENTER)
        self.sees_new_screen(files)
        return len(files) - len(wrong)


def colour_of(file):
    return COLOURS["rgb".index(file[0])]


def draw_pile(folder):
    (folder / "pile").mkdir()
    for number in range(120):
        draw(500 + number, number % 3).save(folder / "pile" / f"{'rgb'[number % 3]}{number}.jpg")
    put(folder / "tiny.toml", 'backbone = "test_vit"', 'weights = "random"', "image_size = 32", 'optimiser = "lbfgs"')


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("browser")) as page:
        yield page


def test_a_pile_is_named_by_keyboard_through_a_killed_server(page, tmp_path):
    draw_pile(tmp_path)
    labels = tmp_path / "labels.csv"

    def saved():
        return dict(pairs(read_collection(labels)))

    with ExitStack() as servers:
        link, server = servers.enter_context(reviewing(tmp_path))
        person = Person(page)
        page.resize(*DESKTOP)
        page.browser.get(link)
        page.until_says("#tally", "120 to go")
        person.sees_new_screen()
        assert set(page.texts(".caption")) == {"No name yet"} and page.all("#commands[hidden]")
        confirmed = person.work_through_screen()
        while not confirmed or len(set(saved().values())) < 3:
            confirmed += person.work_through_screen()
        named = saved()
        assert len(named) > 12 and all(label == colour_of(file) for file, label in named.items())
        assert set(named.values()) == set(COLOURS) and not page.all("b")

        files = person.files()
        page.until(lambda: page.all("#examples img"))
        person.press("e", Keys.RIGHT)
        assert page.all("#enlarged[open] img")[0].get_attribute("alt") == files[1]
        person.press(Keys.ESCAPE, Keys.LEFT, "s", "u")
        page.until(lambda: page.texts(".caption")[:2] == ["skipped", "unusable"])
        assert f"pile/{files[1]},,review,unusable" in labels.read_text() and saved() == named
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
        page.until(lambda: page.all("#grid[aria-busy=false]"))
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


@pytest.fixture(scope="module")
def server(page, tmp_path_factory):
    draw_pile(folder := tmp_path_factory.mktemp("review"))
    # With so few names, no photo is held to be strange, and so each gets a proposal.
    rows = [f"pile/{'rgb'[number % 3]}{number}.jpg,{NAMES[number % 3]}" for number in range(3)]
    start = put(folder / "labels.csv", "path,label", *rows).read_text()
    with client_of(folder / "pile", folder / "labels.csv") as client, listening(client.app) as port:
        yield f"http://127.0.0.1:{port}/", page, folder / "labels.csv", start, client.session
        page.browser.get("about:blank")


@pytest.fixture
def person(server):
    """Before a screen of proposals. `new` gives what has been saved since."""
    link, page, labels, start, session = server
    labels.write_text(start)
    session.settle_vanished(restoring=False)
    session.screen()
    session.proposals.within(None)  # on a busy machine, a screen would go by the last test's model
    page.resize(*DESKTOP)
    if page.browser.current_url == link:
        page.browser.execute_script("sessionStorage.clear()")
    page.browser.get(link)
    person = Person(page)
    person.sees_new_screen()
    assert len(person.files()) == 12 and all(caption.endswith("?") for caption in page.texts(".caption"))
    person.labels = labels
    person.new = lambda: page.until_says("#saving", "All saved") or dict(pairs(read_collection(labels))[3:])
    return person


def test_a_second_click_or_key_decides_nothing(person):
    page, files = person.page, person.files()
    page.tap("#grid li", place=3)
    page.double_tap("[data-action=confirm]")
    assert list(person.new()) == [files[3]]
    page.double_tap("[data-action=skip]")
    page.hit("u", "u")
    page.pause()
    page.hit("s", "s", "s", held=True)
    page.until_says("#tally", "2 skipped · 1 unusable")
    page.hit("z", "z")
    page.until_says("#tally", "1 skipped · 1 unusable")

    person.sees_new_screen()
    page.hit("n", "n", "n", held=True)
    page.hit("o", "a", "k", "Enter", "Enter")
    page.pause()
    assert list(person.new().values())[1:] == ["oak"]
    page.double_tap("#grid li", place=11)
    assert page.all("#enlarged[open]") and not page.all("#grid [aria-selected=true]")
    person.press(Keys.ESCAPE)

    page.browser.execute_script("setTimeout = () => {}")  # so that the moment lasts
    person.press(Keys.ENTER)
    page.until(lambda: person.files() != files and not page.all(".loading"))
    page.pause()
    person.press(Keys.ENTER, "n", "sonchus zeylanicus", Keys.ENTER)
    page.tap_at(*page.aim("[data-action=confirm]")[1])
    assert len(person.new()) == 10 and len(person.labels.read_text().splitlines()) == 1 + 3 + 12
    assert not page.all("dialog[open]")


@pytest.mark.parametrize("size", [(WIDTH, HEIGHT), (1024, 640)])
def test_confirm_on_a_small_screen_takes_only_what_was_in_view(person, size):
    page = person.page
    page.resize(*size)
    page.browser.refresh()
    person.sees_new_screen()
    assert page.browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    scrolled = page.browser.execute_script("scrollTo(0, 500); return scrollY")
    person.press("u")  # on a photo that is out of view, and so is only shown
    assert page.browser.execute_script("return scrollY") < scrolled and page.texts(".caption")[0].endswith("?")
    page.browser.execute_script("scrollTo(0, 0)")
    page.browser.refresh()
    files, counts = person.sees_new_screen(), []
    while sum(counts) < 12:
        page.pause()
        counts.append(int(page.texts("[data-action=confirm] span")[0].removeprefix("Confirm ")))
        person.press(Keys.ENTER)
        assert list(person.new()) == files[: sum(counts)]
    assert max(counts) <= 6


def test_confirm_never_stores_a_rejected_proposal(person):
    page, files = person.page, person.files()
    person.press("n", "oak", Keys.ENTER, Keys.LEFT, Keys.SPACE)
    page.pause()
    person.press(Keys.ENTER)
    assert page.all("#naming[open]") and person.new() == {files[0]: "oak"}
    person.press(Keys.ESCAPE, "a", "a", Keys.RIGHT, "n", "oak|elm", Keys.ENTER)
    page.until_says("#message", "Not saved")
    assert person.keys_to(1) == ""  # the cursor is back on the photo that was not saved
    page.pause()
    person.press(Keys.ENTER)
    saved = person.new()
    assert saved[files[0]] == "oak" and set(saved) == set(files) - {files[1]}


@pytest.mark.parametrize("is_spelling", [True, False])
def test_confirm_never_stores_a_name_that_was_changed_in_the_file(person, is_spelling):
    old = person.page.texts(".caption")[0].removesuffix("?")
    new = f"{old}s" if is_spelling else "Carex"
    person.labels.write_text(person.labels.read_text().replace(old, new))
    first = person.files()[0]
    person.press(Keys.ENTER)
    saved = person.new()
    assert old not in saved.values() and saved.get(first) == (new if is_spelling else None)
    assert is_spelling or "no longer in the file" in person.page.texts("#message")[0]


def test_an_older_copy_that_undoes_a_correction_is_noticed(person):
    page, first = person.page, person.files()[0]
    person.press(Keys.SPACE, Keys.ENTER)
    person.new()
    older = person.labels.read_bytes()
    person.press(Keys.LEFT, "n", "oak", Keys.ENTER)
    assert person.new() == {first: "oak"}
    person.labels.write_bytes(older)
    page.until_says("#vanished:not([hidden])", "1 decision was undone")
    page.tap("[data-action=restore]")
    page.until(lambda: person.new() == {first: "oak"})


def test_a_species_is_renamed_merged_and_looked_through_and_all_can_be_undone(person):
    page, first = person.page, person.files()[0]

    def counts():
        page.until_says("#saving", "All saved")
        return read_collection(person.labels).class_sizes()

    def rename(old, typed, new):
        page.tap("#groups button", "Rename", place=page.texts("#groups strong").index(old))
        person.press(typed, Keys.ENTER)
        page.until(lambda: new in page.texts("#groups strong") and old not in page.texts("#groups strong"))

    person.press("n", "viola adnuca", Keys.ENTER, "s", "v")  # the near name comes first
    page.until(lambda: page.texts("#groups strong") == [*sorted(NAMES), "Skipped"])
    rename("Poa anua", "poa annua", "poa annua")
    rename("poa annua", "Poa annua", "Poa annua")
    rename("Rubus ursinus", "vi ad", "Viola adunca")
    assert page.texts("#renamed") == ["Rubus ursinus is now Viola adunca."]
    assert counts() == {"Poa annua": 1, "Viola adunca": 3}

    page.tap("#groups button", "Show", place=1)
    page.until(lambda: sorted(person.files()) == sorted([first, "r0.jpg", "b2.jpg"]))
    assert [text.split("\n")[0] for text in page.texts("#grid small")] == person.sees_new_screen()
    person.press(person.keys_to(person.files().index("r0.jpg")), "n", "oak", Keys.ENTER)
    assert counts() == {"oak": 1, "Poa annua": 1, "Viola adunca": 2} and len(person.files()) == 3
    for key in "zzzy":
        page.pause()
        person.press(key)
        page.until(lambda: page.all("#grid[aria-busy=false]"))
    assert page.texts("#message") == ["Redone: renaming poa annua to Poa annua."]
    assert counts() == {"Poa annua": 1, "Rubus ursinus": 1, "Viola adunca": 2}


def test_quick_skips_are_undone_one_by_one_and_lost_pictures_come_back(person):
    page = person.page
    page.browser.execute_script("for (const _ of 'sss') document.querySelector('[data-action=skip]').click()")
    page.until_says("#tally", "3 skipped")
    person.press("z")
    page.until_says("#tally", "2 skipped")
    assert page.texts(".aside .caption") == ["skipped"] * 2 and not page.all("#grid .saved")

    page.browser.execute_cdp_cmd("Network.enable", {})
    page.browser.execute_cdp_cmd("Network.setBlockedURLs", {"urls": ["*/photos/*"]})
    page.browser.refresh()
    person.sees_new_screen()
    assert page.texts("[data-action=confirm] span") == ["Next"]  # nobody can confirm a blank
    page.browser.execute_cdp_cmd("Network.setBlockedURLs", {"urls": []})
    page.until_says("[data-action=confirm]", f"Confirm {len(page.all('#grid img'))}")


@pytest.mark.parametrize(
    ("right", "of", "with_half", "left", "words"),
    [
        (25, 25, 0.8, 500, "You could finish. At worst it would get about 67 of the 500 photos left wrong."),
        (99, 100, 0.9, 500, "Finish: at worst"),
        (70, 100, 0.5, 0, "Finish: no photo"),
        (70, 100, 0.5, 20, "Go on to the end"),
        (70, 100, 0.6, 500, "Go on: it is still rising, and would get about 150 of the 500 photos left wrong."),
        (20, 25, 0.72, 500, "Go on: it takes more spot checks"),
        (70, 100, 0.69, 500, "Finish: it has stopped rising"),
    ],
)
def test_the_advice_follows_the_level_the_slope_and_what_is_left(server, right, of, with_half, left, words):
    link, page, *_ = server
    if page.browser.current_url != link:
        page.browser.get(link)
    curve = [(50, 0.4), (100, with_half), (200, right / of)]
    estimate = {"photos": of, "gives": "it", "accuracy": right / of, "interval": wilson(right / of, of), "curve": curve}
    body = "return [module.advice(given[0]), module.score(given[0].estimate)]"
    advice, score = page.call("advice.js", body, {"estimate": estimate, "open": left, "waiting": 0, "named": 200})
    assert advice.startswith(words) and "100%" not in score


@contextmanager
def another_review(server, labels, size=DESKTOP, **options):
    """Of the same pile and in the same browser. Yields a person, whose `saved` gives the labels by file name."""
    _, page, first_labels, *_ = server
    with client_of(first_labels.with_name("pile"), labels, **options) as client, listening(client.app) as port:
        page.resize(*size)
        page.browser.get(f"http://127.0.0.1:{port}/")
        person = Person(page)
        person.sees_new_screen()
        person.saved = lambda: page.until_says("#saving", "All saved") or dict(pairs(read_collection(labels)))
        yield person
        page.browser.get("about:blank")


def test_several_names_are_ticked_by_keys_and_by_finger(server, tmp_path):
    with another_review(server, labels := tmp_path / "labels.csv", kind="several-names") as person:
        page, files = person.page, person.files()
        person.press("n", "rust", Keys.ENTER, "n", 'a "b" spot', Keys.ENTER, Keys.RIGHT, "1", "2", "1")
        assert page.texts("#saving") == ["2 decisions not saved yet"] and not labels.exists()
        person.press("1", "f", "z")  # which takes back only the last tick
        assert page.texts("#saving") == ["2 decisions not saved yet"] and not page.all("dialog[open]")
        person.press(Keys.ENTER, "0", "s", "1", "z")
        expected = dict(zip(files, ['"a ""b"" spot"|rust', '"a ""b"" spot"', "(none)"], strict=False))
        assert person.saved() == expected and page.texts(".caption")[3:5] == ["skipped", "No name yet"]

        page.resize(WIDTH, HEIGHT)
        for place, name in ((4, "rust"), (5, 'a "b" spot')):  # the first photo must not get the second tick
            page.tap("#grid li", place=place)
            page.tap("#palette span", name)
        page.tap("[data-action=confirm]")
        expected |= {files[4]: "rust", files[5]: '"a ""b"" spot"'}
        assert person.saved() == expected
        assert page.browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")

        page.resize(*DESKTOP)
        person.press("a", "0")
        files, captions = person.sees_new_screen(files), page.texts(".caption")
        person.press(Keys.ENTER)
        shown = {file: text[:-1] for file, text in zip(files, captions, strict=True) if text.endswith("?")}
        saved = {file: " + ".join(names_of(label)) or "None of these" for file, label in person.saved().items()}
        assert shown and shown.items() <= saved.items()


def test_grades_are_pressed_and_measurements_are_typed(server, tmp_path):
    with another_review(server, tmp_path / "words.csv", order="none,low,high") as person:
        person.press("3", "3", "1", "7", Keys.ENTER, Keys.ESCAPE, "e", "2", Keys.ESCAPE)
        person.page.tap("#palette span", "high")
        assert person.saved() == dict(zip(person.files(), ["high", "high", "none", "low", "high"], strict=False))
    with another_review(server, tmp_path / "numbers.csv", ordered=True) as person:
        person.press("2", Keys.ENTER, "21,5", Keys.ENTER, "4x", Keys.ENTER)
        assert person.page.texts("#further") == ["That is no number."]
        assert person.saved() == dict(zip(person.files(), ["2", "21.5"], strict=False))


def test_a_check_shows_nothing_of_the_model_and_enter_names_one_photo(server, run, tmp_path):
    rows = [f"{server[2].with_name('pile')}/r{3 * number}.jpg,,{number + 1}" for number in range(3)]
    with another_review(server, put(tmp_path / "checks.csv", "path,label,drawn", *rows), run=run) as person:
        assert person.page.texts(".caption") == ["No name yet"] * 3 and person.page.all("aside[hidden]")
        person.press(Keys.ENTER)
        assert person.page.texts("#choices li") == ["blue", "green", "red"]
        person.press("r", Keys.ENTER, "s", "f")
        assert person.saved() == {"r0.jpg": "red"} and not person.page.all("pre")
        person.page.until_says("#next", "Still unchecked: 2 photos")


def test_a_photo_of_the_run_that_is_marked_unusable_leaves_the_model(page, run, photos, tmp_path):
    draw_pile(tmp_path)
    (tmp_path / "pile/copy.jpg").write_bytes((photos / "blue/0.jpg").read_bytes())
    rows = [f"{photos}/blue/1.jpg,,unusable", f"{photos}/blue/2.jpg,,skipped", "pile/copy.jpg,,skipped"]
    put(tmp_path / "labels.csv", "path,label,set_aside", *rows)
    with reviewing(tmp_path, start=("--run", run.folder)) as (link, _):
        page.browser.get(link)
        page.until_says("#tally", "120 to go")
        person, blue = Person(page), "return module.progress.classes.blue"
        files = person.sees_new_screen()
        page.until(lambda: page.call("progress.js", blue) == 5)
        person.press("f", Keys.TAB, Keys.ENTER)
        assert person.sees_new_screen(files) == ["copy.jpg"]
        person.press("u")
        page.until(lambda: page.call("progress.js", blue) == 4)


def test_one_name_is_offered_for_all_only_where_they_look_alike(person):
    body = "await module.show({kind: given[0], photos: module.screen.photos.map((one) => ({...one, proposed: ''}))})"
    for kind, words in [("cluster", "Name 12"), ("strange", "Name 1"), ("spot check", "Name 1")]:
        person.page.call("grid.js", body, kind)
        assert person.page.texts("[data-action=confirm] span") == [words]

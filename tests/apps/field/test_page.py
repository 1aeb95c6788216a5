"""The page and its notebook as `serve` sends them, in headless Chromium."""

import base64
import io
import os
import zipfile

import numpy as np
import pandas as pd
import pytest
from browsing import HEIGHT, LAPTOP, WIDTH, chromium
from conftest import TINY, draw, draw_folders
from PIL import ExifTags, Image
from selenium.webdriver.support.select import Select
from serving import serving

import longleaf
from longleaf.apps.field.field_page import page_settings
from longleaf.collection import read_collection
from longleaf.workflows.loaded import as_predictor

NAMES = ["<b>x", "=1+1"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    photos = draw_folders(folder / "photos", dict.fromkeys(NAMES, 30))
    return longleaf.load(longleaf.train(photos, folder / "run", recipe="fast", **TINY))


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("browser")) as page:
        yield page


@pytest.fixture
def page(browser, model):
    """Each test has a port, and so a notebook, of its own."""
    with serving(model) as port:
        browser.open(f"http://127.0.0.1:{port}/")
        yield browser


@pytest.fixture
def shots(tmp_path):
    """Two photos of the first class and one of the second, all named as phones name them."""
    paths = [tmp_path / str(number) / "image.jpg" for number in range(3)]
    for path, (seed, colour) in zip(paths, [(1, 0), (2, 0), (1, 1)], strict=True):
        path.parent.mkdir()
        draw(seed, colour).save(path, quality=95)
    return paths


def table(file):
    return pd.read_csv(file, keep_default_na=False, dtype=str)


def test_a_phone_on_the_network_goes_from_photos_to_a_zip(browser, model, shots, tmp_path):
    (broken := tmp_path / "<i>.jpg").write_text("no photo")
    with serving(model, "secret") as port:
        page, link = browser, f"http://{LAPTOP}:{port}/?token=secret"
        page.open(link)
        assert not page.browser.execute_script("return isSecureContext")
        page.all("#plot")[0].send_keys("Prés 7")
        page.add(*shots, broken)
        page.until_settled(4)
        assert page.texts("li:first-child .name") == ["=1+1", "<b>x", "<b>x"]
        assert "not a photo" in page.texts(".failed .advice")[0]

        page.tap(".more", place=3)
        page.until(lambda: [image.get_property("naturalWidth") for image in page.all("#entries img")] == [320, 320])
        page.all("textarea")[0].send_keys('-5 °C; "wet", <i>\nsoil')
        page.until_says(".note", "soil")
        page.tap(".whole")
        page.until(lambda: page.all("#viewer img")[0].get_property("naturalWidth") == 96)
        page.tap("#viewer .main")
        page.tap("#details .main")
        page.name(1, " Épilobe  à <b> ", choice="New species: Épilobe à <b>")
        page.pool(2, 3)
        page.until_settled(3)
        page.tap(".confirm", place=2)
        page.until_says(".status", "Confirmed")

        page.open(link)
        assert page.texts(".status") == ["Unreadable", "Named by you", "Confirmed by you"]
        assert not page.all("b, i")
        archive, csv = zipfile.ZipFile(page.export("zip")), page.export("csv")

    assert archive.testzip() is None and archive.read("notebook.csv") == csv.read_bytes()
    assert csv.read_bytes().startswith("\ufeffpath,label,probability,status,checked,observation,taken_at".encode())
    rows = table(csv)
    assert [archive.read(path) for path in rows["path"]] == [path.read_bytes() for path in [*shots, broken]]
    assert rows["label"].tolist() == ["<b>x", "<b>x", "Épilobe à <b>", ""]
    assert rows["checked"].tolist() == ["yes", "yes", "yes", ""]
    assert pd.factorize(rows["observation"])[0].tolist() == [0, 0, 1, 2]
    assert (rows["note"][0], rows["candidates"][2][:5]) == ('\'-5 °C; "wet", <i>\nsoil', "'=1+1")
    assert (set(rows["plot"]), set(rows["latitude"]), rows["probability"][2]) == ({"Prés 7"}, {""}, "")


def test_separating_and_deleting_lose_nothing(page, shots):
    page.add(*shots)
    page.until_settled(3)
    page.name(0, "=1+1")
    page.name(1, "<B>X", choice="<b>x")
    assert not page.pool(1, 2)
    page.until_settled(2)
    page.tap(".more", place=1)
    page.tap("#separate")
    page.until_settled(3)
    assert table(page.export("csv"))["checked"].tolist() == ["", "yes", "yes"]

    for left in (2, 1, 0):
        page.tap(".more")
        page.tap("#delete")
        page.until_settled(left)
    page.tap(".notice button", "Undo")
    page.open(page.browser.current_url)
    page.until_settled(1)
    page.tap("#open-menu")
    page.tap("#show-deleted")
    page.until_settled(2)
    page.tap(".restore", place=1)
    page.until(lambda: page.texts(".number") == ["Photo 3"])
    assert len(zipfile.ZipFile(page.export("zip")).namelist()) == 3
    page.until_settled(0)
    assert page.call(
        "store.js", "return [await module.photoOf({number: 3}), await module.picturesOf({number: 3})]"
    ) == [None, None]


def test_a_double_tap_or_second_enter_decides_nothing(page, shots):
    page.add(*shots)
    page.until_settled(3)
    before = page.texts("article")

    def covering(selector):
        """Puts that control under the finger, wherever the first tap was."""
        style = "position: fixed; inset: 0; width: 100%; z-index: 9"
        return lambda: page.browser.execute_script(
            "document.querySelector(arguments[0]).style.cssText = arguments[1]", selector, style
        )

    for first, second in {".correct": "#names button", ".more": "#delete", "#open-menu": "#clear"}.items():
        page.double_tap(first, after_each=covering(second))
        assert page.all(f"dialog[open] {second}") and page.texts("article") == before
        page.open(page.browser.current_url)

    page.tap(".more")
    page.double_tap("#delete", after_each=lambda: page.until(lambda: page.all(".notice")) and covering(".notice")())
    assert len(page.all("article")) == 2 and page.texts(".notice button") == ["Undo", "Done"]
    page.tap(".notice button", "Undo")
    page.until_settled(3)

    page.tap(".correct")
    page.all("#names button")[0].send_keys("")
    page.hit("Enter", "Enter", "Enter", held=True)
    assert not page.all("dialog[open]") and len(page.all(".named")) == 1
    page.tap(".more", place=1)
    page.hit("Enter", "Enter")  # Done, which gives the focus back to More
    assert not page.all("dialog[open]")


def test_a_card_that_arrives_under_the_finger_takes_no_tap(page, shots):
    page.add(shots[0])
    page.until_settled(1)
    point = page.aim(".confirm")[1]
    page.browser.execute_script("setTimeout = () => {}")  # so that the moment lasts
    page.add(shots[1])
    page.until_settled(2)
    assert (
        page.browser.execute_script("return document.elementFromPoint(...arguments).textContent", *point) == "Confirm"
    )
    page.tap_at(*point)
    page.pause()
    assert not page.all(".named")


def test_a_name_can_be_taken_back(page, shots):
    page.add(shots[0])
    page.until_settled(1)
    unnamed = table(page.export("csv"))
    page.name(0, "Poa", choice="New species: Poa")
    assert table(page.export("csv")).loc[0, ["label", "checked"]].tolist() == ["Poa", "yes"]
    page.tap(".correct")
    page.tap("#naming button", "Take my name back")
    page.until(lambda: not page.all(".named"))
    assert table(page.export("csv")).equals(unnamed) and unnamed["checked"][0] == ""


def stored(page, *entries):
    """A notebook as version 0.4.0 stores it. `says` is the class that the model clearly saw."""
    page.call(
        "store.js",
        """await Promise.all(given[0].map(({says, ...entry}) => {
            const best = {label: says, probability: 1}, answer = {status: "ok", ...best, candidates: [best]};
            const facts = {prefix: "p", extension: "jpg", crc: 0, takenAt: "2025-01-01 10:00:00", plot: "", note: ""};
            return module.add({...facts, answer, failure: null, ...entry}, new Blob());
        }));""",
        entries,
    )
    page.open(page.browser.current_url)


@pytest.fixture
def sure_page(browser, model, monkeypatch):
    """With a model that calls every clear photo `ok`."""
    monkeypatch.setattr(as_predictor(model).rule.conformal, "ok_up_to", 1.0)
    with serving(model) as port:
        browser.open(f"http://127.0.0.1:{port}/")
        yield browser


def test_pooling_photos_that_disagree_asks_first_and_keeps_every_name(sure_page, shots):
    page = sure_page
    page.add(*shots)
    page.until_settled(3)
    assert len(page.all(".ok")) == 3
    assert page.pool(0, 1, 2) == "The model takes Photo 1 for <b>x and Photo 3 for =1+1."
    page.tap("#question button", "Cancel")
    page.until_settled(3)
    page.pool(0, 1, 2)
    page.tap("#agree")
    page.until_settled(1)
    assert set(table(page.export("csv"))["status"]) == {"unsure"} and sorted(page.texts(".name")) == NAMES

    page.tap(".more")
    page.tap("#separate")
    page.until_settled(3)
    page.name(2, "Poa", choice="New species: Poa")
    assert "Pooled, they all get your name, Poa." in page.pool(1, 2)
    page.tap("#question button", "Cancel")
    page.name(1, "<b>x")
    assert "You named these photos differently: Poa and <b>x" in page.pool(1, 2)
    page.tap("#agree")
    page.until(lambda: page.texts(".disputed h2") == ["Poa or <b>x"])
    assert page.texts(".disputed .given") == ["Poa", "<b>x"]
    page.until(lambda: "unanswered" not in set(table(page.export("csv"))["status"]))
    assert table(page.export("csv"))[["label", "checked", "status"]][:2].to_numpy().tolist() == [
        ["Poa", "yes", "unsure"],
        ["<b>x", "yes", "unsure"],
    ]


def test_a_plant_in_two_plots_is_never_ok(sure_page, shots):
    page = sure_page
    for cards, (plot, shot) in enumerate(zip(("Plot 1", "2"), shots, strict=False), 1):
        page.all("#plot")[0].send_keys(plot)
        page.add(shot)
        page.until_settled(cards)
    assert page.pool(0, 1) == "These photos are from different plots: Plot 1 and Plot 12."
    page.tap("#agree")
    page.until_settled(1)
    for plot, status in ((None, "unsure"), ("plot_1", "ok"), ("3", "unsure")):
        if plot:
            page.tap(".more")
            page.all("#entries [name=plot]")[1].clear()
            page.all("#entries [name=plot]")[1].send_keys(plot)
            page.until_says(".plot", plot)
            page.tap("#details .main")
        assert page.all(f"article.{status}") and table(page.export("csv"))["status"].tolist() == [status] * 2
        assert any(page.texts(".doubts")) == (status == "unsure")


def test_a_notebook_of_version_0_4_opens_whole(page):
    stored(
        page,
        {"says": "oak", "name": "elm", "plant": 1, "plot": "7"},
        {"says": "oak", "name": "elm", "plant": 1},
        {"says": "ash", "name": None, "plant": None},
        {"says": "ash", "plant": 4},
        {"says": "ash", "name": "ash", "plant": 4},
    )
    assert table(page.export("csv"))[["label", "status", "checked", "observation"]].to_numpy().tolist() == [
        *[["elm", "ok", "yes", "p-plant-1"]] * 2,
        ["ash", "ok", "", "p-plant-3"],
        *[["ash", "ok", "yes", "p-plant-4"]] * 2,
    ]


def test_a_plot_is_counted_by_the_person_s_names_and_its_plants_are_found(page, shots):
    def counts():
        return np.reshape(page.texts("#counts tbody td"), (-1, 5)).tolist()

    stored(
        page,
        {"says": "oak", "plot": "1", "takenAt": "2024-12-31 10:00:00"},
        *[{"says": "oak", "name": "elm", "plant": 2, "plot": "1"}] * 2,
        {"says": "oak", "plot": "1", "note": "by the gate"},
        {"says": "ash", "name": "Elm", "plot": "1"},
        {"plot": "1", "answer": {"status": "unknown", "label": "oak", "candidates": []}},
        {"says": "oak", "plot": "12"},
    )
    assert page.texts("#answers > h2") == ["Plot 12 · 1 Jan 2025", "Plot 1 · 1 Jan 2025", "Plot 1 · 31 Dec 2024"]
    page.all("#plot")[0].send_keys("1")
    page.tap("#open-counts")
    assert counts() == [["elm", "2", "2", "0", "0"], ["oak", "1", "0", "1", "0"]]
    assert "1 unknown" in page.texts("#counts p")[0]
    Select(page.all("#counts [name=day]")[0]).select_by_visible_text("All days")
    page.tap("#counts td button", "oak")
    assert page.texts(".number") == ["Photo 4", "Photo 1"]
    page.all("#find input")[0].send_keys("\b\b\bgate")
    assert page.texts(".number") == ["Photo 4"]
    page.all("#find input")[0].send_keys("\b" * 4)
    Select(page.all("#find [name=state]")[0]).select_by_visible_text("Checked by you")
    assert page.texts(".number") == ["Photo 5", "Photo 2", "Photo 3"]

    page.add(shots[0], shots[0])
    page.until_settled(8)
    assert page.texts(".doubts")[:2] == ["Photo 9 is the same photo as Photo 8.", ""]
    page.name(0, "elm")
    page.tap("#open-counts")
    assert counts() == [["elm", "1", "1", "0", "0"]]


def test_an_iphone_shares_the_export_and_is_not_promised_that_a_tab_is_safe(page):
    stored(page, {"says": "oak"})
    page.call(
        "safety.js",
        """Object.defineProperty(navigator, "vendor", {value: "Apple Computer, Inc."});
        navigator.storage.persisted = async () => true;
        module.warnOfSafari();""",
    )
    page.tap("#open-menu")
    page.until(lambda: "seven days" in page.all("#storage")[0].text and "seven days" in page.all("#safari")[0].text)
    page.browser.execute_script("""
        const tooLate = [new DOMException("", "NotAllowedError")];
        Object.assign(navigator, {standalone: true, canShare: () => true, async share({files}) {
            if (tooLate.length) throw tooLate.pop();
            document.title = files[0].name;
        }});""")
    page.tap("#zip")
    page.tap(".notice button", "Save")
    page.until(lambda: page.browser.title.endswith(".zip"))


def test_a_page_with_an_old_link_says_so_and_goes_on_once_the_new_one_is_opened(browser, model, shots):
    page, first_tab = browser, browser.browser.current_window_handle
    with serving(model, "old") as port:
        page.open(f"http://{LAPTOP}:{port}/?token=old")
    with serving(model, "new", port):
        page.add(shots[0])
        page.until_says(".notice", "Open the new link")
        page.browser.switch_to.new_window()
        page.browser.get(f"http://{LAPTOP}:{port}/?token=old")
        assert page.texts("h1") == ["This link is old, or cut short"]
        page.open(f"http://{LAPTOP}:{port}/?token=new")
        page.browser.close()
        page.browser.switch_to.window(first_tab)
        page.until(lambda: page.texts("li:first-child .name") == ["<b>x"] and not page.all(".notice"))
        assert page.browser.current_url.endswith("token=new")


def test_an_open_page_follows_a_server_that_restarts_with_another_model(browser, model, run, shots):
    page = browser
    with serving(model) as port:
        page.open(f"http://127.0.0.1:{port}/")
        page.add(shots[0])
        page.until_settled(1)
    with serving(other := longleaf.load(run), port=port):
        page.add(shots[1])
        page.until_settled(2)
        page.tap(".correct")
        assert sorted(page.texts("#names button")) == other.classes
        page.tap("#naming button", "Cancel")
    ids = [page_settings(as_predictor(one))["model"] for one in (model, other)]
    assert table(page.export("csv"))["model"].tolist() == ids and ids[0] != ids[1]
    with serving(model, port=port):
        page.until_says("summary", f"{ids[0]}: 2 classes")


def test_the_search_that_both_pages_share(page):
    names = ["Carex alba", "Carex canescens", "Épilobe", "Grass 12", "Squash", "Toxicodendron diversilobum"]
    for typed, first, others in [
        ("to di", "Toxicodendron diversilobum", ["New species: to di"]),
        ("ca ca", "Carex canescens", ["Carex alba", "New species: ca ca"]),
        (" CAREX_alba", "Carex alba", []),
        ("epi", "Épilobe", ["New species: epi"]),
        ("ash", "New species: ash", ["Squash"]),
        ("grass 1", "New species: grass 1", ["Grass 12"]),
        ("carex abla", "New species: carex abla", []),
        ("Carex canesens", "Carex canescens", ["New species: Carex canesens"]),
        ("Grass 13", "New species: Grass 13", []),
        ("?", "New species: ?", []),
    ]:
        choices = page.call("shared/search.js", "return module.search(...given, 8)", typed, names)
        assert next(choice["text"] for choice in choices if not choice.get("loose")) == first
        assert [choice["text"] for choice in choices if choice["text"] != first] == others


def test_a_field_name_is_recognised_as_the_notebook_stands_and_under_a_new_model(browser, model, run, tmp_path):
    page, paths = browser, [tmp_path / f"{number}.png" for number in range(6)]
    for seed, (path, colour) in enumerate(zip(paths, [3, 3, 0, 0, 0, 3], strict=True)):
        draw(seed, colour).save(path)

    def recognised():
        """By photo number."""
        texts = page.texts(".number, .status, article h2")  # in one look, since the cards may be changing
        cards = zip(texts[::3], texts[1::3], texts[2::3], strict=True)
        return {int(number[6:]): title for status, title, number in cards if status == "From your names"}

    with serving(model) as port:
        page.open(f"http://127.0.0.1:{port}/")
        page.add(*paths[:5])
        page.until_settled(5)
        page.name(4, "Pao", choice="New species: Pao")
        assert recognised() == {2: "Perhaps Pao"}
        page.tap(".confirm", place=3)
        page.name(4, "Poa", choice="New species: Poa")
        page.tap(".notice button", "Change them")
        page.until(lambda: page.texts(".named h2") == ["Poa", "Poa"])
        page.tap(".correct", place=3)
        page.tap("#unname")
        page.until(lambda: recognised() == {2: "Perhaps Poa"})
        columns = ["label", "probability", "status", "checked", "recognised_from"]
        archive = page.export("zip")
        with zipfile.ZipFile(archive) as files:
            rows = table(files.open("notebook.csv"))
        assert rows.loc[1, columns].tolist() == ["Poa", "", "unsure", "", "1"]
        assert read_collection(archive).to_frame()["label"].tolist() == ["Poa"]

        page.name(2, "a slip", choice="New species: a slip")
        assert recognised() == {2: "Perhaps Poa"}
        page.name(2, "<B>X", choice="<b>x")
        page.tap(".more", place=4)
        page.tap("#delete")
        page.until_settled(4)
        assert not recognised()
        page.tap(".notice button", "Undo")
    with serving(longleaf.load(run), port=port):
        page.add(paths[5])
        page.until(lambda: recognised() == {6: "Perhaps Poa"})


def test_an_answer_of_a_class_that_the_report_distrusts_says_so(browser, model, shots, monkeypatch):
    monkeypatch.setattr(as_predictor(model).rule.conformal, "ok_up_to", 1.0)
    monkeypatch.setitem(as_predictor(model).members[0].scores["per_class"][NAMES[1]], "verdict", "unreliable")
    with serving(model) as port:
        browser.open(f"http://127.0.0.1:{port}/")
        browser.add(*shots[1:])
        browser.until_settled(2)
    assert browser.texts(".status") == ["Check it", "One clear answer"]
    assert browser.texts(".doubts") == ["The model's report says not to rely on it for =1+1.", ""]


def test_a_notebook_that_the_browser_cleared_never_reuses_a_name(page, shots):
    exported = []
    for shot in shots[:2]:
        page.add(shot)
        page.until_settled(1)
        exported.append(table(page.export("csv")).loc[0, ["path", "observation"]])
        cleared = {"origin": page.browser.current_url.rstrip("/"), "storageTypes": "indexeddb"}
        page.browser.execute_cdp_cmd("Storage.clearDataForOrigin", cleared)
        page.open(page.browser.current_url)
    assert (exported[0] != exported[1]).all()


def test_a_photo_outlasts_a_dropped_network_and_a_closed_tab(page, shots):
    browser, link = page.browser, page.browser.current_url
    first_tab = browser.current_window_handle
    browser.switch_to.new_window()
    page.resize(WIDTH, HEIGHT)
    page.open(link)
    browser.execute_cdp_cmd("Network.enable", {})
    browser.execute_cdp_cmd("Network.setBlockedURLs", {"urls": ["*/api/*"]})
    browser.execute_script("BroadcastChannel.prototype.postMessage = () => {}")  # or the first tab would answer
    page.add(*shots[:2])
    page.until(lambda: page.texts(".advice") == ["The server cannot be reached. The photo is saved."] * 2)
    assert page.pool(0, 1) == "There is no answer yet for Photo 1."
    page.tap("#question button", "Cancel")
    page.export("csv")
    page.until_says(".notice", "The export has 2 photos still waiting")
    page.tap(".notice button", "Close")
    browser.execute_cdp_cmd("Network.setBlockedURLs", {"urls": []})
    page.until(lambda: page.texts("li:first-child .name") == ["<b>x"] * 2)

    browser.execute_cdp_cmd("Network.setBlockedURLs", {"urls": ["*/api/*"]})
    page.add(shots[2])
    page.until_says(".advice", "cannot be reached")
    browser.close()
    browser.switch_to.window(first_tab)
    page.open(link)
    page.until(lambda: page.texts("li:first-child .name") == ["=1+1", "<b>x", "<b>x"])


def test_a_full_phone_says_so_and_keeps_the_photo_until_there_is_room(page, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (600, 600, 3), np.uint8)
    Image.fromarray(noise).save(photo := tmp_path / "image.bmp")
    origin = page.browser.current_url.rstrip("/")
    page.browser.execute_cdp_cmd("Storage.overrideQuotaForOrigin", {"origin": origin, "quotaSize": 500_000})
    page.add(photo, through="#camera")
    page.until_says(".notice", "1 photo is not saved. The phone's storage is full.")
    assert not page.all("article")
    page.browser.execute_cdp_cmd("Storage.overrideQuotaForOrigin", {"origin": origin})
    page.tap(".notice button", "Try again")
    page.until_settled(1)
    assert not page.all(".notice")


def test_time_comes_from_the_photo_and_place_only_when_asked_for(page, shots):
    tags = Image.Exif()
    tags.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2024:05:06 07:08:09"
    draw(5).save(shots[2], exif=tags)
    page.browser.execute_cdp_cmd("Browser.grantPermissions", {"permissions": ["geolocation"]})
    here = {"latitude": -33.5, "longitude": 151.25, "accuracy": 4}
    page.browser.execute_cdp_cmd("Emulation.setGeolocationOverride", here)
    page.add(shots[0], through="#camera")
    page.until_settled(1)
    page.tap("#open-menu")
    page.browser.execute_script('Object.defineProperty(navigator, "userAgent", {value: "Android"})')
    page.tap("#place")
    assert not page.all("#files")[0].get_property("accept")
    page.tap("#menu form button")
    page.add(shots[1], through="#camera")
    page.add(shots[2])
    page.until_settled(3)
    page.until_says(".plot", "Place recorded")
    rows = table(page.export("csv"))
    assert rows["latitude"].tolist() == ["", "-33.5", ""]
    assert rows["taken_at"][2] == "2024-05-06 07:08:09"
    assert abs(pd.Timestamp(rows["taken_at"][0]) - pd.Timestamp.now()) < pd.Timedelta(minutes=5)


def test_a_long_notebook_draws_its_newest_and_suits_a_thumb(page):
    stored(page, *[{"says": "Long" * 30}] * 500)
    assert [text.split()[1] for text in page.texts(".number")] == [str(number) for number in range(500, 480, -1)]
    sizes = "return [...document.querySelectorAll('button, label')].map((one) => one.offsetHeight).filter(Boolean)"
    assert min(page.browser.execute_script(sizes)) >= 48
    assert page.browser.execute_script("return document.documentElement.scrollWidth") <= WIDTH
    assert 0.8 * HEIGHT < page.all("#take")[0].rect["y"] < HEIGHT - 48
    page.tap("#older")
    page.until_settled(120)
    assert page.browser.execute_script("return scrollY > 1000 && plot.getBoundingClientRect().top") in range(1, 20)
    assert len(zipfile.ZipFile(page.export("zip")).namelist()) == 501


def test_a_zip_past_four_gigabytes_opens(page, tmp_path):
    size, ending = page.call(
        "zip.js",
        """const filler = new Blob(Array(64).fill(new Blob([new Uint8Array(2 ** 20)]))), time = "2025-01-01 10:00:00";
        const files = Array.from({length: 65}, (_, number) => ({name: `${number}`, blob: filler, crc: 0, time}));
        const last = new TextEncoder().encode("the last file");
        const archive = module.zip([...files, {name: "é", blob: new Blob([last]), crc: module.crc32(last), time}]);
        const ending = new Uint8Array(await archive.slice(-9000).arrayBuffer());
        return [archive.size, btoa(String.fromCharCode(...ending))];""",
    )

    class OnlyTheEnding(io.BytesIO):
        start = size - 9000

        def seek(self, offset, whence=os.SEEK_SET):
            return super().seek(offset - self.start * (whence == os.SEEK_SET), whence) + self.start

        def tell(self):
            return super().tell() + self.start

    assert size > 2**32 and zipfile.ZipFile(OnlyTheEnding(base64.b64decode(ending))).read("é") == b"the last file"

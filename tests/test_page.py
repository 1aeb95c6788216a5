"""The web page, in headless Chromium."""

import os
import shutil

import pandas as pd
import pytest
from conftest import TINY, draw, draw_folders, lacking
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait
from serving import served

import longleaf


@pytest.fixture
def browser(tmp_path):
    binary, driver = shutil.which("chromium") or shutil.which("google-chrome"), shutil.which("chromedriver")
    if not (binary and driver):
        lacking("needs Chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    for flag in (
        "headless",
        "disable-gpu",
        "disable-background-networking",
        "disable-component-update",
        "no-proxy-server",
    ):
        options.add_argument(f"--{flag}")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.add_experimental_option("prefs", {"download.default_directory": str(tmp_path)})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        chrome.execute_cdp_cmd(
            "Emulation.setDeviceMetricsOverride", {"width": 360, "height": 2400, "deviceScaleFactor": 1, "mobile": True}
        )
        yield chrome


def test_from_upload_to_answer_and_csv(browser, tmp_path):
    photos = draw_folders(tmp_path / "photos", {"<b>x": 20, "=1+1": 20})
    run = longleaf.train(photos, tmp_path / "run", recipe="fast", **TINY)
    files = [tmp_path / name for name in ("<i>one.jpg", "two.jpg", "other.jpg", "broken.jpg")]
    for file, (seed, colour) in zip(files, [(1, 0), (2, 0), (1, 1)], strict=False):
        draw(seed, colour).save(file, quality=95)
    files[3].write_text("no photo")

    def found(selector):
        return browser.find_elements("css selector", selector)

    def wait_for_cards(count):
        WebDriverWait(browser, 60).until(
            lambda _: len(found("article:not(.waiting)")) == len(found("article")) == count
        )

    with served(run.folder) as (link, _):
        browser.get(link)
        found("#files")[0].send_keys("\n".join(map(str, files)))
        wait_for_cards(4)
        assert [name.text for name in found("li:first-child .name")] == ["=1+1", "<b>x", "<b>x"]
        assert "not a photo" in found(".failed")[0].text
        assert not found("b, i")
        assert [image.get_property("naturalWidth") for image in found("img")] == [320] * 6
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 360

        for box in found(".mark input")[2:]:
            box.click()
        found("#join")[0].click()
        wait_for_cards(3)
        assert len(found("article:first-child figure")) == 2

        found("#download")[0].click()
        WebDriverWait(browser, 30).until(lambda _: (tmp_path / "answers.csv").exists())
    answers = pd.read_csv(tmp_path / "answers.csv", keep_default_na=False)
    assert answers[["path", "label", "observation"]].to_numpy().tolist() == [
        ["other.jpg", "'=1+1", ""],
        ["<i>one.jpg", "<b>x", "plant-1"],
        ["two.jpg", "<b>x", "plant-1"],
    ]

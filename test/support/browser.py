"""Real Chromium, for the tests and benchmarks of pages."""

import base64
import os
import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait
from waiting import PATIENCE

QUIET = ("gpu", "quic", "background-networking", "component-update", "sync", "smooth-scrolling")
PHONE = {"width": 375, "height": 740, "deviceScaleFactor": 2, "mobile": True}


@contextmanager
def chromium():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("Chromium and its driver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = ["--headless", "--no-first-run", "--window-size=1300,1000"]
    for flag in flags + [f"--disable-{n}" for n in QUIET] + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@contextmanager
def phone(browser):
    """Load the page inside this block, as a phone would."""
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", PHONE)
    browser.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": True})
    try:
        yield
    finally:
        browser.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": False})
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def until(browser, condition):
    return WebDriverWait(browser, PATIENCE, poll_frequency=0.03).until(lambda _: condition())


def settled(browser):
    """Wait until a page has drawn what its address asks for."""
    drawn = "return document.body?.dataset.shown === location.hash"
    until(browser, lambda: browser.execute_script(drawn))
    return browser


def plotted(browser, selector):
    """Return a chart's traces and layout."""
    script = "const {data, layout} = document.querySelector(arguments[0]); return [data, layout]"
    return browser.execute_script(script, selector)


def rows(browser, selector):
    """Return the text of a table's cells."""
    script = """return [...document.querySelectorAll(arguments[0] + " tbody tr")]
        .map((row) => [...row.cells].map((cell) => cell.textContent))"""
    return browser.execute_script(script, selector)


def fits_the_window(browser):
    script = "const page = document.documentElement; return page.scrollWidth <= page.clientWidth"
    return browser.execute_script(script)


def errors(browser):
    return [entry["message"] for entry in browser.get_log("browser") if entry["level"] == "SEVERE"]


def screenshot(browser, path):
    """Save the whole page, and not only what fits in the window."""
    size = browser.execute_cdp_cmd("Page.getLayoutMetrics", {})["cssContentSize"]
    request = {"captureBeyondViewport": True, "clip": size | {"scale": 1}}
    image = browser.execute_cdp_cmd("Page.captureScreenshot", request)["data"]
    path.write_bytes(base64.b64decode(image))

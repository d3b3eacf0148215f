"""The health page, in a real browser."""

import math
from dataclasses import replace

import pytest
from browser import chromium, errors, fits_the_window, phone, plotted, rows, settled
from made_up_health import JOINTS, STILL, SUBJECTS, WEARING, made_up_health
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from surprise_monitor.analysis.health.history import Source
from surprise_monitor.pages.health.page import write_health_page


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


@pytest.fixture
def show(browser, tmp_path):
    def show(health, address=""):
        write_health_page(tmp_path / "health.html", health, "robot.npz")
        browser.get("about:blank")
        browser.get((tmp_path / "health.html").as_uri() + address)
        return settled(browser).find_element("id", "answer")

    yield show
    assert not errors(browser)


def text(browser, name):
    return browser.find_element("id", name).text


def test_a_wearing_joint_comes_first_and_is_plotted_in_time_order(browser, show):
    health = made_up_health(30, robots=2)
    answer = show(health)
    assert answer.text.startswith(f"Getting worse: {WEARING} strength")
    assert "robot 1" in answer.text and "bad" in answer.get_attribute("class")
    assert "robot.npz" in text(browser, "origin")
    own = [m for m in health.measurements if (m.env, m.part, m.unit) == (1, WEARING, "%")]
    history = plotted(browser, "#history")[0][1]
    assert history["y"] == pytest.approx([m.value for m in own], rel=1e-4)
    assert history["error_y"]["array"] == pytest.approx([1.5] * 30, abs=0.01)
    ranked = rows(browser, "#readings")
    assert [row[:2] for row in ranked[:2]] == [[WEARING, "strength"], ["robot", "delay"]]
    assert ranked[1][6] == "15 of 30"

    browser.find_element("css selector", "#readings tr:nth-child(2) a").send_keys(Keys.ENTER)
    assert text(settled(browser), "history-title") == "robot: delay"
    browser.back()
    assert text(settled(browser), "history-title") == f"{WEARING}: strength"


def test_two_recordings_compare_on_a_phone(browser, show):
    with phone(browser):
        show(made_up_health(4, loss=0), "#recording=3")
        Select(browser.find_element("id", "against")).select_by_value("2")
        changes = rows(settled(browser), "#changes")
        assert changes[0][:2] == ["robot", "delay"] and 4.4 <= float(changes[0][4][:-2]) <= 7.6
        assert f"in 1 of {len(SUBJECTS) - len(STILL)} readings" in text(
            browser, "recording-verdict"
        )
        assert fits_the_window(browser)


def test_one_recording_shows_every_reading_and_says_what_it_cannot_tell(browser, show):
    answer = show(made_up_health(1, loss=0, delay=0))
    assert "good" in answer.get_attribute("class") and "no trend can be judged" in answer.text
    dots = browser.find_elements("css selector", "#panels .point")
    bars = browser.find_elements("css selector", "#panels .xerror")
    assert len(dots) == len(bars) == len(SUBJECTS) - len(STILL)
    assert text(browser, "untold") == f"Friction: the joint hardly moves. {', '.join(STILL)}"
    assert text(browser, "panels").count("cannot tell") == len(STILL)


@pytest.mark.parametrize("told", [0, 5])
def test_it_is_not_green_when_little_could_be_read(show, told):
    health = made_up_health(1, loss=0, delay=0)
    blank = {"value": math.nan, "low": -math.inf, "high": math.inf, "stands_out": 0.0}
    readings = [m if n < told else replace(m, **blank) for n, m in enumerate(health.measurements)]
    answer = show(replace(health, measurements=readings))
    assert "warn" in answer.get_attribute("class") and "could be read" in answer.text


def test_a_recording_without_readings_is_no_all_clear(browser, show):
    health = made_up_health(3, loss=0, delay=0)
    answer = show(replace(health, sources=[*health.sources, Source("short", None, 0.1)]))
    assert answer.text.startswith("Nothing could be read in the latest recording")
    assert plotted(browser, "#history")[0][2]["x"] == [3]


def test_names_from_the_data_stay_text(browser, show):
    name, health = "</script><a href=x><img src=x>", made_up_health(3)
    readings = [
        replace(m, source=name + m.source, part=name + m.part, unit=name, words=name)
        for m in health.measurements
        if m.part in JOINTS[:2]
    ]
    sources = [replace(source, name=name + source.name, start=None) for source in health.sources]
    show(replace(health, measurements=readings, sources=sources, trends=[], notes=[name]))
    assert all(name in text(browser, part) for part in ("answer", "readings", "history"))
    assert not browser.find_elements("css selector", "img, svg a")

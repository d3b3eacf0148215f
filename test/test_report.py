"""The report, in a real browser."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from messages import column
from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.support.wait import WebDriverWait

from surprise_monitor.analysis.report.heat import HeatMap
from surprise_monitor.detector.channels import Channels
from surprise_monitor.training.dataset import Run, remembered

QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")


@pytest.fixture(scope="module")
def browser():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("Chromium and its driver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = [
        "--headless",
        "--no-first-run",
        "--window-size=1400,1900",
        *(f"--disable-{n}" for n in QUIET),
    ]
    for flag in flags + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def page(browser, cli, tmp_path):
    def show(model, *data):
        cli("report", model, *data, "-o", tmp_path / "report.html")
        browser.get((tmp_path / "report.html").as_uri())
        WebDriverWait(browser, 20).until(
            lambda _: browser.find_elements("css selector", "[data-ready]")
        )
        charts = (browser.find_element("id", name) for name in ("surprise", "score", "heat"))
        assert len({chart.get_attribute("width") for chart in charts}) == 1
        return browser

    yield show
    assert not [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"]


def view(browser):
    return [
        float(edge)
        for edge in browser.find_element("id", "timeline").get_attribute("data-view").split(",")
    ]


def test_the_report_says_when_and_where_and_zooms(page, score, go2, limp, saved, tmp_path):
    kept = np.r_[0:50, 80:400]
    data = saved({key: limp[key][kept] for key in ("obs", "actions", "times")})
    first = next(row for row in score(data) if row["env"] == "0" and row["status"] == "anomaly")
    browser = page(go2.monitor, data)
    answer = browser.find_element("id", "answer").text
    assert f"rang at {float(first['time']):.2f} s, in " in answer and "RL_calf_joint" in answer
    assert "92.0% of the 8.0 s was scored" in answer
    assert len(browser.find_elements("css selector", "#detail canvas")) == 6
    browser.save_screenshot(str(tmp_path / "report.png"))
    shade = """const chart = byId("score"), x = LEFT + (chart.width - LEFT) * arguments[0] / 8;
        return [...chart.getContext("2d").getImageData(x, 6, 1, 1).data]"""
    assert [browser.execute_script(shade, time)[:3] for time in (0.5, 1.3, 6)] == [
        [0, 0, 0],
        [201, 205, 211],
        [243, 182, 182],
    ]

    chart = browser.find_element("id", "score")
    ActionChains(browser).move_to_element(chart).click_and_hold().move_by_offset(
        200, 0
    ).release().perform()
    assert 1 < np.diff(view(browser))[0] < 2
    browser.find_element("id", "whole").click()
    assert view(browser) == pytest.approx([0, 8])
    browser.find_elements("tag name", "option")[2].click()
    WebDriverWait(browser, 20).until(
        lambda _: browser.find_elements("css selector", "[data-ready='2']")
    )


def test_one_step_in_an_hour_keeps_its_peak(page, score, go2, walk, saved):
    arrays = {
        key: np.concatenate([walk[key][:1000, 0]] * 180) for key in ("obs", "actions", "dones")
    }
    arrays["obs"][123_457, 0] += 3
    data = saved(arrays)
    peak = max(float(value) for value in column(score(data), "surprise") if value)
    browser = page(go2.monitor, data)
    assert float(
        browser.find_element("id", "surprise").get_attribute("data-peak")
    ) == pytest.approx(peak, rel=1e-3)
    browser.find_element("css selector", "tbody tr").click()
    assert view(browser)[0] < 123_457 * 0.02 < view(browser)[1] < view(browser)[0] + 15


def test_names_from_the_data_stay_text(page, model, limp, saved, tmp_path):
    names = [f"</script><img src=x onerror=alert({n})><!--/*DATA*/" for n in range(48)]
    replace(model, obs=Channels.of("obs", 48, names)).save(tmp_path / "model.npz")
    browser = page(tmp_path / "model.npz", saved(limp, "<b>.npz", obs_names=names))
    assert "</script><img" in browser.find_element("id", "incidents").text
    assert not browser.find_elements("css selector", "img, b")


@pytest.mark.parametrize("name", ["model", "paper_model"])
def test_the_band_holds_about_95_percent_of_nominal_steps(request, walk, name):
    model = request.getfixturevalue(name)
    method, run = (
        model.detector.method,
        Run(walk["obs"][:900, 0], walk["actions"][:900, 0], np.ones(900)),
    )
    obs, memory = next(remembered(run, model.arrays, method.memory_decay))
    centre, spread = method.expected(method.forecast(memory), model.scored)
    assert 0.92 < np.mean(np.abs(obs[:, model.scored] - centre) < 2 * spread) < 0.995


@given(st.lists(st.integers(1, 40), min_size=1, max_size=8), st.integers(6, 200))
def test_each_bin_of_the_heat_map_is_the_peak_of_its_steps(pieces, cells):
    levels, heat = np.random.default_rng(0).integers(255, size=(sum(pieces), 1, 3)), HeatMap(cells)
    for piece in np.split(levels, np.cumsum(pieces)[:-1]):
        heat.add(2 ** (piece / 60 + 1e-4) - 1)
    expected = [
        levels[start : start + heat.width].max(axis=0)
        for start in range(0, len(levels), heat.width)
    ]
    np.testing.assert_array_equal(heat.whole(), expected)
    assert heat.whole().size <= cells + 3

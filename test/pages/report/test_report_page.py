"""The report, in a real browser."""

import base64
import re
import subprocess
from dataclasses import replace
from shutil import which
from urllib.parse import parse_qsl

import numpy as np
import pytest
from browser import chromium, errors, fits_the_window, phone, plotted, rows, settled, until
from messages import column
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from test_report import jolted, one_robot

from surprise_monitor.cli.main import main
from surprise_monitor.detector.channels import Channels

KNEE, HIP = "joint_pos.RL_calf_joint", "joint_pos.FR_hip_joint"
# An incident every 10 s from 4 s on. The eighth is the worst.
JOLTS = [(200 + 500 * n, (KNEE, HIP)[n % 2], 1.0 if n == 7 else 0.3) for n in range(24)]
GAP = (238.0, 258.0)


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


@pytest.fixture(scope="module")
def busy(go2, model, walk, tmp_path_factory):
    """A report of a recording with many incidents and a gap, and of a healthy one."""
    folder, times = tmp_path_factory.mktemp("busy"), 0.02 * np.arange(12_000)
    times[times >= GAP[0]] += GAP[1] - GAP[0]
    np.savez(folder / "busy.npz", **jolted(walk, model, JOLTS, 12), times=1.8e9 + times)
    np.savez(folder / "calm.npz", **one_robot(walk))
    assert main(["report", str(go2.monitor), str(folder), "-o", str(folder / "report.html")]) == 0
    return folder / "report.html"


class Reader:
    def __init__(self, browser):
        self.browser = browser

    def open(self, path, address=""):
        self.browser.get("about:blank")
        self.browser.get(path.as_uri() + address)
        settled(self.browser)

    def find(self, selector):
        element = self.browser.find_element("css selector", selector)
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        return element

    def text(self, selector):
        return self.browser.find_element("css selector", selector).text

    def click(self, selector):
        self.find(selector).click()
        settled(self.browser)

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()
        settled(self.browser)

    def view(self, chart="#score"):
        return plotted(self.browser, chart)[1]["xaxis"]["range"]

    def place(self, chart, time):
        """Return the point in the window where a chart shows a time."""
        script = "return arguments[0].getBoundingClientRect().toJSON()"
        box = self.browser.execute_script(script, self.find(f"{chart} .nsewdrag"))
        share = np.interp(time, self.view(chart), [0, 1])
        return {"x": box["x"] + share * box["width"], "y": box["y"] + box["height"] / 2}

    def mouse(self, chart, *times):
        """Press at the first time, and let go at the last."""
        points, actions = [self.place(chart, time) for time in times], ActionChains(self.browser)
        pointer = actions.w3c_actions.pointer_action
        pointer.move_to_location(**points[0]).pointer_down()
        pointer.move_to_location(**points[-1]).pointer_up()
        actions.perform()
        settled(self.browser)

    @property
    def address(self):
        return dict(parse_qsl(self.browser.current_url.partition("#")[2]))

    @property
    def chosen(self):
        return int(self.text("#incident-title").split(":")[0].removeprefix("Incident "))

    @property
    def listed(self):
        return [int(row[0].split()[-1]) for row in rows(self.browser, "#incidents")]

    @property
    def scrolled(self):
        return self.browser.execute_script("return scrollY")


@pytest.fixture
def reader(browser):
    yield Reader(browser)
    assert not errors(browser)


def test_it_opens_on_the_worst_incident_and_names_its_model_and_dates(reader, busy):
    reader.open(busy)
    assert reader.chosen == 8 and "24 incidents" in reader.text("#overall")
    assert "monitor.npz on 20" in reader.text("#origin")
    assert "2027-01-15 08:01:14 UTC" in reader.text("#incident-facts")
    assert re.match(r"First past the alarm level, at 74.00 s: \w+.FR_hip", reader.text("#order"))
    for wrong in ("#run=9&incident=x&time=5_1&detail=_&sort=-&least=y", "#run=-1&incident=99"):
        reader.open(busy, wrong)
        assert reader.chosen == 8 and reader.view() == pytest.approx([0, 260])
    reader.open(busy, "#at=23.5")
    assert reader.chosen == 3


def test_incidents_sort_and_filter(reader, busy):
    reader.open(busy)
    reader.click("#incidents [data-sort=peak]")
    peaks = [float(row[4]) for row in rows(reader.browser, "#incidents")]
    assert reader.listed[0] == 8 and peaks == sorted(peaks, reverse=True)
    second = reader.listed[1]
    reader.click("#next")
    assert reader.chosen == second

    reader.click("#incidents [data-sort=number]")
    reader.find("#find").send_keys("POS.rl_calf")
    settled(reader.browser)
    assert set(range(1, 10, 2)) <= set(reader.listed) and "of 24" in reader.text("#listed")
    reader.open(busy, f"#least={(peaks[0] + peaks[1]) / 2}")
    assert reader.listed == [8]
    reader.open(busy, "#time=20_50&within=1")
    assert reader.listed == [3, 4, 5]


def test_the_mouse_chooses_zooms_and_reads_and_the_address_keeps_it(reader, busy):
    reader.open(busy)
    reader.mouse("#score", 184.2)
    assert reader.chosen == 19 and "19" in reader.text("#incidents [aria-current=true] a")
    reader.mouse("#heat", 100, 200)
    reader.mouse("#suspects .chart", 183.5, 184.5)
    assert reader.chosen == 19
    for _ in range(2):
        assert reader.view() == reader.view("#heat") == pytest.approx([100, 200], abs=0.5)
        assert reader.view("#incident-heat") == pytest.approx([183.5, 184.5], abs=0.02)
        reader.open(busy, "#" + reader.browser.current_url.partition("#")[2])
    assert reader.chosen == 19

    point = reader.place("#suspects .chart", 184)
    reader.browser.execute_cdp_cmd("Input.dispatchMouseEvent", point | {"type": "mouseMoved"})
    until(reader.browser, lambda: "expected" in reader.text("#suspects .hoverlayer"))


def test_back_shows_each_recording_under_its_own_name(reader, busy):
    reader.open(busy)
    reader.click("#runs tbody tr:nth-child(2) td:nth-child(3)")
    assert reader.text("#run-name").endswith("calm.npz") and reader.view() == pytest.approx([0, 20])
    assert "No incident" in reader.text("#answer") and not reader.text("#incident")
    reader.browser.back()
    settled(reader.browser)
    assert reader.text("#run-name").endswith("busy.npz") and reader.view()[1] == pytest.approx(260)
    assert reader.chosen == 8


def test_the_keyboard_reaches_everything_and_no_key_or_wheel_is_taken(reader, busy):
    reader.open(busy)
    reader.find("#incidents [data-sort=time]").send_keys(Keys.TAB)
    reader.press(Keys.TAB, Keys.ENTER)
    assert reader.chosen == 2
    reader.press(Keys.TAB, Keys.ENTER)
    assert reader.chosen == 3
    shortcut = """return document.activeElement.dispatchEvent(
        new KeyboardEvent("keydown", {key: "p", ctrlKey: true, bubbles: true, cancelable: true}))"""
    assert reader.browser.execute_script(shortcut)

    reader.find("#timeline-zoom button").send_keys(Keys.ENTER)
    reader.press(Keys.SPACE)
    assert reader.view() == pytest.approx([24 - 260 / 18, 24 + 260 / 18], abs=0.01)
    for chart in ("#score", "#heat", "#incident-score"):
        origin, before = ScrollOrigin.from_element(reader.find(chart)), reader.scrolled
        view = reader.view(chart)
        ActionChains(reader.browser).scroll_from_origin(origin, 0, 100).perform()
        until(reader.browser, lambda before=before: reader.scrolled > before)
        assert reader.view(chart) == view


def test_unchecked_time_is_grey_in_every_chart(reader, busy):
    reader.open(busy, "#time=230_260&surprise=1&channels=1")
    for chart in ("#score", "#surprise", "#heat"):
        shapes = plotted(reader.browser, chart)[1]["shapes"]
        (path,) = (shape["path"] for shape in shapes if shape.get("fillcolor") == "#c9cdd3")
        start, end = path.split("M")[-1].split(",")[0], path.split("H")[-1].split("V")[0]
        assert float(start) == pytest.approx(GAP[0]) and GAP[1] <= float(end) < GAP[1] + 1
    heat = plotted(reader.browser, "#heat")[0][0]
    cell = np.searchsorted(heat["x"], 250) - 1
    assert len(heat["z"]) == 33 and {row[cell] for row in heat["z"]} == {None}
    assert heat["text"][0][0].endswith("FR_hip_joint") and "not checked" in reader.text("#heat-key")


def test_a_print_has_every_incident(reader, busy):
    if not which("pdftotext"):
        pytest.skip("pdftotext is not installed")
    reader.open(busy)
    pdf = base64.b64decode(reader.browser.print_page())
    text = subprocess.run(["pdftotext", "-", "-"], input=pdf, capture_output=True).stdout.decode()
    assert all(f"No. {n} " in " ".join(text.split()) for n in range(1, 25))
    assert "08:03:54" in text and "Zoom in" not in text
    assert len(reader.listed) == 10


def test_on_a_phone_plots_are_wide_a_swipe_scrolls_and_a_tap_chooses(reader, busy):
    with phone(browser := reader.browser):
        reader.open(busy)
        assert fits_the_window(browser)
        widths = [plot.rect["width"] for plot in browser.find_elements("css selector", ".nsewdrag")]
        assert len(widths) >= 7 and min(widths) > 290

        def touch(*points):
            for kind, touches in zip(
                ["Start", *["Move"] * (len(points) - 1), "End"],
                [*([point] for point in points), []],
                strict=True,
            ):
                event = {"type": f"touch{kind}", "touchPoints": touches}
                browser.execute_cdp_cmd("Input.dispatchTouchEvent", event)

        touch(reader.place("#score", 184))
        until(browser, lambda: reader.chosen == 19)
        point, before = reader.place("#heat", 100), reader.scrolled
        touch(*(point | {"y": point["y"] - 30 * n} for n in range(5)))
        until(browser, lambda: reader.scrolled > before)
        assert "time" not in reader.address


def test_one_step_in_an_hour_keeps_its_peak(reader, cli, score, go2, model, walk, saved, tmp_path):
    data = saved(jolted(walk, model, [(123_457, "base_lin_vel.x", 3)], 180))
    scores, surprises = (
        [float(value) for value in column(found, name) if value]
        for found in [score(data)]
        for name in ("score", "surprise")
    )
    cli("report", go2.monitor, data, "-o", tmp_path / "report.html")
    reader.open(tmp_path / "report.html", "#surprise=1")
    for chart, key, values in (("#score", "customdata", scores), ("#surprise", "y", surprises)):
        drawn = plotted(reader.browser, chart)[0][0][key]
        assert max(filter(None, drawn)) == pytest.approx(max(values), rel=1e-3)
        assert len(drawn) < 3000
    reader.click("#locate")
    assert reader.view()[0] < 123_457 * 0.02 < reader.view()[1] < reader.view()[0] + 15


def test_a_capture_shows_the_live_alarm_that_it_cannot_repeat(
    reader, cli, go2, walk, saved, tmp_path
):
    live = np.linspace(0.5, 1.5, 1000)
    status = np.where(live >= 1, "anomaly", "ok").astype("S")
    data = saved(one_robot(walk), live_score=live, live_status=status)
    cli("report", go2.monitor, data, "--start", 4, "-o", tmp_path / "report.html")
    reader.open(tmp_path / "report.html")
    answer = reader.text("#answer.bad")
    assert "rang from 10.00 s to 20.00 s. Scored alone, the capture does not ring" in answer
    drawn = plotted(reader.browser, "#score")[0][1]
    assert drawn["customdata"] == pytest.approx(0.5 + np.array(drawn["x"]) / 19.98, abs=2e-3)


def test_names_from_the_data_stay_text(reader, cli, model, limp, saved, tmp_path):
    names = [f"<a href=x>{n}</a></script><img src=x onerror=alert(1)><!--" for n in range(48)]
    replace(model, obs=Channels.of("obs", 48, names)).save(tmp_path / "<u>.npz")
    data = saved(limp, "<b>.npz", obs_names=names)
    cli("report", tmp_path / "<u>.npz", data, "-o", tmp_path / "report.html")
    reader.open(tmp_path / "report.html")
    assert "</script><img" in reader.text("#incidents") and "<a href=x>" in reader.text("#heat")
    assert "<b>.npz" in reader.browser.title and "<u>.npz" in reader.text("#origin")
    assert not reader.browser.find_elements("css selector", "img, b, u, svg a")

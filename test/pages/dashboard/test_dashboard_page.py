"""The dashboard in a real browser, against real nodes."""

import functools
import http.server
import ipaddress
import signal
import threading
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from browser import chromium, errors, fits_the_window, phone, settled, until
from dashboards import links_of, request, serving, values
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from selenium.webdriver import ActionChains, Keys
from std_srvs.srv import Trigger

from surprise_monitor.nodes.shared.statuses import status_message
from surprise_monitor.pages.dashboard.board import Board

MARKUP = '<img src=x onerror="window.ran=1"></script><b>'
LOUDEST = """
window.ear ??= sound.output.connect(new AnalyserNode(sound.context));
const samples = new Float32Array(2048);
ear.getFloatTimeDomainData(samples);
return Math.max(...samples);
"""


@pytest.fixture(scope="module")
def shared_browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def browser(shared_browser):
    yield shared_browser
    shared_browser.get("about:blank")
    assert not [error for error in errors(shared_browser) if "Uncaught" in error]


def text(browser, selector):
    find = "return [...document.querySelectorAll(arguments[0])].map(e => e.innerText).join('\\n')"
    return browser.execute_script(find, selector)


def keys(browser, *pressed):
    ActionChains(browser).send_keys(*pressed).perform()


def tab_to(browser, words):
    for _ in range(30):
        if words in browser.switch_to.active_element.accessible_name:
            return
        keys(browser, Keys.TAB)
    pytest.fail(f"Tab never reaches {words!r}")


def eventually(probe, condition):
    """Asking a browser is slow, so the probe catches up with its messages in between."""
    probe.until(lambda: probe.wait(0.1) or condition())


def open_dashboard(probe, browser, **parameters):
    dashboard = probe.start("dashboard_node", port=0, **parameters)
    eventually(probe, lambda: links_of(dashboard))
    browser.get(links_of(dashboard)[-1])

    def sees(selector, words):
        eventually(probe, lambda: words in text(browser, selector))

    return dashboard, sees


@contextmanager
def held_up(child):
    child.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        child.process.send_signal(signal.SIGCONT)


@contextmanager
def network(browser, offline=False, latency=0):
    emulate = functools.partial(browser.execute_cdp_cmd, "Network.emulateNetworkConditions")
    usual = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1}
    browser.execute_cdp_cmd("Network.enable", {})
    emulate(usual | {"offline": offline, "latency": latency})
    try:
        yield
    finally:
        emulate(usual)


def publish_statuses(probe, said):
    """Publish each robot's (message, incident) in `said`, for as long as it is there."""
    publishers = {
        name: probe.node.create_publisher(DiagnosticStatus, f"{name}/surprise_status", 10)
        for name in said
    }

    def beat():
        for name, (message, incident) in said.copy().items():
            status = values(message.partition(":")[0], incident)
            publishers[name].publish(status_message("", "monitor", 0, message, status))

    probe.keep_publishing(0.1, beat)


def test_a_push_is_seen_heard_opened_and_reset_with_the_keyboard(probe, browser, go2, tmp_path):
    dashboard, sees = open_dashboard(probe, browser)
    assert links_of(dashboard)[0].startswith("http://127.0.0.1:")
    sees("#status", "No monitor has been heard yet")
    options = {"latch": True, "black_box_dir": str(tmp_path), "stale_seconds": 5.0}
    monitor = probe.start("monitor_node", model=str(go2.monitor), **options)
    sim = probe.start_robot()
    probe.start("push_node", timing="manual", size=1.0)  # it rings even just after a new command
    sees("#headline", "OK")
    sees("#health tbody th", "FR_calf_joint")
    sees("#health tbody td", " %")
    with phone(browser):
        eventually(probe, lambda: browser.execute_script("return byId('health').clientWidth") < 375)
        assert browser.execute_script("return byId('health').scrollWidth") < 375
    eventually(
        probe, lambda: browser.execute_script("return byId('score').data?.[0].y.length > 20")
    )
    tab_to(browser, "Sound is off")
    keys(browser, Keys.SPACE)
    sees("#sound", "Sound is on")
    eventually(probe, lambda: browser.execute_script("return sound.playing") == "ok")
    assert browser.execute_script(LOUDEST) == 0

    eventually(probe, lambda: probe.call("push/now", Trigger).success)
    sees("#headline", "Alarm")
    eventually(probe, lambda: probe.status == f"anomaly: {text(browser, '#cause')}")
    eventually(probe, lambda: browser.execute_script(LOUDEST) > 0.1)
    assert browser.title.startswith("Alarm")

    tab_to(browser, "Save a snapshot")
    keys(browser, Keys.ENTER)
    sees("#answer", ".npz")
    eventually(probe, Path(text(browser, "#answer").partition("Snapshot: ")[2]).exists)

    tab_to(browser, "Reset the alarm")
    for way_out in (Keys.ENTER, Keys.ESCAPE):  # the focus starts on Cancel
        keys(browser, Keys.ENTER)
        assert "may move at once" in browser.find_element("id", "confirm").text
        keys(browser, way_out)
        assert not browser.find_element("id", "confirm").is_displayed()
    eventually(probe, lambda: max(probe.values("surprise_score")[-50:]) < 0.8)
    assert "Snapshot" in text(browser, "#answer") and probe.values("alarm")[-1]
    keys(browser, Keys.ENTER, Keys.TAB, Keys.ENTER)
    sees("#answer", "latch released")
    sees("#headline", "OK")
    sees("#note", "Last incident")

    with held_up(monitor):
        sees("#headline", "Not monitoring")
        assert not browser.find_element("id", "reset").is_enabled()
        assert text(browser, "#health") == ""
    sim.stop()
    sees("#cause", "no messages on observation")
    assert text(browser, "#headline") == "Not monitoring"

    live = browser.current_window_handle
    saved = request(links_of(dashboard)[0], link_path(browser, "Save"))
    assert saved.headers["Content-Disposition"].startswith('attachment; filename="incident-')
    tab_to(browser, "Open")
    keys(browser, Keys.ENTER)
    until(browser, lambda: len(browser.window_handles) == 2)
    browser.switch_to.window(next(tab for tab in browser.window_handles if tab != live))
    try:
        until(browser, lambda: "/report?" in browser.current_url)
        assert text(settled(browser), "tr[aria-current=true]")
        assert browser.execute_script("return origin") == "null"  # so it cannot press buttons
    finally:
        browser.close()
        browser.switch_to.window(live)


def link_path(browser, words):
    return "/" + browser.find_element("link text", words).get_dom_attribute("href")


def test_it_is_never_green_when_the_node_or_the_link_is_quiet_or_late(probe, browser):
    publish_statuses(probe, {"dog": ("ok", "")})
    dashboard, sees = open_dashboard(probe, browser)
    for trouble in (held_up(dashboard), network(browser, offline=True)):
        sees("#headline", "OK")
        with trouble:
            sees("#cause", "No answer from the dashboard's node")
            assert text(browser, "#headline") == "Not monitoring"
    sees("#headline", "OK")
    with network(browser, latency=2000):
        sees("#headline", "Not monitoring")
        browser.execute_script("window.last = link.overview")
        late = "return link.overview !== last && link.overview.robots[0].state === 'ok'"
        eventually(probe, lambda: browser.execute_script(late))
        assert text(browser, "#headline") == "Not monitoring"
    sees("#headline", "OK")
    dashboard.process.kill()
    sees("#headline", "Not monitoring")


def test_a_fleet_fits_a_phone_and_names_stay_text(probe, browser):
    said = {"cat": ("ok", ""), "dog": (f"anomaly: {MARKUP}", 1), "eel_" * 20 + "e": ("ok", "")}
    publish_statuses(probe, said)
    dog = f"{probe.node.get_namespace()}/dog"
    health = {f"{MARKUP} strength": "70 <i> (65 to 75)", "stands_out": f"{MARKUP} strength"}
    health |= {"__proto__ friction": "unknown", "robot delay": "2 ms (1 to 3)"}
    statuses = [
        status_message(dog, "monitor", 0, "", values("ok")),
        status_message(dog, "monitor: health", 1, MARKUP, health),
    ]
    diagnostics = probe.node.create_publisher(DiagnosticArray, "/diagnostics", 1)
    probe.keep_publishing(0.3, lambda: diagnostics.publish(DiagnosticArray(status=statuses)))
    with phone(browser):
        _, sees = open_dashboard(probe, browser)
        sees("#note", "Alarm: 1 · OK: 2")
        assert text(browser, "#cause") == f"{dog}: {MARKUP}"
        sees("#name", "/dog")
        browser.find_element("partial link text", "/cat").click()
        sees("#name", "/cat")
        tab_to(browser, "/dog")
        keys(browser, Keys.ENTER)
        for selector in ("#incident-rows", "#health tbody th", "#health-note"):
            sees(selector, MARKUP)
        assert "70 <i>" in text(browser, "#health .stands-out")
        assert not browser.find_elements("css selector", "img, b")
        assert fits_the_window(browser)
        assert browser.find_element("css selector", "#score .main-svg").size["width"] > 340

        browser.refresh()
        sees("#name", "/dog")
        del said["dog"]
        sees("#note", "Not monitoring: 1 · OK: 2")
        sees("#note", "has not been seen to end")
        browser.find_element("id", "forget").click()
        sees("#note", "OK: 2")
        sees("#headline", "OK")


def test_another_sites_page_can_neither_read_nor_press_nor_frame_it(browser, tmp_path):
    board = Board(clock=lambda: 0.0)
    board.note_status("/a", "ok", values("ok"))
    (tmp_path / "index.html").write_text("<body>another site</body>")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    attempts = """
    const [link, done] = arguments, press = `${link}snapshot?robot=/a`;
    const json = { "Content-Type": "application/json" };
    const frame = Object.assign(document.createElement("iframe"), { src: link });
    Promise.allSettled([
      fetch(`${link}state`).then((answer) => answer.json()),
      fetch(press, { method: "POST", headers: json }),
      fetch(press, { method: "POST", headers: json, mode: "no-cors" }),
      new Promise((loaded) => (document.body.appendChild(frame).onload = () => loaded())),
    ]).then((results) => done(results.slice(0, 2).map((result) => result.status)));
    """
    with (
        serving(board) as (link, calls),
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site,
    ):
        threading.Thread(target=site.serve_forever, daemon=True).start()
        try:
            for host in ("localhost", "127.0.0.1"):
                browser.get(f"http://{host}:{site.server_port}/")
                assert browser.execute_async_script(attempts, link) == ["rejected"] * 2
                browser.switch_to.frame(0)
                assert not browser.find_elements("id", "reset")
                browser.switch_to.default_content()
        finally:
            site.shutdown()
        assert calls == []
        browser.get(link)
        until(browser, lambda: text(browser, "#headline") == "OK")
        browser.find_element("id", "snapshot").click()
        until(browser, lambda: calls == [("/a", "snapshot")])


def has_only_loopback():
    addresses = [one.address for card in psutil.net_if_addrs().values() for one in card]
    return all(ipaddress.ip_address(address).is_loopback for address in addresses if "." in address)


@pytest.mark.skipif(not has_only_loopback(), reason="it would listen on a real network")
def test_another_host_prints_a_link_whose_token_lets_the_page_in(probe, browser):
    publish_statuses(probe, {"dog": ("ok", "")})
    dashboard, sees = open_dashboard(probe, browser, host="0.0.0.0", robots=["dog", "absent"])
    sees("#note", "Not monitoring: 1 · OK: 1")
    sees("#cause", "absent: nothing heard from its monitor yet")
    browser.find_element("partial link text", "/dog").click()
    sees("#name", "/dog")
    browser.find_element("id", "snapshot").click()
    sees("#answer", "nothing serves")
    browser.get(links_of(dashboard)[0].partition("?")[0])
    assert "Open the link that dashboard_node printed" in text(browser, "body")

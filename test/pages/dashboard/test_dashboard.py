"""The dashboard without ROS or a browser: what it believes, and whom it answers."""

import asyncio
import gzip
import json
import math
import pickle
import re
import socket
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from dashboards import JSON, request, serving, values
from hypothesis import given
from hypothesis import strategies as st

from surprise_monitor.errors import InputError
from surprise_monitor.files import read_yaml
from surprise_monitor.pages.dashboard.access import Access, listen
from surprise_monitor.pages.dashboard.board import Board, Diagnostic
from surprise_monitor.pages.dashboard.readings import ShownReading, parse_readings
from surprise_monitor.pages.dashboard.reports import build_report, locate
from surprise_monitor.pages.dashboard.robot import MOST_INCIDENTS, Origin

HEALTH = {"knee strength": "97.2 % (95.1 to 99.3)", "stands_out": ""}


class Scene:
    """A board on a clock of the test's own, with one robot."""

    def __init__(self, expected=()):
        self.now = 100.0
        self.board = Board(expected, lambda: self.now)

    def run(self, seconds, message=None, incident="", score=None):
        for _ in range(round(seconds * 10)):
            self.now += 0.1
            self.board.tick()
            if score is not None:
                self.board.note_score("/a", score)
            if message:
                self.board.note_status("/a", message, values(message.split(":")[0], incident))
        return self

    def diagnostics(self, run="1", problem=""):
        box = {"folder": "/captures", "run": run}
        self.board.note_diagnostics(
            [
                Diagnostic("/a", "a/monitor", 0, "ok", values("ok") | {"model": "/model.npz"}),
                Diagnostic("/a", "a/monitor: black box", 2 * bool(problem), problem or "fine", box),
                Diagnostic("/a", "a/monitor: health", 0, "", HEALTH),
            ]
        )

    @property
    def shown(self):
        robot = self.board.overview()["robots"][0]
        return robot["state"], robot["cause"]

    @property
    def details(self):
        return self.board.details("/a")

    def incident(self, place):
        return self.board.incident("/a", self.details["incidents"][place]["serial"])


def test_readings_keep_their_part_range_and_unit():
    published = {
        "left knee, inner strength": "72 % (70.5 to 73.5)",
        "imu.x bias": "-1e-03 rad/s (-0.002 to +0.001)",
        "grip offset": "0.5  (0.4 to 0.6)",
        "robot delay": "unknown",
        "robot load": "1e999 % (0 to 1)",
        "knee strength": "nan % (nan to nan)",
        "rate": "50",
        "stands_out": "left knee, inner strength,imu.x bias",
    }
    assert parse_readings(published) == [
        ShownReading("left knee, inner", "strength", True, 72, 70.5, 73.5, "%"),
        ShownReading("imu.x", "bias", True, -0.001, -0.002, 0.001, "rad/s"),
        ShownReading("grip", "offset", False, 0.5, 0.4, 0.6, ""),
        ShownReading("robot", "delay", False),
        ShownReading("robot", "load", False),
        ShownReading("knee", "strength", False),
    ]


@given(st.text(min_size=1), st.lists(st.floats(-1e30, 1e30), min_size=3, max_size=3))
def test_any_name_and_numbers_come_back(part, numbers):
    key, text = f"{part} friction", "{} N m ({} to {})".format(*numbers)
    found = parse_readings({key: text, "stands_out": key})
    assert found == [ShownReading(part, "friction", True, *numbers, "N m")]


@pytest.mark.parametrize(
    ("message", "state", "cause"),
    [
        ("ok", "ok", ""),
        ("changed: the load is 20% heavier", "changed", "the load is 20% heavier"),
        ("anomaly: knee: it jumped", "anomaly", "knee: it jumped"),
        ("paused: by request", "paused", "by request"),
        ("stale: no messages on action", "blind", "no messages on action"),
        ("invalid: no model", "blind", "no model"),
        ("warming_up", "blind", "starting"),
        ("skipped", "blind", "not scored"),
        ("splendid", "blind", "unknown status 'splendid'"),
    ],
)
def test_each_status_shows_until_its_monitor_is_quiet_for_under_two_seconds(message, state, cause):
    scene = Scene().run(1, message).run(1.2)  # a heartbeat of 1 Hz is enough
    assert scene.shown[0] == state and scene.shown[1].endswith(cause)
    assert scene.run(0.4).shown == ("blind", "its monitor has gone quiet")


def test_a_skipped_step_neither_ends_an_alarm_nor_revives_an_old_ok():
    assert Scene().run(1, "anomaly: knee", 1).run(0.1, "skipped", 1).shown == ("anomaly", "knee")
    assert Scene().run(1, "ok").run(5).run(0.1, "skipped").shown[0] == "blind"


def test_a_pause_with_the_alarm_on_is_not_monitoring():
    scene = Scene().run(1, "paused: unknown gains")
    scene.board.note_alarm("/a", True)
    assert scene.shown == ("blind", "paused, with the alarm on: unknown gains")


def test_a_robot_that_is_named_but_never_heard_shows_and_stays():
    scene = Scene(["/a"])
    assert scene.shown == ("blind", "nothing heard from its monitor yet")
    with pytest.raises(InputError, match="only a silent robot"):
        scene.board.forget("/a")


@pytest.mark.parametrize("ticks_first", [True, False])
def test_statuses_that_queued_while_the_node_was_held_up_are_no_sign_of_life(ticks_first):
    scene = Scene().run(1, "ok")
    scene.now += 10
    if ticks_first:
        scene.board.tick()
    scene.board.note_status("/a", "anomaly: knee", values("anomaly", 1))
    scene.board.note_status("/a", "ok", values("ok"))
    assert scene.shown[0] == "blind"
    assert [incident["cause"] for incident in scene.details["incidents"]] == ["knee"]
    assert scene.run(0.5, "ok").shown[0] == "ok"


def test_incidents_are_counted_as_the_monitor_counts_them_and_outlast_a_gap():
    scene = Scene().run(1, "ok", score=0.2).run(0.1, "anomaly: unknown", 1, 4.0)
    scene.run(1, "anomaly: knee", 1, 2.0).run(1, "stale: no messages", 1)
    scene.run(0.1, "anomaly: fall", 2).run(1, "anomaly: fall", 2, 50.0).run(1, "ok")
    scene.run(1, "warming_up").run(1, "anomaly: hip", 1, 1.5)  # a new run
    keys = "number", "cause", "peak", "seconds", "open"
    assert [[one[key] for key in keys] for one in scene.details["incidents"]] == [
        [1, "knee", 4.0, 2.0, False],
        [2, "fall", 50.0, 1.0, False],
        [1, "hip", 1.5, 0.9, True],
    ]


def test_an_incident_keeps_the_run_in_which_it_began():
    scene = Scene().run(1, "ok")
    scene.diagnostics("first")
    scene.run(2, "anomaly: knee", 1).run(0.5, "warming_up").run(0.3, "anomaly: hip", 1)
    scene.diagnostics("second")
    scene.run(20).run(0.2, "anomaly: foot", 1)  # restarted unheard, and ringing at once
    scene.diagnostics("third")
    scene.run(0.2, "anomaly: foot", 1)
    assert [scene.incident(n).origin.run for n in range(3)] == ["first", "second", "third"]
    assert [scene.incident(n).cause for n in range(3)] == ["knee", "hip", "foot"]


def test_old_health_is_dropped_and_a_full_disk_is_told():
    scene = Scene().run(1, "ok")
    scene.diagnostics(problem="the disk is full")
    assert scene.details["black_box_problem"] == "the disk is full"
    assert scene.run(2, "ok").details["readings"][0]["value"] == 97.2
    assert scene.run(2, "ok").details["readings"] == []


def test_the_chart_keeps_a_single_steps_peak_and_breaks_where_nothing_was_scored():
    scene = Scene().run(70, "ok", score=0.1)
    for score in (9.0, math.nan, 0.1):
        scene.board.note_score("/a", score)
    scene.run(2, "anomaly: knee", 1, 1.0).run(10).run(3, "ok", score=0.1)
    chart = scene.details["chart"]
    assert chart["spans"] == {"anomaly": [(-14.9, -13)], "changed": [], "unchecked": [(-13, -2.9)]}
    assert 9.0 in chart["scores"] and -60 <= chart["times"][0] < -59.8
    assert -13 < chart["times"][chart["scores"].index(None)] < -2.9


_STATUSES = st.sampled_from([None, "ok", "anomaly", "changed", "stale", "skipped", "paused", "?"])


@given(st.lists(st.tuples(st.integers(1, 30), _STATUSES, st.text(max_size=12), st.floats())))
def test_whatever_comes_it_is_green_only_after_a_fresh_ok(events):
    scene, judged, heard = Scene(["/a"]), None, -math.inf
    for tenths, status, incident, score in events:
        scene.run(tenths / 10, status, incident, score)
        heard = scene.now if status else heard
        judged = judged if status in (None, "skipped") else status
        if scene.shown[0] == "ok":
            assert judged == "ok" and scene.now - heard < 2
        json.dumps([scene.board.overview(), scene.details], allow_nan=False)


def test_what_is_kept_stops_growing():
    scene, sizes = Scene(), []
    for half in (1000, 2000):
        for number in range(half, half + 4 * MOST_INCIDENTS):
            scene.run(0.1, "anomaly: knee", number, 2.0).run(0.1, "ok", score=0.5)
        sizes.append(len(pickle.dumps(scene.board._robots)))
    assert sizes[1] == pytest.approx(sizes[0], rel=0.01)
    assert len(scene.details["incidents"]) == MOST_INCIDENTS


def test_a_report_that_cannot_be_made_says_why(go2, tmp_path):
    incident = Scene().run(1, "anomaly: knee", 1).incident(0)
    for origin, why in (
        (None, "has not said where"),
        (Origin("model.npz"), "black box is off"),
        (Origin("model.npz", "", str(tmp_path), "run"), "surprise-monitor report model.npz"),
    ):
        incident.origin = origin
        with pytest.raises(InputError, match=why):
            locate(incident)
    with pytest.raises(InputError, match=r"no report could be made.*gone\.npz"):
        asyncio.run(build_report(Origin(str(go2.monitor), "preset=moderate"), Path("gone.npz")))


@pytest.fixture(scope="module")
def served():
    scene = Scene()
    with serving(scene.board) as (link, calls):
        yield scene, link, calls


@pytest.mark.parametrize(
    ("method", "headers"),
    [
        ("POST", {}),
        ("POST", {"Content-Type": "text/plain"}),
        *(
            (method, JSON | headers)
            for method in ("GET", "POST")
            for headers in (
                {"Origin": "http://other.test"},
                {"Origin": "http://127.0.0.1:1"},
                {"Origin": "null"},
                {"Sec-Fetch-Site": "cross-site"},
                {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"},
                {"Host": "other.test", "Origin": "http://other.test"},
                {"Host": "127.0.0.1.other.test"},
                {"Host": "["},
            )
        ),
    ],
)
def test_other_sites_are_refused(served, method, headers):
    scene, link, calls = served
    scene.run(0.1, "ok")
    path, before = "/state" if method == "GET" else "/snapshot?robot=/a", len(calls)
    assert request(link, path, method, headers).status == 403 and len(calls) == before
    assert request(link, path, method, JSON).status == 200


def test_a_tunnel_or_a_link_from_elsewhere_opens_the_page(served):
    link = {"Host": "localhost:9000", "Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    response = request(served[1], "/", headers=link)
    assert b"Not monitoring" in gzip.decompress(response.body)
    assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]


def test_a_garbled_request_is_refused_without_a_traceback(served, caplog):
    assert request(served[1], "/" + "a" * 20_000).status == 400
    assert not caplog.records


def test_a_viewer_that_reads_nothing_holds_up_no_other(served):
    with socket.create_connection(("127.0.0.1", urlsplit(served[1]).port)) as stuck:
        stuck.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n" * 20)
        assert stuck.recv(12) == b"HTTP/1.1 200"
        assert request(served[1], "/state").status == 200


def test_no_reset_goes_to_a_quiet_monitor_or_past_an_unseen_incident(served):
    scene, link, calls = served
    calls.clear()

    def reset(seen, method="POST"):
        response = request(link, f"/reset?robot=/a&seen={seen}", method, JSON)
        return response.status, response.body.decode()

    first = scene.run(1, "anomaly: knee", 1).incident(-1).serial
    second = scene.run(1, "anomaly: fall", 2).incident(-1).serial
    assert "a new incident has begun" in reset(first)[1]
    assert reset(second, "GET")[0] == 405
    assert reset(second) == (200, "done")
    scene.run(2)
    assert "nothing was sent" in reset(second)[1]
    assert b"no robot is named" in request(link, "/reset?robot=/b", "POST", JSON).body
    assert calls == [("/a", "reset")]


def test_away_from_loopback_everything_needs_the_token():
    with serving(Scene().run(1, "ok").board, "0.0.0.0") as (link, calls):
        token = link.partition("token=")[2]
        asked = [("GET", path) for path in ("", "state", "details", "incident", "report")]
        for method, path in [*asked, ("POST", "snapshot"), ("POST", "reset"), ("POST", "forget")]:
            for wrong in ("", token[:-1], token + "x", "%C3%A9%FF"):
                assert request(link, f"/{path}?robot=/a&token={wrong}", method, JSON).status == 403
            headers = JSON | {"Host": "robot.test"}
            assert request(link, f"/{path}?robot=/a&token={token}", method, headers).status != 403
        assert calls == [("/a", "snapshot"), ("/a", "reset")]


def test_links_hold_a_new_token_and_an_address_that_a_browser_can_open():
    assert Access("::1", 80).links() == ["http://[::1]:80/"]
    first, second = (Access("192.0.2.1", 80).links()[0] for _ in range(2))
    assert re.fullmatch(r"http://192\.0\.2\.1:80/\?token=[\w-]{22}", first) and first != second
    assert Access("0.0.0.0", 80).links()[-1].startswith("http://127.")


def test_a_port_or_host_that_cannot_be_used_is_named():
    with listen("127.0.0.1", 0) as taken:
        port = taken.getsockname()[1]
        for host, number, why in (
            ("127.0.0.1", port, f"port {port}: .*in use"),
            ("127.0.0.1", 70000, "from 0 to 65535"),
            ("", 0, "host is empty"),
        ):
            with pytest.raises(InputError, match=why):
                listen(host, number)


@pytest.mark.parametrize("prefix", ["", "lab/dog/"])
def test_the_aggregator_puts_each_status_in_one_group(root, prefix):
    config = read_yaml(root / "config" / "diagnostic_aggregator.yaml", "configuration")
    analyzers = [a for a in config["/**/analyzers"]["ros__parameters"].values() if type(a) is dict]

    def groups(name):  # as GenericAnalyzer::match does
        return [a["path"] for a in analyzers for r in a["regex"] if re.fullmatch(r, prefix + name)]

    assert groups("surprise_monitor") == ["Alarm"]
    for name in ("surprise_monitor: health", "surprise_monitor: black box", "unitree_bridge: link"):
        assert groups(name) == ["Health and recording"]
    assert groups("camera: frequency") == []

"""CSV files as people save them."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from messages import column

from surprise_monitor.detector.channels import NO_ACTION, Channels
from surprise_monitor.detector.timing import RESET
from surprise_monitor.recordings.open import open_recordings
from surprise_monitor.recordings.options import ReadOptions
from surprise_monitor.recordings.tables import csv_file
from surprise_monitor.streams.channel_map import parse_map


@pytest.fixture(scope="module")
def lines(limp):
    header = ["time", "episode", *limp["obs_names"], *(f"action.{n}" for n in limp["action_names"])]
    rows = np.hstack([limp["obs"][:300, 0], limp["actions"][:300, 0]]).tolist()
    return [
        ",".join(header),
        *(f"{n * 0.02:.2f},{n // 100},{','.join(map(repr, row))}" for n, row in enumerate(rows)),
    ]


def retimed(lines, form, name="time"):
    rows = [f"{form(n)},{line.partition(',')[2]}" for n, line in enumerate(lines[1:])]
    return [lines[0].replace("time", name, 1), *rows]


def moment(step):
    return datetime(2026, 3, 31, 23, 59, 58) + timedelta(seconds=step * 0.02)


def decimal_commas(lines):
    return [
        lines[0].replace(",", ";"),
        *(line.replace(",", ";").replace(".", ",") for line in lines[1:]),
    ]


FORMS = {
    "tabs": lambda lines: [line.replace(",", "\t") for line in lines],
    "spaces": lambda lines: [line.replace(",", " ") for line in lines],
    "decimal commas": decimal_commas,
    "title": lambda lines: ["\ufeffRun 7, lab", "time,12:00", "", *lines],
    "empty rows": lambda lines: [row for line in lines for row in (line + "\r", ",,,")],
    "capitals": lambda lines: [line.upper() for line in lines],
    "index": lambda lines: [f"{n or ''},{line}" for n, line in enumerate(lines)],
    "remarks": lambda lines: [
        f"{line},{'left turn 2' * (n % 9 == 0)}" for n, line in enumerate(lines)
    ],
    "units": lambda lines: [lines[0], ",".join(["s"] + ["-"] * lines[0].count(",")), *lines[1:]],
    "ISO dates": lambda lines: retimed(lines, lambda n: moment(n).isoformat() + "Z"),
    "local dates": lambda lines: retimed(
        lines, lambda n: f"{moment(n) - timedelta(5):%d.%m.%Y %H:%M:%S.%f}"
    ),
    "quoted dates": lambda lines: retimed(lines, lambda n: f'"{moment(n):%b %d, %Y %H:%M:%S.%f}"'),
    "dates in single quotes": lambda lines: retimed(lines, lambda n: f"'{moment(n)}'"),
    "all quoted": lambda lines: ['"' + line.replace(",", '","') + '"' for line in lines],
    "empty first time": lambda lines: retimed(lines, lambda n: f"{n * 0.02:.2f}" if n else ""),
    "a spreadsheet's error": lambda lines: retimed(lines, lambda n: n / 50 if n != 7 else "#N/A"),
    "Unix nanoseconds": lambda lines: retimed(lines, lambda n: 17 * 10**17 + n * 20_000_000),
    "split stamp": lambda lines: retimed(
        lines, lambda n: f"{n // 50},{n % 50 * 20_000_000}", "stamp.sec,stamp.nanosec"
    ),
    "savetxt": lambda lines: [f"# {lines[0]}", *lines[1:]],
    "old line ends": lambda lines: ["\r".join(lines)],
    "trailing commas": lambda lines: [lines[0], *(f"{line}," for line in lines[1:])],
    "empty column": lambda lines: [f"{lines[0]},battery", *(f"{line}," for line in lines[1:])],
    "counts and labels": lambda lines: [
        f"n,{lines[0]},Label,header.seq,terrain,millis,wall_time",
        *(
            f"{n},{line},{n // 70},{3 * n % 256},{'ice' if n % 2 else 'snow'},{20 * n},{n / 49}"
            for n, line in enumerate(lines[1:])
        ),
    ],
    "cut last row": lambda lines: [*lines, lines[-1][:200]],
    "cut last number": lambda lines: [*lines, lines[-1].rpartition(",")[0] + ",-"],
    "zeros after a power cut": lambda lines: [*lines, lines[-1][:99] + "\0" * 4000],
    "milliseconds": lambda lines: retimed(lines, lambda n: 20 * n, "Time (ms)"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_way_of_saving_scores_as_the_arrays_do(score, saved, limp, lines, tmp_path, form):
    (path := tmp_path / "run.CSV").write_text("\n".join(FORMS[form](lines)), encoding="utf-8")
    arrays = {key: limp[key][:300, 0] for key in ("obs", "actions")}
    expected, found = score(saved(arrays, dones=np.arange(300) % 100 == 99)), score(path)
    assert "anomaly" in column(found, "status")
    assert all(
        column(found, name) == column(expected, name) for name in ("episode", "score", "status")
    )


def test_a_long_table_may_turn_untidy_after_its_first_block(
    cli, score, lines, tmp_path, monkeypatch
):
    (clean := tmp_path / "clean.csv").write_text("\n".join(lines))
    expected = column(score(clean), "score")
    monkeypatch.setattr(csv_file, "BLOCK_BYTES", 20_000)
    (path := tmp_path / "run.csv").write_text("\n".join([*lines[:200], "# lap", "", *lines[200:]]))
    assert column(score(path), "score") == expected
    path.write_text("\n".join([*lines[:200], "", lines[200].replace(",", ",x", 1)]))
    assert "line 202, column episode" in cli("inspect", path, status=2)


def read(path, text, **reading):
    path.write_text(text)
    (recording,) = open_recordings([path], ReadOptions(**reading))
    return recording, recording.whole()


@pytest.mark.parametrize("form", ["times", "milliseconds", "none", "pandas", "semicolons", "names"])
def test_with_a_rate_a_table_needs_no_header_and_no_time(cli, score, go2, lines, tmp_path, form):
    cells = [line.split(",") for line in lines[:101]]
    (clean := tmp_path / "clean.csv").write_text("\n".join(lines[:101]))
    rows = {
        "times": [[row[0], *row[2:]] for row in cells[1:]],
        "milliseconds": [[str(900 + 20 * n), *row[2:]] for n, row in enumerate(cells[1:])],
        "pandas": [
            ["", *map(str, range(60))],
            *([str(n), *r[2:]] for n, r in enumerate(cells[1:])),
        ],
        "names": [row[2:] for row in cells],
    }.get(form, [row[2:] for row in cells[1:]])
    text = "\n".join(map(",".join, rows))
    text = text.replace(",", ";").replace(".", ",") if form == "semicolons" else text
    (path := tmp_path / "run.csv").write_text(text)
    assert column(score(path, "--rate", 50), "score") == column(score(clean), "score")
    assert "--rate" in cli("score", go2.monitor, path, "-o", tmp_path / "out.csv", status=2)


def test_a_first_column_of_seconds_at_another_rate_is_not_taken_for_a_channel(cli, tmp_path):
    (path := tmp_path / "a.csv").write_text("".join(f"{n / 500},{n % 7}\n" for n in range(99)))
    assert "seconds at 500 Hz" in cli("inspect", path, "--rate", 50, status=2)


def test_ros_2s_echo_is_timed_by_the_stamp_in_its_first_two_columns(tmp_path):
    steps = [*range(60), *range(110, 200)]
    rows = [f"{1_700_000_000 + n // 50},{n % 50 * 20_000_000},imu_link,{n % 7}.5" for n in steps]
    recording, whole = read(tmp_path / "imu.csv", "\n".join(rows))
    assert whole.obs.ravel().tolist() == [n % 7 + 0.5 for n in steps] and recording.dt == 0.02
    assert "a hole of 1.00 s at 1.20 s" in recording.notes[-1]


@pytest.mark.parametrize("resaved", [list, FORMS["tabs"], FORMS["title"], FORMS["all quoted"]])
def test_rostopics_output_names_its_joints_and_takes_no_other_publishers(tmp_path, resaved):
    fields = (
        "header.seq header.stamp header.frame_id name0 name1 position0 position1 effort0 effort1"
    )
    rows = ["%time," + ",".join(f"field.{field}" for field in fields.split())]
    for n in range(200):
        stamp = 5_000_000_000 + n * 20_000_000
        rows.append(
            f"{stamp + n % 3 * 9_000_000},{n},{stamp},,knee,hip,{n % 5}.5,0.25,1.0,{n % 3}.0"
        )
        rows += [f"{stamp + 99},{n},{stamp + 9},,hip,knee,9,9,9,9"] * (n % 50 == 7)
        rows += [f"{stamp + 99},{n},{stamp + 9},,finger,0.5"] * (n % 50 == 9)
    recording, whole = read(tmp_path / "arm.csv", "\n".join(resaved(rows)) + "\n")
    names = "joint_pos.knee", "joint_pos.hip", "joint_torque.knee", "joint_torque.hip"
    assert recording.obs.names == names and "other joints" in recording.notes[-1]
    assert whole.obs[:, 0].tolist() == [[n % 5 + 0.5, 0.25, 1, n % 3] for n in range(200)]
    assert (whole.link == 1).all() and whole.time == pytest.approx(5 + np.arange(200) * 0.02)


def test_rostopics_output_with_unset_stamps_is_timed_by_arrival_and_suits_a_map(tmp_path):
    fields = ["header.seq", "header.stamp", "header.frame_id", "angular_velocity.x"]
    fields += ["angular_velocity_covariance0", "linear_acceleration.z"]
    rows = ["%time," + ",".join(f"field.{field}" for field in fields)]
    rows += [f"{17 * 10**17 + n * 10**7},{n},0,/imu,{n % 3}.5,0.01,9.8" for n in range(99)]
    recording, _ = read(tmp_path / "imu.csv", "\n".join(rows))
    assert recording.obs.names == ("angular_velocity.x", "linear_acceleration.z")
    assert recording.dt == 0.01
    terms = {"gyro": {"topic": "imu", "field": "angular_velocity"}}
    channel_map = parse_map({"rate": 50, "observation": terms})
    recording, whole = read(tmp_path / "imu.csv", "\n".join(rows), channel_map=channel_map)
    assert recording.obs.names == ("gyro.x",) and len(whole.time) == 50


def test_a_last_number_that_lacks_the_digits_of_those_above_is_cut(tmp_path):
    text = "time,a\n" + "".join(f"{n / 50:.2f},{100 + n % 3:.3f}\n" for n in range(40))
    assert len(read(tmp_path / "a.csv", text[:-1])[1].time) == 40
    recording, whole = read(tmp_path / "a.csv", text[:-6])
    assert len(whole.time) == 39 and "last row is cut short" in recording.notes[0]


def test_a_column_is_left_out_only_if_it_is_empty_to_the_end(cli, go2, lines, tmp_path):
    rows = [
        f"{n / 50},{n % 3},,{'' if n < 3000 else 7},{'stop' * (n == 3500)}" for n in range(4000)
    ]
    recording, whole = read(tmp_path / "a.csv", "\n".join(["time,a,battery,late,note", *rows]))
    assert recording.obs.names == ("a", "late") and np.isnan(whole.obs).sum() == 3000
    assert "as empty: battery, note" in recording.notes[0]
    assert "late (3000)" in cli("inspect", tmp_path / "a.csv")
    emptied = [lines[0], *(line.rpartition(",")[0] + "," for line in lines[1:])]
    (tmp_path / "a.csv").write_text("\n".join(emptied))
    printed = cli("score", go2.monitor, tmp_path / "a.csv", "-o", tmp_path / "out.csv", status=2)
    assert f"needs {lines[0].rpartition(',action.')[2]}, which is empty" in printed


def test_measurements_that_resemble_counts_stay_and_so_does_what_a_model_knows(tmp_path):
    rows = [f"{n / 50},{n % 4 / 3},{9 * n + n % 3},{n % 2 == 0},{n},21.5" for n in range(99)]
    text = "\n".join(["time,index,encoder_count,contact,seq,T", *rows])
    assert read(tmp_path / "a.csv", text)[0].obs.names == ("index", "encoder_count", "contact", "T")
    known = Channels.of("obs", 1, ["seq"]), NO_ACTION
    assert "seq" in read(tmp_path / "a.csv", text, expected=known)[0].obs.names


def test_labels_of_faults_and_of_ended_episodes_mark_the_steps(tmp_path):
    rows = [f"{n / 50},{n % 7},{int(n == 9)},{n >= 25}" for n in range(30)]
    recording, whole = read(tmp_path / "a.csv", "\n".join(["time,a,done,Anomaly", *rows]))
    assert recording.obs.names == ("a",) and np.flatnonzero(whole.link == RESET).tolist() == [10]
    assert np.flatnonzero(whole.abnormal).tolist() == [25, 26, 27, 28, 29]


def test_stamps_too_coarse_to_tell_rows_apart_need_a_rate(cli, tmp_path):
    text = "time,a\n" + "".join(f"{moment(n):%H:%M:%S},{n % 7}\n" for n in range(90))
    assert (read(tmp_path / "a.csv", text, row_rate=50)[1].link == 1).all()
    assert "share their `time`" in cli("inspect", tmp_path / "a.csv", status=2)


def test_a_remark_may_hold_a_newline_wherever_a_block_ends(tmp_path, monkeypatch):
    text = "time,a,note\n" + "".join(f'{n / 50},{n % 7},"slipped\n9,9"\n' for n in range(60))
    for size in range(40, 70):
        monkeypatch.setattr(csv_file, "BLOCK_BYTES", size)
        assert read(tmp_path / "a.csv", text)[1].obs.ravel().tolist() == [n % 7 for n in range(60)]


def test_plotjugglers_sparse_export_scores_like_the_bag_it_came_from(score, saved, limp, tmp_path):
    obs, actions = (
        [f"/dog/{topic}/{n}/position" for n in limp[key]]
        for topic, key in (("observation", "obs_names"), ("action", "action_names"))
    )
    rows = [["__time", *actions, "/dog/observation/header/stamp", *obs, "/dog/surprise/data"]]
    for step in range(300):
        time = 1.7e9 + step * 0.02
        rows.append([time, *[""] * 12, time, *limp["obs"][step, 0].tolist(), ""])
        rows.append([time + 4e-4, *[""] * 61, 7])
        rows.append([time + 9e-4, *limp["actions"][step, 0].tolist(), *[""] * 50])
    (path := tmp_path / "export.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    expected = score(saved({key: limp[key][:300, 0] for key in ("obs", "actions")}))
    assert column(score(path), "score") == column(expected, "score")


def test_a_sparse_export_of_topics_at_mixed_rates_is_read_through_a_map(cli, tmp_path):
    rows = ["__time,/imu/angular_velocity/x,/joint_states/knee/position,/commands/data[0],/other/x"]
    for tick in range(400):
        rows.append(f"{tick * 0.005},{tick},,,")
        rows += [f"{tick * 0.005 + 1e-4},,{tick},,", f"{tick * 0.005 + 1e-3},,,{tick},"] * (
            tick % 4 == 0
        )
    (tmp_path / "a.csv").write_text("\n".join(rows))
    terms = "{q: {topic: joint_states}, gyro: {topic: imu, field: angular_velocity}}"
    (tmp_path / "map.yaml").write_text(
        f"rate: 50\nobservation: {terms}\naction: {{u: {{topic: commands, names: [knee]}}}}"
    )
    printed = cli("inspect", tmp_path / "a.csv", "--map", tmp_path / "map.yaml")
    assert all(
        part in printed for part in ("100 x 1", "q.knee, gyro.x", "u.knee", "non-finite values: 0")
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda lines: lines[1:], "no header with a `time` column"),
        (lambda lines: lines[:1], "holds no rows"),
        (lambda lines: [lines[0], *(line.replace(".", ",") for line in lines[1:])], "line 2: 1"),
        (
            lambda lines: [*lines, lines[-1].replace(",2,", ",two,")],
            "line 302, column episode: 'two'",
        ),
        (lambda lines: [*decimal_commas(lines), lines[-1].replace(",", ";")], "is ambiguous"),
        (
            lambda lines: retimed(lines, lambda n: f"01/02/2026 10:00:{n * 0.02:06.3f}"),
            "day first or month",
        ),
        (lambda lines: [lines[0], *(f"{line} V" for line in lines[1:])], "line 2, column action.t"),
        (lambda lines: retimed(lines, lambda n: 20 * n), "must be in seconds"),
        (
            lambda lines: [lines[0].replace("command.x", "Command.y"), *lines[1:]],
            "missing command.x",
        ),
    ],
)
def test_an_ambiguous_or_broken_table_names_its_cause(cli, go2, lines, tmp_path, change, cause):
    (tmp_path / "a.csv").write_text("\n".join(change(lines)))
    printed = cli("score", go2.monitor, tmp_path / "a.csv", "-o", tmp_path / "out.csv", status=2)
    assert cause in printed and "a.csv" in printed

"""CSV files as people save them."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from messages import column

from surprise_monitor.recordings import table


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
    monkeypatch.setattr(table, "BLOCK", 64)
    (path := tmp_path / "run.csv").write_text("\n".join([*lines[:200], "# lap", "", *lines[200:]]))
    assert column(score(path), "score") == expected
    path.write_text("\n".join([*lines[:200], "", lines[200].replace(",", ",x", 1)]))
    assert "line 202, column episode" in cli("inspect", path, status=2)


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

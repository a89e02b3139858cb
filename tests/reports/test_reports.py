import csv
import json
import shutil
from dataclasses import replace

import pytest
from support import QUICK, write

import workbench
from workbench.scoring.evaluation import Evaluation, summarise

HOSTILE = ["</script><img src=x onerror=alert(1)>", "=cmd|calc", "مرحبا بالعالم"]


@pytest.fixture
def runs(run, tmp_path):
    """The real run, and a copy of it with awkward text."""
    real = workbench.evaluate(run)
    for name in ("a", "b"):
        shutil.copytree(run.folder, tmp_path / "runs" / name)
    record = run.record | {"hours": 9.0, "settings": run.record["settings"] | {"name": "<b>Other</b>"}}
    write(tmp_path / "runs/b/run.json", json.dumps(record))
    results = [replace(one, reference=text) for one, text in zip(real.results, HOSTILE, strict=False)]
    workbench.Run.open(tmp_path / "runs/b").add_evaluation(Evaluation(real.summary | summarise(results, True), results))
    return tmp_path / "runs"


@pytest.fixture
def page():
    """A browser page that must log no error and ask for nothing but its own file."""
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page, faults = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        page.set_default_timeout(20_000)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on(
            "request",
            lambda request: (
                request.url.startswith(("data:", "blob:"))
                or request.is_navigation_request()
                or faults.append(request.url)
            ),
        )
        yield page
        assert not faults


def test_the_dashboard_sorts_filters_and_keeps_text_as_text(runs, page, tmp_path):
    page.goto(workbench.dashboard(runs, tmp_path / "page.html").as_uri())
    names = page.locator("#runs td:first-child")
    for expected in (["a", "b"], ["b", "a"]):
        page.click("#runs th:text('Hours')")
        assert names.all_inner_texts() == expected
    assert page.locator("#stages .bars .point").count() == 4 and page.locator(".phone.new").count() > 0
    page.fill("#filter", "other")
    assert names.all_inner_texts() == ["b"] and "<b>Other</b>, graphemes" in page.text_content("#hours")
    lines = page.locator("#utterances td.text div:first-child")
    assert sorted(text.strip() for text in lines.all_inner_texts()) == sorted(HOSTILE)
    assert lines.filter(has_text="مرحبا").evaluate("line => getComputedStyle(line).direction") == "rtl"
    with page.expect_download() as download:
        page.click("#utterances button")
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        assert {row["Reference"] for row in csv.DictReader(file)} == {HOSTILE[0], "'" + HOSTILE[1], HOSTILE[2]}
    page.set_viewport_size({"width": 390, "height": 800})
    page.wait_for_timeout(500)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390 and page.locator("audio, td img").count() == 0


def test_audio_is_embedded_on_request(run, runs, page, tmp_path):
    page.goto(workbench.dashboard(run, tmp_path / "page.html", audio=2).as_uri())
    assert (
        page.locator("audio").count() == 2
        and page.locator("td img").first.evaluate("image => image.naturalHeight") == 160
    )


def test_a_page_replaces_only_a_dashboard(runs, tmp_path):
    workbench.dashboard(runs, workbench.dashboard(runs, tmp_path / "page.html"))
    with pytest.raises(workbench.WorkbenchError, match="not a dashboard"):
        workbench.dashboard(runs, write(tmp_path / "mine.html", "mine"))


def wandb_records(folder):
    """A .wandb file is a LevelDB log of protocol buffers: blocks of 32 KiB, with a header before each fragment."""
    from wandb.proto.wandb_internal_pb2 import Record

    (file,) = folder.glob("wandb/offline-run-*/*.wandb")
    data, position, pending = file.read_bytes(), 7, b""
    while position + 7 <= len(data):
        length, kind = int.from_bytes(data[position + 4 : position + 6], "little"), data[position + 6]
        pending, position = pending + data[position + 7 : position + 7 + length], position + 7 + length
        position += -position % 32_768 if -position % 32_768 < 7 else 0
        if kind in (1, 4):
            yield Record.FromString(pending)
            pending = b""


def test_an_offline_wandb_run_is_written_and_read_back(spanish, run, runs, tmp_path):
    settings = QUICK | {"train.steps": 3, "tracking.wandb": "offline"}
    trained = workbench.train(spanish, tmp_path / "run", source=run.folder, overrides=settings)
    records = list(wandb_records(trained.training))
    logged = [
        json.loads(item.value_json)
        for record in records
        for item in record.history.item
        if "cer" in (item.key, *item.nested_key)
    ]
    assert logged == [point["cer"] for point in trained.history()]
    assert {record.run.run_group for record in records} - {""} == {spanish.name}
    workbench.dashboard(runs, tmp_path / "page.html", wandb=True, overrides={"tracking.wandb": "offline"})
    (table,) = tmp_path.glob("wandb/offline-run-*/files/media/table/runs_*.json")
    assert [row[:2] for row in json.loads(table.read_text())["data"]] == [["a", spanish.name], ["b", "<b>Other</b>"]]


def test_a_tracking_failure_does_not_stop_training(spanish, run, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("wandb.init", None)
    settings = QUICK | {"train.steps": 1, "tracking.wandb": "offline"}
    assert workbench.train(spanish, tmp_path, source=run.folder, overrides=settings).record["steps"] == 1
    assert "Tracking has stopped" in capsys.readouterr().err


def test_online_tracking_without_a_login_stays_offline_and_asks_nothing(run, tmp_path, monkeypatch, capsys):
    from workbench.reports.tracking import Tracker

    monkeypatch.delenv("WANDB_API_KEY", raising=False)
    monkeypatch.setenv("WANDB_BASE_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("NETRC", str(tmp_path / "none"))
    with Tracker(tmp_path, workbench.Run.open(run, {"tracking.wandb": "online"}).settings, {}):
        pass
    assert "kept offline" in capsys.readouterr().err and list(wandb_records(tmp_path))

"""The monitor and the report in a real Chromium."""

import json
import os
import re
import socket
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browsing import CHROMIUM, PROGRAMS, chromium, drag, new_tab, serving, wait_for_plot
from monitored import MARKUP, feed, stored
from playwright.sync_api import expect

from oceanfront_xr import open_store, operations
from oceanfront_xr.dashboard import write_report
from oceanfront_xr.simulation import simulate_coastal_sea

pytestmark = pytest.mark.slow
expect.set_options(timeout=60_000)
SEA = simulate_coastal_sea(days=14)


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no chromium on PATH.")
    with chromium() as opened:
        yield opened


@pytest.fixture(scope="module")
def stores(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stores")
    (empty := folder / "empty.zarr").mkdir()
    pacific = SEA[:1, ::-1].assign_coords(lon=SEA.lon + 176)
    return {
        "coast": stored(folder / "coast", SEA[:12].drop_isel(time=3)),
        "live": stored(folder / "live", SEA[:12], method="canny"),
        "pacific": stored(folder / "pacific", pacific, regions=None, transects=None, tracks=False),
        "flat": stored(folder / "flat", SEA[:3].copy(data=SEA.values[:3] * 0 + 20), method="canny"),
        "empty": empty,
    }


@pytest.fixture(scope="module")
def address(stores):
    options = "--port", 0, "--origin", "http://Tunnel.localhost:8000/?tab=today"
    with serving("oceanfront", "serve", *stores.values(), *options) as (server, url):
        yield url
    assert "Traceback" not in server.log, server.log


@pytest.fixture
def tab(browser):
    problems, pages = [], []

    def opened(url, **options):
        pages.append(new_tab(browser, problems, **options))
        pages[-1].goto(url)
        return pages[-1]

    yield opened
    for page in pages:
        assert not page.evaluate("window.hacked")
        page.close()
    assert not problems


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def shows_day(page, words):
    expect(page.locator("h2.day")).to_contain_text(words)


def downloaded(page, label):
    with page.expect_download() as download:
        page.get_by_text(label).click()
    return download.value


def test_today_shows_the_newest_day_and_the_address_holds_the_view(tab, address, stores):
    page, store = tab(address), open_store(stores["coast"])
    wait_for_plot(page)
    shows_day(page, "12 Jan 2020")
    expect(page.locator(".card h3")).to_have_text(["coast", MARKUP])
    expect(page.locator(".value").first).to_contain_text(f"{store.intensity.values[-1, 0]:.3g}")
    expect(page.locator(".feed")).to_contain_text("Feed stale")

    origin, east, north = (
        page.evaluate("(at) => pixelOf('map', ...at)", at) for at in ([4, 30], [5, 30], [4, 31])
    )
    shrink = (east[0] - origin[0]) / (origin[1] - north[1])
    assert shrink == pytest.approx(np.cos(np.radians(30)), abs=0.01)
    page.mouse.move(*page.evaluate("pixelOf('map', 6.025, 31.025)"))
    expect(page.get_by_text(re.compile(r"^\s*\d\d\.\d\d °C"))).to_be_visible()
    page.mouse.move(*page.evaluate("pixelOf('map', 0.1, 30)"))
    expect(page.get_by_text("Value:")).to_be_hidden()

    press(page, "←")
    shows_day(page, "11 Jan 2020")
    press(page, "Gradient")
    page.locator(".day-picker input:visible").first.click()
    page.get_by_label("January 4, 2020").click()
    shows_day(page, "no data for 4 Jan 2020")
    drag(page, (4, 30), (5, 31))
    page.wait_for_url(re.compile(r"date=2020-01-04.*layer=gradient.*zoom="))
    page.reload()
    shows_day(page, "3 Jan 2020")
    wait_for_plot(page)
    assert page.evaluate("plotView('map').model.y_range.start") == pytest.approx(25, abs=0.1)
    press(page, "Play")
    shows_day(page, "12 Jan 2020")
    expect(page.get_by_role("button", name="Play")).to_be_visible()

    features = json.loads(Path(downloaded(page, "Fronts (GeoJSON)").path()).read_text())["features"]
    tracks = operations.open_tracks(stores["coast"], "2020-01-12", "2020-01-12")
    assert [each["properties"]["track_id"] for each in features] == list(tracks.track_id)


def test_history_leads_to_days_boxes_and_fronts(tab, address, stores):
    page = tab(address)
    press(page, "History")
    wait_for_plot(page, "intensity")
    wait_for_plot(page, "position")
    place = pd.Timestamp("2020-01-07").timestamp() * 1000
    page.mouse.click(
        *page.evaluate(
            "(x) => pixelOf('intensity', x, plotView('intensity').model.y_range.start + 0.1)", place
        )
    )
    shows_day(page, "7 Jan 2020")

    page.get_by_text("20200101-1", exact=True).click()
    page.wait_for_function("dataOf('selected').x.length > 10")
    press(page, "→")
    shows_day(page, "8 Jan 2020")
    assert "track=20200101-1" in page.url

    drag(page, (7.5, 30), (0.5, 30))
    page.wait_for_url(re.compile("zoom="))
    page.get_by_title("Whole map").click()
    page.wait_for_url(lambda url: "zoom=" not in url)
    page.wait_for_function("plotView('map').model.x_range.start < 0.1")

    page.locator(".region select").select_option(label=MARKUP)
    page.wait_for_url(re.compile("region="))
    assert set(pd.read_csv(downloaded(page, "Series (CSV)").path()).region) == {"'" + MARKUP}

    press(page, "Draw a box")
    expect(page.get_by_text("Drag a box on the map.")).to_be_visible()
    drag(page, (1, 28), (4, 32))
    expect(page.get_by_text(re.compile("Your box: "))).to_be_visible()
    table = pd.read_csv(downloaded(page, "Series (CSV)").path())
    box = tuple(map(float, table.region[0].split()[1:]))
    assert box == pytest.approx((1, 28, 4, 32), abs=0.05)
    expected = open_store(stores["coast"]).front.intensity(box)
    np.testing.assert_allclose(table.intensity, expected, rtol=1e-5)

    press(page, "Climate")
    expect(page.get_by_text("59 more months to go")).to_be_visible()
    wait_for_plot(page, "frequency")
    press(page, "Health")
    expect(page.locator(".health")).to_contain_text("2020-01-04")
    expect(page.locator(".facts")).to_contain_text(open_store(stores["coast"]).weights_sha256)
    press(page, "Today")
    shows_day(page, "8 Jan 2020")


def test_a_link_opens_its_box(tab, address):
    page = tab(f"{address}?tab=history&box=1,27,4,33&track=20200101-1")
    wait_for_plot(page, "intensity")
    expect(page.get_by_text("Your box: 1°E to 4°E, 27°N to 33°N.")).to_be_visible()
    expect(page.locator(".slick-cell.selected").first).to_have_text("20200101-1")


def test_new_and_revised_days_arrive_without_moving_a_user_in_the_past(tab, address, stores):
    now, past = (tab(f"{address}?store=live.zarr{date}") for date in ("", "&date=2020-01-05"))
    shows_day(now, "12 Jan 2020")
    shows_day(past, "7 days before the newest")
    before = past.locator(".value").first.inner_text()
    changed = SEA.copy()
    changed[4] = 1.5 * changed[4]
    catalog = feed(stores["live"].with_suffix(""), changed, method="canny")
    command = [PROGRAMS / "oceanfront", "run", catalog, "sea", "--store", stores["live"]]
    subprocess.run(command, check=True)
    shows_day(now, "14 Jan 2020")
    shows_day(past, "9 days before the newest")
    shows_day(past, "revised")
    shows_day(past, "5 Jan 2020")
    expect(past.locator(".value").first).not_to_have_text(before)


def test_odd_stores_and_addresses_on_a_phone(tab, address):
    page = tab(f"{address}?store=/etc&date=soon&zoom=1,2&tab=x&box=nan,1,2,3&region=[", width=390)
    shows_day(page, "12 Jan 2020")
    for name, words in (
        ("empty", "holds no day yet"),
        ("flat", "No front"),
        ("pacific", "Whole map"),
    ):
        page.locator(".store select").select_option(f"{name}.zarr")
        expect(page.get_by_text(words).first).to_be_visible()
        for each, sign in (
            ("History", r"\d+ fronts? on"),
            ("Climate", "Front frequency"),
            ("Health", "Could not be read"),
            ("Today", "Intensity is the mean"),
        ):
            press(page, each)
            sign = words if name == "empty" and each != "Health" else sign
            expect(page.get_by_text(re.compile(sign)).first).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth") <= 390
    wait_for_plot(page)
    longitudes = page.evaluate("[...dataOf('lines').x].filter(isFinite)")
    assert 176 < min(longitudes) < 180 < max(longitudes) < 184


def test_an_unknown_name_is_refused_with_the_origin_to_add(browser, address):
    page = browser.new_page()
    for name, status in ("localhost", 200), ("tunnel.localhost", 200), ("other.localhost", 403):
        reply = page.request.get(f"{address}static/js/bokeh.min.js", headers={"Host": name})
        assert reply.status == status
    assert reply.text().endswith("--origin other.localhost")
    page.close()


def test_the_report_needs_no_server(tab, stores, tmp_path):
    write_report(stores["coast"], tmp_path / "report.html")
    page = tab((tmp_path / "report.html").as_uri())
    for name in "map", "intensity", "position", "frequency":
        wait_for_plot(page, name)
    expect(page.locator(".card h3").nth(1)).to_have_text(MARKUP)


def test_panel_serve_asks_for_its_login_and_a_lost_server_shows(browser, stores):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    app = Path(__file__).parents[2] / "dashboards" / "monitor.py"
    options = f"--address 127.0.0.1 --port {port} --allow-websocket-origin 127.0.0.1:{port}"
    options += " --basic-auth test-password --cookie-secret test-secret --args"
    with serving("panel", "serve", app, *options.split(), stores["coast"]) as (_, url):
        page = new_tab(browser, problems := [])
        page.goto(url)
        page.locator("input[name=username]").fill("operator")
        page.locator("input[name=password]").fill("test-password")
        # Panel's login page asks for a font and a logo from outside.
        problems.clear()
        page.keyboard.press("Enter")
        shows_day(page, "12 Jan 2020")
        assert not problems
    expect(page.get_by_text("No connection to the server")).to_be_visible()
    page.close()


def test_serve_lets_in_only_its_users_until_they_sign_out(browser, stores, tmp_path):
    (users := tmp_path / "users.json").write_text('{"operator": "test-password"}')
    with serving("oceanfront", "serve", stores["coast"], "--port", 0, "--users", users) as (_, url):
        page = new_tab(browser, [])
        page.goto(url)
        for password in "users.json", "test-password":
            page.locator("input[name=username]").fill("operator")
            page.locator("input[name=password]").fill(password)
            with page.expect_navigation():
                page.keyboard.press("Enter")
        shows_day(page, "12 Jan 2020")
        page.goto(f"{url}logout")
        page.goto(url)
        expect(page.locator("input[name=password]")).to_be_visible()
        page.close()

"""Kill runs, or fill their disk, and check the store each time.

    python tests/support/killing.py FOLDER KILLS     # half at a random time, half at a random write
    python tests/support/killing.py FOLDER full      # FOLDER must be a small file system of its own

It is a program of its own because it forks, which spares each run the time to import.
"""

import errno
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from feeds import REGIONS, Feed, assert_holds, plain_days, sea

from oceanfront_xr.operations import open_tracks
from oceanfront_xr.operations.runs import batches, commits

batches._DAYS_PER_BATCH, commits._SECONDS_PER_COMMIT = 3, 0
FIRST = sea(10, clouds=True)
# What the store holds before the run, and what the feed offers.
PHASES = {
    "creation": (FIRST[:0], FIRST[:6]),
    "append": (FIRST[3:6], FIRST),
    "revision": (FIRST[:6], FIRST[:6] * np.float32(1.25)),
}


def prepared(folder, phase):
    before, after = PHASES[phase]
    feed = Feed(folder, regions=REGIONS, tracks=True)
    feed.publish(before)
    if len(before):
        feed.run()
    feed.publish(after)
    return feed


def run_in_child(feed, at_write=None, after_seconds=None):
    """How many days the run said were finished, its writes, and whether it was killed."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        writes = 0

        def watch(event, arguments):
            nonlocal writes
            creates = event == "open" and arguments[2] & os.O_CREAT
            changes = creates or event in ("os.rename", "os.mkdir", "os.rmdir", "os.remove")
            if changes and str(feed.store) in str(arguments[0]):
                writes += 1
                if writes == at_write:
                    os.kill(os.getpid(), signal.SIGKILL)

        def say(stage, done, total):
            os.write(writer, f"{stage} {done}\n".encode())

        try:
            sys.addaudithook(watch)
            feed.run(progress=say)
            say("writes", writes, 0)
        finally:
            os._exit(0)
    os.close(writer)
    if after_seconds is not None:
        time.sleep(after_seconds)
        os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    with os.fdopen(reader) as lines:
        said = {name: int(number) for name, number in map(str.split, lines)}
    return said.get("Days", 0), said.get("writes"), "writes" not in said


def check(feed, phase, finished):
    """Every day is whole and there once, and none that was finished is lost."""
    before, after = PHASES[phase]
    if not feed.store.exists():
        assert not finished
        return
    store = feed.open()
    done = after.time.values[:finished]
    assert store.indexes["time"].is_unique
    assert {*before.time.values, *done} <= set(store.time.values)
    if not store.sizes["time"]:
        return
    sst = after.sel(time=store.time).copy()
    for date in set(before.time.values) - set(done):
        if store.sst.sel(time=date).equals(before.sel(time=date)):
            sst.loc[date] = before.sel(time=date)
    assert_holds(store, sst, regions=REGIONS)
    open_tracks(feed.store)
    if phase != "revision" and (feed.store / "zarr.json").exists():
        plain = plain_days(feed.store)
        np.testing.assert_array_equal(plain.gradient, store.gradient.sel(time=plain.time))


def complete(feed, phase, tracks):
    assert feed.run().ok
    assert_holds(feed.open(), PHASES[phase][1], regions=REGIONS)
    assert_holds(
        plain_days(feed.store).assign(land=feed.open().land), PHASES[phase][1], None, REGIONS
    )
    assert open_tracks(feed.store).equals(tracks)
    assert not list((feed.store / "bookkeeping" / "journal").iterdir())


def reset(feed, saved):
    shutil.rmtree(feed.store, ignore_errors=True)
    if saved.exists():
        shutil.copytree(saved, feed.store)


def setups(folder):
    for phase in PHASES:
        feed = prepared(folder / phase, phase)
        saved = feed.folder / "saved"
        if feed.store.exists():
            shutil.copytree(feed.store, saved)
        feed.run()
        yield phase, feed, saved, open_tracks(feed.store)


def kill(folder, count):
    chance, kills, cases = random.Random(count), Counter(), []
    for phase, feed, saved, tracks in setups(folder):
        reset(feed, saved)
        start = time.perf_counter()
        writes = run_in_child(feed)[1]
        cases.append((phase, feed, saved, tracks, writes, time.perf_counter() - start))
    while kills.total() < count:
        phase, feed, saved, tracks, writes, seconds = cases[kills.total() % 3]
        reset(feed, saved)
        moment = {"at_write": chance.randint(1, writes)}
        if kills.total() % 2:
            moment = {"after_seconds": chance.uniform(0, seconds)}
        finished, _, killed = run_in_child(feed, **moment)
        check(feed, phase, finished)
        # The run that mends may die too.
        run_in_child(feed, at_write=chance.randint(1, 30))
        check(feed, phase, finished)
        complete(feed, phase, tracks)
        kills[phase] += killed
    print("Survived kills:", dict(kills))


def fill(disk):
    chance, failures = random.Random(0), 0
    with tempfile.TemporaryDirectory() as folder:
        for phase, feed, saved, tracks in setups(Path(folder)):
            feed.store = disk / "store.zarr"
            for room in chance.randint(0, 150_000), chance.randint(300_000, 450_000):
                reset(feed, saved)
                (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).free - room))
                done = [0]
                try:
                    feed.run(
                        progress=lambda stage, n, _, done=done: done.append(n * (stage == "Days"))
                    )
                except OSError as error:
                    assert error.errno == errno.ENOSPC
                    failures += 1
                check(feed, phase, max(done))
                (disk / "ballast").unlink()
                complete(feed, phase, tracks)
    print("Survived full disks:", failures)


if __name__ == "__main__":
    if sys.argv[2] == "full":
        fill(Path(sys.argv[1]))
    else:
        kill(Path(sys.argv[1]), int(sys.argv[2]))

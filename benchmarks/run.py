"""`make bench`: this app beside a stock Gradio one, on loopback. docs/performance.md gives the method."""

import argparse
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from statistics import median, quantiles

from playwright.sync_api import sync_playwright
from trainium_support.views.screens import plan, tabs

from benchmarks import data, in_browser, load, parsers
from benchmarks.in_browser import OURS, STOCK
from tests.support import chromium
from tests.support.dataset import NEW, estimator, model, row
from tests.support.fake_hub import FakeHub
from tests.support.server import ROOT, Server, environment, until
from trainium_support.domain.browse import Row
from trainium_support.domain.dataset import StackChoice
from trainium_support.domain.outcomes import decide
from trainium_support.domain.workload import Workload
from trainium_support.service.answers import Checklist, Lookup, checklist
from trainium_support.service.loading import State, Store
from trainium_support.service.schemas.fleet import Fleet, Terms
from trainium_support.settings import Settings

STOCK_APP = (sys.executable, "benchmarks/stock.py")
LONG = {"context": "32k", "batch": "8"}
SCENARIOS = (
    "keystroke",
    "click",
    "opening",
    "delayed",
    "throughput",
    "stall",
    "parsers",
    "search",
    "workload",
    "plan",
    "fleet",
    "start",
    "memory",
    "tenfold",
)
_TIME_LOAD = """
import gc
import time
import pandas  # Arrow would import it in mid-load, a fixed cost that would flatter the ratio
from trainium_support.service.loading import Store
from trainium_support.settings import Settings
gc.disable()  # as the server does while it starts
start = time.perf_counter()
Store(Settings()).state.require()
print(time.perf_counter() - start)
"""


def report(measure, ours, other, target, met):
    print(f"| {measure} | {ours} | {other} | {target} | {'met' if met else 'MISSED'} |", flush=True)


def report_ratio(measure, ours, stock, target, delay):
    figures = f"{ours:,.0f} ms", f"{stock:,.0f} ms ({stock / ours:.1f}×)"
    if delay:
        print(f"| {measure}, with {delay} ms of delay | {figures[0]} | {figures[1]} | | |", flush=True)
    else:
        report(measure, *figures, f"{target}×", stock >= target * ours)


class Bench:
    def __init__(self, held: ExitStack):
        self.held = held
        self.folder = Path(held.enter_context(tempfile.TemporaryDirectory()))
        self.browser = chromium.launch(held.enter_context(sync_playwright()))
        self.ids = data.names(10_000)
        self.files = data.one_stack(self.ids)
        self.file = self.folder / "models.parquet"
        self.file.write_bytes(self.files["data/0.parquet"])

    def hub(self, files):
        hub = FakeHub(files, data.hub_models(self.ids))
        hub.page = 1000
        self.held.callback(hub.close)
        return hub

    @cached_property
    def home(self):
        return environment(self.folder / "home", self.hub(self.files))

    @cached_property
    def ours(self):
        return self.held.enter_context(Server(self.home)).settled()

    @cached_property
    def stock(self):
        server = self.held.enter_context(Server(environment(self.folder), self.file, command=STOCK_APP))
        until(lambda: server.answers("/config"))
        return server

    def both(self, measure, delay):
        apps = (self.ours.url, OURS), (self.stock.url, STOCK)
        return [measure(self.browser, url, selectors, delay) for url, selectors in apps]

    def keystroke(self, delay=0):
        times = self.both(in_browser.keystroke, delay)
        for key, ours, stock in zip(("A first letter", "Its Backspace"), *times, strict=True):
            report_ratio(f"{key} to painted rows", ours, stock, 40, delay)

    def click(self, delay=0):
        (*ours, slowest), (*stock, _) = self.both(in_browser.click, delay)
        for part, mine, theirs in zip(("painted detail", "the script's text"), ours, stock, strict=True):
            if delay:
                figures = f"{mine:,.0f} ms", f"{theirs:,.0f} ms ({theirs / mine:.1f}×)"
                met = mine < 50 and theirs >= 8 * mine
                report(f"Click to {part}, with {delay} ms of delay", *figures, "50 ms and 8×", met)
            else:
                report_ratio(f"Click to {part}", mine, theirs, 10, delay)
        if delay:  # a panel that was not held takes longer than the delay
            measure = f"The slowest click, with {delay} ms of delay"
            report(measure, f"{slowest:,.0f} ms", "", f"{delay} ms", slowest < delay)

    def opening(self, delay=0):
        (ours, size), (stock, stock_size) = self.both(in_browser.opening, delay)
        report_ratio("Opening to the first row", ours, stock, 9, delay)
        if not delay:
            report("Transferred on opening", f"{size:,.0f} kB", f"{stock_size:,.0f} kB", "450 kB", size <= 450)

    def delayed(self):
        for measure in (self.keystroke, self.click, self.opening):
            measure(delay=100)

    def stall(self):
        typed = data.queries(self.ids, 3000)
        load.keystroke_p95(self.ours.port, typed, pause=0)  # fills the caches, which would flatter the ratios
        for name, request in data.costly_requests(self.ids).items():
            idle = load.keystroke_p95(self.ours.port, typed)
            with load.visitors(self.ours.port, request):
                busy = load.keystroke_p95(self.ours.port, typed)
            figure = f"{busy:.1f} ms, {busy / idle:.1f}× the idle {idle:.1f} ms"
            report(f"Keystroke p95 beside four visitors: {name}", figure, "", "10×", busy <= 10 * idle)

    def parsers(self):
        ratios = parsers.scaling()
        worst = max(ratios, key=ratios.get)
        figure = f"median {median(ratios.values()):.1f}×, most {ratios[worst]:.1f}× ({worst})"
        report(
            f"Parsers' cost for ten times the input, {len(ratios)} shapes", figure, "", "under 20×", ratios[worst] < 20
        )

    def throughput(self):
        queries = data.queries(self.ids, 45_000)
        apps = (self.ours.port, load.search_ours), (self.stock.port, load.search_stock)
        rounds = [[load.throughput(*app, queries[n::3]) for app in apps] for n in range(3)]
        (ours, errors), (stock, stock_errors) = (
            (median(rate for rate, _ in app), sum(errors for _, errors in app)) for app in zip(*rounds, strict=True)
        )
        other = f"{stock:.1f}, {stock_errors} errors ({ours / stock:.1f}×)"
        report(
            "Searches a second, 50 users",
            f"{ours:.0f}, {errors} errors",
            other,
            "30×, no errors",
            ours >= 30 * stock and not errors,
        )

    def search(self):
        state, samples = Store(Settings(data=str(self.file))).state, []
        for text in data.queries(self.ids, 2000):
            start = time.perf_counter()
            tabs.page(state, {"q": text})
            samples.append(1000 * (time.perf_counter() - start))
        p95 = quantiles(samples, n=20)[-1]
        report("Search and rendering on the server, p95", f"{p95:.1f} ms", "", "10 ms", p95 < 10)

    def workload(self):
        shapes = [each["config_file"] for each in data.configured_models()]
        models = [
            model(name, shapes[n % 3]["model_type"], 33.2, config_file=shapes[n % 3]) for n, name in enumerate(self.ids)
        ]
        stack = NEW._replace(library_version="5.24.0")  # a real release, whose layouts are known
        rows = [row(name, stack=stack, cores=4) for name in self.ids]
        asked = {"": {}, ", with an instance filter": {"instance": "trn2.48xlarge"}}
        for label, filters in asked.items():
            sides = [(params, State("local", None, estimator=estimator(rows, models)), []) for params in ({}, LONG)]
            for text in data.queries(self.ids, 2000):
                for params, state, samples in sides:
                    start = time.perf_counter()
                    tabs.page(state, {"q": text} | filters | params)
                    samples.append(1000 * (time.perf_counter() - start))
            assert "cores, trn2.48xlarge" in tabs.page(state, filters | LONG)["parts"]["rows"]
            plain, sized = (median(samples) for *_, samples in sides)
            tails = " and ".join(f"{quantiles(samples, n=20)[-1]:.1f}" for *_, samples in sides)
            figure = f"{sized:.2f} ms, {sized / plain:.1f}× the {plain:.2f} ms without (p95: {tails} ms)"
            report(f"A keystroke on the server with a workload{label}", figure, "", "1.5×", sized <= 1.5 * plain)

    def plan(self):
        models, samples = data.configured_models(), []
        stack = NEW._replace(library_version="5.24.0")  # a real release, whose layouts are known
        held = estimator([row(data.FIRST, stack=stack)], models)
        for number in range(2000):
            name = models[number % len(models)]["id"]
            workload = Workload(1024 + 61 * number, 1 + number % 32)  # never the same twice, to defeat caches
            start = time.perf_counter()
            answer = decide(Row(held, held.known.model(name), stack, workload=workload))
            plan.body(answer)
            samples.append(1000 * (time.perf_counter() - start))
            assert any(option.longest_context for option in answer.row.plan.options), f"{name} has only lower bounds"
        p95 = quantiles(samples, n=20)[-1]
        report("A plan and its rendering on the server, p95", f"{p95:.1f} ms", "", "5 ms", p95 < 5)

    def fleet(self):
        models, seconds = data.configured_models(), {}
        stack = NEW._replace(library_version="5.24.0")
        for count in (100, 1000):
            held = estimator([row(each["id"], stack=stack) for each in models], models)
            state, lookup = State("local", None, estimator=held), Lookup(Store(Settings(sample=True)))
            lines = (f"{models[n % len(models)]['id']},{2048 + 3 * n},{1 + n % 2},1" for n in range(count))
            content = "\n".join(["model,context,batch,replicas", *lines]).encode()
            start = time.perf_counter()
            wanted = checklist.read_models(state, content)
            listed = Checklist(state, stack, wanted, every_row=True)
            list(checklist.fill(lookup, listed))
            fleet = Fleet.of(listed, Terms.parse(held.catalog.stacks, StackChoice()))
            seconds[count] = time.perf_counter() - start
            assert fleet.cores_used >= count / 2, fleet.headline
        report("A fleet of 1,000 rows", f"{seconds[1000]:.2f} s", "", "1 s", seconds[1000] < 1)
        growth = seconds[1000] / seconds[100]
        report("A fleet of ten times the rows", f"{growth:.1f}×", "", "12×", growth < 12)

    def start(self):
        def seconds(**how):
            began = time.perf_counter()
            with Server(self.home, **how) as server:
                until(lambda: server.answers("/"))
                assert how or data.FIRST in server.answers("/ui/page").text
                return time.perf_counter() - began

        assert self.ours  # it leaves the last good copy
        pairs = [(seconds(), seconds(command=STOCK_APP)) for _ in range(7)]
        ours, bare = map(median, zip(*pairs, strict=True))
        report(
            "Process start to first table", f"{ours:.2f} s", f"{bare:.2f} s (a bare app)", "1 s more", ours - bare <= 1
        )

    def memory(self):
        hub = self.hub(data.thirty_stacks(self.ids))
        with Server(environment(self.folder / "thirty", hub), "--refresh", 2) as server:
            for stack in server.settled().http.get("/api/v1/stacks").json()["stacks"]:
                chosen = {
                    "compiler": stack["compiler"],
                    "library_version": stack["library_version"],
                    "model": data.FIRST,
                }
                for path in ("/ui/page", "/ui/detail", "/ui/script"):
                    server.http.get(path, params=chosen | {"view": "all"}).raise_for_status()
                server.http.get("/ui/details", params=chosen | {"model": self.ids[:25]}).raise_for_status()
            for number in range(3):
                hub.files = hub.files | {"README.md": bytes(number)}
                until(lambda: server.answers().json()["revision"] == hub.revision)
            status = Path(f"/proc/{server.settled().process.pid}/status").read_text()
        peak = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6
        report("Peak memory, 25,020 rows over 30 stacks", f"{peak:.0f} MB", "", "400 MB", peak < 400)

    def tenfold(self):
        def seconds(env):
            return float(subprocess.check_output([sys.executable, "-c", _TIME_LOAD], env=env, cwd=ROOT))

        env = environment(self.folder / "tenfold", self.hub(data.one_stack(data.names(100_000))))
        with Server(env) as server:
            slowest = max(in_browser.keystroke(self.browser, server.settled().url, OURS))
        assert self.ours
        small, large = map(median, zip(*[(seconds(self.home), seconds(env)) for _ in range(5)], strict=True))
        growth = f"{large:.2f} s, {large / small:.1f}× the {small:.2f} s of 10,000"
        report("Load time, 100,000 rows", growth, "", "about 10×", large <= 11 * small)
        report("Keystroke, 100,000 rows", f"{slowest:.0f} ms", "", "100 ms", slowest < 100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    chosen = parser.parse_args().scenarios or SCENARIOS
    if unknown := set(chosen) - set(SCENARIOS):
        parser.error(f"unknown: {', '.join(unknown)}")
    # The libraries were compiled when they were installed, so this app may keep its bytecode too.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with ExitStack() as held:
        bench = Bench(held)
        versions = f"Python {platform.python_version()}, Chromium {bench.browser.version}"
        print(f"{os.cpu_count()} {platform.machine()} cores, {versions}")
        print("\n| Measure | This app | Stock | Target | |\n|---|---|---|---|---|")
        for name in chosen:
            began = time.perf_counter()
            getattr(bench, name)()
            print(f"({name} took {time.perf_counter() - began:.0f} s)", file=sys.stderr)


if __name__ == "__main__":
    main()

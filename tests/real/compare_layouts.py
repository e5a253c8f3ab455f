"""Holds the app's figures against those that measure_cases.py found."""

from collections import Counter

from trainium_support.domain.dataset.config import excerpt_of, heads_in
from trainium_support.domain.errors import BadInput
from trainium_support.domain.estimates.layout import layout_of

WEIGHTS_WITHIN, CACHE_WITHIN = 0.1, 0.01


def compare(version, cases):
    """The faults, and a count of the kinds of answer. Each model is tried with its parameter count and without."""
    faults, tally = [], Counter()
    for case in cases:
        truths = {int(cores): truth for cores, truth in case["cores"].items()}
        if "weights" not in truths[1]:
            continue
        excerpt = excerpt_of(case["config"])
        for parameters in (None, truths[1]["weights"] // 2):
            try:
                layout = layout_of(excerpt, version, case["config"]["model_type"], parameters, heads_in(excerpt))
            except BadInput as refusal:
                faults += [f"{case['model']} runs, but: {refusal}"] * truths[1]["runs"]
                continue
            for cores, truth in truths.items() if truths[1]["runs"] else [(1, truths[1])]:
                found = _faults(layout, cores, truth, runs_at_all=truths[1]["runs"])
                faults += [f"{case['model']} on {cores}, with {parameters} parameters: {fault}" for fault in found]
                if parameters and truths[1]["runs"]:
                    tally["counts"] += 1
                    tally["definite"] += layout.splits(cores).state == "no" or _is_exact(layout, cores)
        tally["models"] += 1
        tally["that run"] += truths[1]["runs"]
        tally["exact on one core"] += truths[1]["runs"] and _is_exact(layout, 1)
    return faults, tally


def _is_exact(layout, cores):
    return layout.splits(cores).state == "yes" and layout.weights(cores).exact and layout.cache(cores, 1024, 1).exact


def _faults(layout, cores, truth, runs_at_all):
    if runs_at_all and not truth["runs"] and _is_exact(layout, cores):
        yield "it is said to split, but does not run"
    if truth["runs"] and layout.splits(cores).state == "no" and layout.sharding != "none":
        yield "it runs, but is said not to split"
    figures = [("weights", layout.weights(cores), truth.get("weights"), WEIGHTS_WITHIN)]
    if "token" in truth:
        figures.append(("cache for one token", layout.cache(cores, 1, 1), truth["token"], CACHE_WITHIN))
    if not all(ours.exact for _, ours, _, _ in figures):  # a plan then shows each of them as a lower bound
        figures[0] = ("weights", layout.weights(cores)._replace(exact=False), *figures[0][2:])
    for name, ours, real, within in figures if truth["runs"] or cores == 1 else ():
        if ours.bytes is not None and (abs(ours.bytes - real) > within * real if ours.exact else ours.bytes > real):
            yield f"{name}: {ours}, but really {real}"

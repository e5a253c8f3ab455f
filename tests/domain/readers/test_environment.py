"""Reading package listings, and choosing the nearest tested stack."""

import json
from contextlib import suppress
from dataclasses import astuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.dataset import load, parquet, row
from trainium_support.domain.dataset.catalog import Catalog
from trainium_support.domain.dataset.facts import HubData
from trainium_support.domain.dataset.stacks import Stack
from trainium_support.domain.errors import BadInput
from trainium_support.domain.readers.environment import match
from trainium_support.domain.readers.package_list import versions_in

CC, NEWER_CC = "2.28.7631.0+8f7b0cf5", "2.29.16866.0"
NATIVE = "torch-neuronx 2.14.3.0.1+b1b6c66"
FIRST = Stack("trn2", CC, "transformers", "5.20.2")
SECOND = Stack("trn2", CC, "transformers", "5.22.2")
THIRD = Stack("trn2", NEWER_CC, "transformers", "5.22.2")
FOURTH = Stack("trn2", NEWER_CC, "transformers", "5.27.0")
ON_TRN3 = FOURTH._replace(target="trn3")
PICTURES = Stack("trn2", NEWER_CC, "diffusers", "0.41.0")
NEVER_RUN = Stack("trn2", "2.30.1.0", "transformers", "5.27.0")
TESTED = (FIRST, SECOND, THIRD, FOURTH, ON_TRN3, PICTURES)
COLUMNS = {"accelerate": "1.15.0", "torch": "2.14.0", "python": "3.14.6", "neuron_driver": "2.31.7.0"}
ROWS = [*(row("acme/m", stack=stack, **COLUMNS) for stack in TESTED), row("acme/m", "EXCLUDED", NEVER_RUN)]
CATALOG = Catalog(load(parquet(ROWS)).runs, HubData())

PACKAGES = {"neuronx-cc": CC, "sentence-transformers": "6.0.0", "torch": "2.13.0", "transformers": "5.22.2"}
PACKAGES |= {"transformers-neuronx": "0.13.1", "torch-neuronx": "2.14.3.0.1+b1b6c66"}


def each(line, between="\n"):
    return between.join(line.format(name, version) for name, version in PACKAGES.items())


RECORDS = [{"name": name, "version": version, "latest_version": "9.9"} for name, version in PACKAGES.items()]
LISTINGS = {
    "pip freeze": each("{}=={}"),
    "underscores and capitals": each("{}=={}").replace("-", "_").title().replace(CC.title(), CC),
    "pip list": "Package   Version\n--------- -------\n" + each("{:30} {}") + "\n[notice] pip 25.1 -> 26.0",
    "pip list, json": json.dumps(RECORDS),
    "json in a report": f"My packages:\n```json\n{json.dumps(RECORDS, indent=2, sort_keys=True)}\n```",
    "pip show": each(
        "Name: {}\nVersion: {}\nSummary: For Python 3.9 and torch 1.1\nMetadata-Version: 2.4\nRequires: torch",
        "\n---\n",
    ),
    "conda list": "# packages in environment at /opt/conda:\n# Name  Version  Build\n" + each("{}  {}  pypi_0  pypi"),
    "conda export": each("{}={}=pypi_0").replace("torch=", "pytorch="),
    "conda yaml": "name: work\ndependencies:\n  - pip=25.1=py_0\n  - pip:\n" + each("      - {}=={}"),
    "table": "| Package | Version |\n|---|---|\n" + each("| `{}` | {} |"),
    "bullets": each("- **{}** version: `{}`"),
    "quoted": each("> {} {}"),
    "colours": each("\x1b[01;31m\x1b[K{}\x1b[m\x1b[K   {}"),
    "extras": each("{}[torch,dev]=={} \\\n    --hash=sha256:ab"),
    "a lock file": each('[[package]]\nname = "{}"\nversion = "{}"\n'),
    "one line": each("{}=={}", ", "),
    "pip's own words": "Collecting transformers==5.1.0\nSuccessfully installed " + each("{}-{}", " "),
    "wheels": f"neuronx-cc @ file:///w/neuronx_cc-{CC.replace('+', '%2B')}-cp314-cp314-linux_x86_64.whl\n"
    "# Editable install with no version control (transformers==5.22.2)\n-e /src\ntorch==2.13.0\n"
    "torch_neuronx==2.14.3.0.1",
    "bug report": "### Release version\n\n```shell\n(env) me@box:~$ pip install transformers==5.27.0\n"
    "me@box:~$ apt list --installed | grep neuron; pip list | grep -e neuron -e torch\n"
    "aws-neuronx-tools/unknown,now 2.33.38.0 amd64 [installed]\n"
    + each("{:24}{}")
    + "\n# transformers==5.20.2\n```\nIt worked with transformers 5.20.2, and peft requires torch==2.1.",
}


def matched(text):
    return match(text.encode(), CATALOG)


@pytest.mark.parametrize("name", LISTINGS)
def test_every_format_gives_the_same_answer(name):
    found = matched(LISTINGS[name])
    assert (found.stack, found.exact, [*map(astuple, found.differences)]) == (
        SECOND,
        True,
        [("torch", "2.13.0", "2.14.0")],
    )
    assert found.note == (
        "Your versions were tested: neuronx-cc 2.28 and Transformers 5.22.2 on trn2 (Neuron SDK 2.33). "
        "Your results may differ, because you have another version of torch."
    )


def test_an_sdk_number_given_as_the_compiler():
    found = matched("neuronx-cc 2.33\ntransformers 5.22.2")
    assert (found.stack, found.exact) == (SECOND, False) and "number of a Neuron SDK" in found.note
    assert matched("neuronx-cc 2.33.100.0\ntransformers 5.22.2").stack == THIRD


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_listing_saved_on_windows(encoding):
    assert match(each("{}=={}", "\r\n").encode(encoding), CATALOG).exact


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("aws-neuronx-dkms/unknown,now 2.30.2.0 all [installed,upgradable to: 2.32.6.0]", ["2.30.2.0"]),
        ("aws-neuronx-dkms/unknown 2.32.6.0 all [upgradable from: 2.30.2.0]", ["2.30.2.0"]),
        ("ii  aws-neuronx-dkms:amd64   2.30.2.0   amd64   the driver", ["2.30.2.0"]),
        ("rc  aws-neuronx-dkms   2.30.2.0   amd64   the driver", []),
        ("aws-neuronx-dkms-2.30.2.0-dkms.noarch", ["2.30.2.0"]),
        ("aws-neuronx-dkms.noarch   2.30.2.0-dkms   @neuron", ["2.30.2.0"]),
        ("Name        : aws-neuronx-dkms\nEpoch       : 0\nVersion     : 2.30.2.0", ["2.30.2.0"]),
        (f"NeuronX Compiler version {CC}\n\nPython version 3.12.3\nNumPy version 2.1", [CC, "3.12.3"]),
        ("transformers==5.25.0.dev0 ; python_version >= '3.10'", ["5.25.0.dev0"]),
        ("- Sentence Transformers version: 6.0.0", []),
        ("Location: /opt/env/lib/python3.14/site-packages", []),
        *((f"transformers{wish}", []) for wish in (">=5.1", "~=5.1", "==5.22.*", "!=5.1", " @ git+https://x/y@5.1")),
    ],
)
def test_only_what_is_installed_is_read(line, expected):
    found = versions_in(line, ["aws-neuronx-dkms", "neuronx-cc", "python", "transformers"])
    assert [version for versions in found.values() for version in versions] == expected


@pytest.mark.parametrize(
    ("text", "stack", "exact", "words"),
    [
        ("neuronx-cc 2.28.7631.0\ntransformers 5.20.2", FIRST, True, "only with torch-neuronx"),
        (f"neuronx-cc {NEWER_CC}+abc\ntransformers 5.27\n{NATIVE}", FOURTH, True, "were tested"),
        ("neuronx-cc 2.28.7631.0+other\ntransformers 5.22.2", SECOND, False, "another version of neuronx-cc."),
        (f"neuronx-cc {NEWER_CC}\ntransformers 5.23.1", THIRD, False, "another version of transformers."),
        (f"neuronx-cc {NEWER_CC}\ntransformers 5.26.0", FOURTH, False, "nearest"),
        (f"neuronx-cc {NEWER_CC}\ntransformers 5.27.0.dev0", FOURTH, False, "nearest"),
        (f"neuronx-cc {CC}\ntransformers 5.27.0", SECOND, False, "nearest"),
        ("neuronx-cc 2.9.0.40\ntransformers 4.57.1", FIRST, False, "neuronx-cc and transformers"),
        ("neuronx-cc 2.30.1.0\ntransformers 5.27.0", FOURTH, False, "nearest"),
        (f"neuronx-cc {CC}", SECOND, False, "no version of transformers"),
        ("transformers 5.20.2", FIRST, False, "no version of neuronx-cc"),
        ("Neuron SDK 2.33.1, transformers 5.22.2", SECOND, False, "no version of neuronx-cc"),
        (f"neuronx-cc {NEWER_CC}\ndiffusers 0.41.0\ntransformers 5.25.0", FOURTH, False, "For Diffusers models"),
        (f"neuronx-cc {NEWER_CC}\ndiffusers 0.41.0\n{NATIVE}", PICTURES, True, "were tested"),
        (f"neuronxcc=={CC}\ntransformers 5.20.2\n{NATIVE}", FIRST, True, "were tested"),
        (f"neuronx-cc {NEWER_CC}\ndiffusers 0.41.0\ntransformers 5.27.0", FOURTH, True, "Transformers"),
        (f"On a trn3.48xlarge\nneuronx-cc {NEWER_CC}\ntransformers 5.27.0", ON_TRN3, True, "on trn3"),
        (f"inf2.xlarge\nneuronx-cc {NEWER_CC}\ntransformers 5.27.0", FOURTH, False, "say nothing about inf2"),
        (f"neuronx-cc {CC}\ntransformers 5.22.2\ntransformers 5.20.2", FIRST, True, "several versions of transformers"),
    ],
)
def test_the_nearest_stack(text, stack, exact, words):
    found = matched(text)
    assert (found.stack, found.exact) == (stack, exact) and words in found.note


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("torch_xla==2.9.0", "only with torch-neuronx 2.13"),
        ("libneuronxla 2.2.1.0", "only with torch-neuronx 2.13"),
        ("torch-neuronx 2.9.0.2.11.1+abc", "2.9.0.2.11.1+abc belongs to AWS's older PyTorch backend (XLA)"),
        ("torch 2.14.0", "only with torch-neuronx"),
    ],
)
def test_the_tested_versions_with_another_backend_or_none_were_not_tested(more, words):
    found = matched(f"neuronx-cc {CC}\ntransformers 5.22.2\n{more}")
    assert (found.stack, found.exact) == (SECOND, False)
    assert words in found.note and "were tested" not in found.note


@pytest.mark.parametrize("backend", [NATIVE, "torch-neuronx 2.13.3.1.1+abc"])
@pytest.mark.parametrize("beside", ["", "torch_xla==2.9.0\nlibneuronxla 2.2.1.0"])
def test_the_native_backend_is_native_whatever_is_beside_it(backend, beside):
    found = matched(f"neuronx-cc {CC}\ntransformers 5.22.2\n{backend}\n{beside}")
    assert (found.stack, found.exact) == (SECOND, True) and "XLA" not in found.note


@pytest.mark.parametrize(
    ("version", "same"),
    [("2.14.3.0.63830+b1b6c66", True), ("2.14.3.0.1+0000000", False), ("2.14.3.1.1+b1b6c66", False)],
)
def test_builds_that_differ_only_in_their_counter_are_the_same(version, same):
    assert (not matched(f"neuronx-cc {CC}\ntorch-neuronx {version}").differences) == same


def test_differences_are_among_the_packages_listed():
    text = "neuronx-cc 2.27.1.0\ntorch 2.14.0+cpu\nnumpy 1.0\nPython 3.12.3\naws-neuronx-dkms 2.30.2.0\nnki 0.1.0"
    assert [*map(astuple, matched(text).differences)] == [
        ("neuronx-cc", "2.27.1.0", CC),
        ("python", "3.12.3", "3.14.6"),
        ("aws-neuronx-dkms", "2.30.2.0", "2.31.7.0"),
    ]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b" \n", "is empty"),
        (b"numpy==2.1\ntransformers>=5", "no installed version of neuronx-cc or Diffusers or Transformers. Give"),
        (b"aws-neuronx-dkms/unknown,now 2.30.2.0 all [installed]", "only of aws-neuronx-dkms"),
        (b"2.33\n", "number of a Neuron SDK"),
        (b"%PDF-1.7", "PDF"),
    ],
)
def test_a_listing_with_nothing_to_match_is_refused_with_the_cause(content, words):
    with pytest.raises(BadInput, match=words):
        match(content, CATALOG)


PIECES = [*PACKAGES, *PACKAGES.values(), *' \n=-.+|{}":', "Name: ", "Version: ", '"name"', "9" * 5000, "sdk ", "٣.٣"]


@given(st.binary() | st.lists(st.sampled_from(PIECES), max_size=40).map(lambda pieces: "".join(pieces).encode()))
def test_any_input_is_matched_or_refused(content):
    with suppress(BadInput):
        found = match(content, CATALOG)
        assert found.stack in TESTED and (found.exact or not found.note.startswith("Your stack"))


@given(st.sampled_from(TESTED), st.lists(st.from_regex(r"[a-z]{1,8}-(torch|transformers)==\d\.\d", fullmatch=True)))
def test_a_stacks_own_versions_match_it_among_any_others(stack, others):
    lines = [f"{stack.target}.48xlarge", f"neuronx-cc=={stack.compiler}", f"{stack.library}=={stack.library_version}"]
    found = matched("\n".join([*others, *lines, *others]))
    assert (found.stack, found.exact, found.differences) == (stack, True, [])

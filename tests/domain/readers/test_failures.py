import gzip
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.dataset import SORT_ERROR
from trainium_support.domain import limits
from trainium_support.domain.errors import BadInput
from trainium_support.domain.readers.failures import KINDS, LINE_CHARS, classify, failure_in
from trainium_support.domain.readers.failures.failure import NO_ERROR
from trainium_support.domain.readers.failures.kinds import SPECIAL_CASES

TRACEBACK = 'Traceback (most recent call last):\n  File "x.py", line 1\n    raise error\nValueError: bad shape\n'


@pytest.mark.parametrize(
    ("error", "kind", "code", "line", "has_page"),
    [
        (SORT_ERROR, "operator_unsupported", "NCC_EVRF029", "[NCC_EVRF029] sort is unsupported", False),
        ('x\nerror message="[NCC_EOOM001] 31GB"', "out_of_memory", "NCC_EOOM001", "[NCC_EOOM001] 31GB", True),
        ("[INTERNAL_ERROR] [NCC_IBTN006] x", "compiler_bug", "NCC_IBTN006", None, False),
        ("[INTERNAL_ERROR] [NCC_EBVF030] x", "graph_too_large", "NCC_EBVF030", None, True),
        ("[NCC_EVRF018] x", "operator_unsupported", "NCC_EVRF018", None, True),
        ("[NCC_ESPP004] x", "dtype_unsupported", "NCC_ESPP004", None, True),
        ("[NCC_EMOD023] x", "dynamic_shapes", "NCC_EMOD023", None, False),
        ("[NCC_EARG001] x", "core_mismatch", "NCC_EARG001", None, True),
        ("LOAD FAILED: RuntimeError: NRT_RESOURCE", "out_of_memory", None, None, False),
        ("Failed to allocate 2GB (usage: tensors) on ND 0:NC 0", "out_of_memory", None, None, False),
        ("rank 1: NRT_EXEC_BAD_STATE", "runtime", None, None, False),
        ("LOAD FAILED after 2s: KeyError: 'x'", "model_loading", None, None, False),
        (f"LOAD FAILED\n{TRACEBACK}", "model_loading", None, "ValueError: bad shape", False),
        ("noise\n[NCC_EZZZ999] new\nnoise", "compile_failed", "NCC_EZZZ999", "[NCC_EZZZ999] new", False),
        (
            'LOAD FAILED: Error: x;\nerror message="[NCC_EXYZ123] y"',
            "compile_failed",
            "NCC_EXYZ123",
            "[NCC_EXYZ123] y",
            False,
        ),
        ("[NCC_EXYZ123] y\ncc terminated abnormally", "compiler_bug", "NCC_EXYZ123", "[NCC_EXYZ123] y", False),
        ("[rank0]: ValueError: x\nerrors.ChildFailedError:", "other", None, "[rank0]: ValueError: x", False),
        (TRACEBACK + TRACEBACK.replace("ValueError", "a.Timeout"), "other", None, "a.Timeout: bad shape", False),
        (TRACEBACK.replace("error", '"NRT_RESOURCE"'), "other", None, "ValueError: bad shape", False),
        ("NCC_INFO=1", "other", None, None, False),
        (f"{TRACEBACK}cleaning up\n", "other", None, "ValueError: bad shape", False),
    ],
)
def test_failures(error, kind, code, line, has_page):
    failure = classify(error)
    assert (failure.kind.name, failure.code, failure.line) == (kind, code, line or error)
    assert failure.url.endswith(f"/error-codes/{code[4:]}.html") if has_page else failure.url is None


@given(st.text())
def test_any_error_gives_one_clean_line(text):
    line = classify(text).line
    assert line and "\n" not in line and "\x1b" not in line


def raising(exception, prefix=""):
    lines = [
        "Traceback (most recent call last):",
        '  File "serve.py", line 7, in go',
        "    go()",
        *exception.split("\n"),
    ]
    return "".join(f"{prefix}{line}\n" for line in lines)


def runtime(where, message):
    return f"2026-Nov-09 08:15:02.004417  310:344   ERROR  {where:<44} {message}\n"


def torchrun(first, others=""):
    summary = f"==========\nserve.py FAILED\nFailures:\n{others}\nRoot Cause (first observed failure):\n[0]:\n{first}"
    return raising(f"torch.distributed.elastic.multiprocessing.errors.ChildFailedError: \n{summary}\n==========")


KILLED_RANK = "  exitcode  : -9 (pid: 51)\n  traceback : Signal 9 (SIGKILL) received by PID 51"
FROM = "\nThe above exception was the direct cause of the following exception:\n\n"
DURING = "\nDuring handling of the above exception, another exception occurred:\n\n"
NO_START = raising("RuntimeError: The PyTorch Neuron Runtime could not be initialized.")
NO_GRAPH = raising("RuntimeError: neuronx-cc failed with 70")
KEY_ERROR = raising("KeyError: 'window'")
HALF_A_HEAD = "RuntimeError: shape '[2, 9, -1, 64]' is invalid for input of size 576"
NOT_COMPILED = raising("RuntimeError: Compilation error occurred on Neuron for operation=aten::add;")
NOTEBOOK = """-----------
TypeError          Traceback (most recent call last)
Cell In[3], line 2
      1 # may end in NRT_RESOURCE
----> 2 load("No space left on device")

TypeError: load() takes no text
"""
NOISE = "2026-11-09 08:15:01.000120:  310  INFO ||NEURON_CACHE||: graph 12 is in the cache\n"
LOGS = [
    ("host_memory", "RuntimeError: neuronx-cc failed with -9", raising("RuntimeError: neuronx-cc failed with -9")),
    ("host_memory", "Killed", "step 2\nKilled"),
    ("host_memory", "Killed", "Loading:  50%|##   | 1/2 [00:09<00:09,  9.1s/it]Killed"),
    ("host_memory", "go.sh: line 4:  812 Killed", "go.sh: line 4:  812 Killed      python3 serve.py"),
    ("host_memory", "[F137]", f"2026-11-09T08:15:02Z [F137] neuronx-cc was forcibly killed\n{NO_GRAPH}"),
    ("host_memory", "traceback : Signal 9", raising("RuntimeError: Connection closed by peer") + torchrun(KILLED_RANK)),
    ("host_memory", "Failed to alloc HOST", runtime("TDRV:mem", "Failed to alloc HOST memory: 9") + "NRT_RESOURCE"),
    ("host_memory", "status NRT_FAIL_HOST", "status NRT_FAIL_HOST_MEM_ALLOC"),
    ("host_memory", "MemoryError", raising("MemoryError")),
    ("no_device", "No neuron device", runtime("TDRV:info", "No neuron device available") + NO_START),
    ("no_device", "Could not open the nd2", runtime("TDRV:init", "Could not open the nd2") + NO_START),
    ("device_busy", "NeuronCore(s) not", runtime("NRT:cores", "NeuronCore(s) not available - Requested:2") + NO_START),
    ("device_busy", "RuntimeError: NRT_EXEC_NC_BUSY", raising("RuntimeError: NRT_EXEC_NC_BUSY")),
    ("installation", "OSError: libx.so", raising("OSError: libx.so: cannot open shared object") + FROM + KEY_ERROR),
    ("installation", "ModuleNotFoundError", raising("ModuleNotFoundError: No module named 'torch_neuronx'")),
    ("installation", "ImportError: This needs timm", raising("ImportError: \nThis needs timm.")),
    ("installation", "It requires Neuron", runtime("NRT:init", "It requires Neuron Driver version 3") + NO_START),
    ("installation", "sh: 1: neuronx-cc", "sh: 1: neuronx-cc: not found\n" + NO_GRAPH.replace("70", "127")),
    ("hub_access", "Cannot access gated", raising("errors.GatedRepoError: 403\n\nCannot access gated repo for url x")),
    ("hub_access", "errors.RevisionNotFoundError", raising("errors.RevisionNotFoundError: 404")),
    ("disk_full", "OSError: [Errno 28]", raising("OSError: [Errno 28] No space left on device") + DURING + NO_GRAPH),
    ("disk_full", "SafetensorError", raising("SafetensorError: No space left on device (os error 28)")),
    ("model_loading", "ValueError: tokenizer", raising("ValueError: tokenizer.chat_template is not set")),
    ("model_loading", "ValueError: `Elk`", raising("ValueError: `Elk` has no `tp_plan`.")),
    (
        "operator_unsupported",
        "Unsupported Cus",
        f"ERROR 5 [NeuronAssert]: Unsupported CustomCall target: Z\n{NO_GRAPH}",
    ),
    ("out_of_memory", "Failed to alloc DEV", runtime("TDRV:mem", "Failed to alloc DEVICE memory: 9") + KEY_ERROR),
    ("out_of_memory", "[NCC_EOOM002]", f"[NCC_EOOM002] too much\n{NO_GRAPH}{torchrun(KILLED_RANK)}"),
    ("compiler_bug", "[TEN404]", f"2026-11-09T08:15:02Z [TEN404] Internal tensorizer error: x\n{NO_GRAPH}"),
    ("runtime", "odd state", runtime("NRT:init", "odd state") + runtime("NRT:init", "giving up") + NO_START),
    ("runtime", "odd state", runtime("NRT:init", "odd state")),
    ("out_of_memory", "NRT_RESOURCE", runtime("NRT:nrt_infodump", "NRT_RESOURCE") + runtime("NRT:nrt_infodump", "2")),
    ("compiler_bug", "[TEN404]", f"Failed compilation with {['cc'] * 99}: 08:15:02Z [TEN404] Internal error"),
    ("host_memory", "zsh: killed", "zsh: killed     python3 serve.py"),
    ("host_memory", "RuntimeError: worker", raising("RuntimeError: worker 2 is killed by signal: Killed.")),
    ("installation", "AttributeError", raising("AttributeError: module 'torch' has no attribute 'neuron'")),
    ("other", "RuntimeError: odd", "skipping libcuda.so: cannot open shared object\n" + raising("RuntimeError: odd")),
    ("other", "KeyError", f"{KEY_ERROR}Exception ignored in: <function __del__>\n{raising('AttributeError: x')}"),
    ("other", "KeyError", KEY_ERROR + raising("KeyboardInterrupt")),
    ("other", "KeyError", f"warning [NCC_IXYZ001] slow\n  warnings.warn('NRT_RESOURCE is low')\n{KEY_ERROR}"),
    ("compile_failed", "the pass gave up", f"ERROR 5 [Backend]: the pass gave up\n{NO_GRAPH}"),
    ("compile_failed", "RuntimeError: neuronx-cc failed with 70", NO_GRAPH),
    ("other", "error: RPC failed", "error: RPC failed; stream closed: INTERNAL_ERROR (err 2)\nfatal: early EOF"),
    ("other", "RuntimeError: cuDNN", raising("RuntimeError: cuDNN error: CUDNN_STATUS_INTERNAL_ERROR")),
    ("other", "torch.OutOfMemoryError", raising("torch.OutOfMemoryError: CUDA out of memory.")),
    ("other", "KeyError", f"WARNING [NCC_EVRF029] sort runs on the host\n{KEY_ERROR}"),
    ("other", "KeyError", f"{KEY_ERROR}x.py:3: UserWarning: Not enough free disk space to download the file."),
    ("other", "KeyError", f"2026-11-09 08:15:02.1: W dso.cc:6] libcuda.so: cannot open shared object\n{KEY_ERROR}"),
    ("other", "KeyError", KEY_ERROR + raising("ValueError: NRT_RESOURCE", "W1109 08:15:02.1 310 x.py:9] ")),
    ("other", "KeyError", raising("ModuleNotFoundError: No module named 'extra'") + "carrying on\n" + KEY_ERROR),
    ("other", "KeyError", KEY_ERROR + FROM + raising("RuntimeError: the worker stopped")),
    ("other", "KeyError", KEY_ERROR + raising("RuntimeError: NRT_TIMEOUT", "[rank1]: ")),
    ("other", "KeyError", KEY_ERROR + torchrun("  exitcode  : 1 (pid: 50)", others=KILLED_RANK)),
    ("other", "KeyError", json.dumps({"level": "error", "trace": KEY_ERROR})),
    ("other", "ValueError: say it", KEY_ERROR + FROM + raising("ValueError: say it better")),
    ("other", "TypeError: load()", NOTEBOOK),
    ("host_memory", "RuntimeError: neuronxcc failed", raising("RuntimeError: neuronxcc failed with -9")),
    ("launch", "KeyError: 'LOCAL_RANK'", raising("KeyError: 'LOCAL_RANK'")),
    ("launch", "DistStoreError", raising("DistStoreError: Timed out after 9 seconds waiting for clients. 1/4 joined")),
    ("sharding", "RuntimeError: shape", raising(HALF_A_HEAD, "[rank0]: ") + torchrun("  exitcode  : 1")),
    ("other", "RuntimeError: shape", raising(HALF_A_HEAD)),
    ("other", "RuntimeError: shape", f"[support][rank0] GENERATE FAILED after 2s: {HALF_A_HEAD}"),
    ("other", "RuntimeError: shape", raising(HALF_A_HEAD.replace("2, 9, -1, 64", "3, 3"), "[rank1]: ")),
    (
        "wrong_device",
        "RuntimeError: Non-",
        raising("RuntimeError: Non-scalar tensor arg1 is on cpu device, expected neuron"),
    ),
    (
        "runtime",
        "RuntimeError: Failed to",
        raising("RuntimeError: Failed to execute the model status=5 message=Timeout"),
    ),
    ("compile_failed", "no free bank", f'{NOT_COMPILED}error message="COMPILATION FAILED: no free bank"'),
    ("compile_failed", "no free bank", f'{NOT_COMPILED}error message="no free bank"'),
    ("operator_unsupported", "Operation topk", "Operation topk is not supported on trn3"),
    # Errors that the program outlived.
    ("other", "KeyError", f"ERROR: NRT_RESOURCE\nWARNING: retrying with a batch of 1\n{KEY_ERROR}"),
    ("other", "KeyError", f"{raising('MemoryError')}the batch is now 1\nstep 1\n{KEY_ERROR}"),
    ("other", "KeyError", f"the last job ended in std::bad_alloc\nstep 1\n{KEY_ERROR}"),
    (
        "runtime",
        "RuntimeError: NRT_T",
        f"[NCC_EOOM001] x\nfalling back to eager\n{raising('RuntimeError: NRT_TIMEOUT')}",
    ),
    ("out_of_memory", "NRT_RESOURCE", f"ERROR: NRT_RESOURCE\nretrying\n{raising('RuntimeError: giving up')}"),
    ("out_of_memory", "[NCC_EOOM001]", f"[NCC_EOOM001] x\nsee log.txt\n{raising('AssertionError: no graph')}"),
    ("host_memory", "MemoryError", f"{raising('MemoryError')}step 1\n{raising('ValueError: x', '[rank1]: ')}"),
    ("host_memory", "MemoryError", f"{raising('MemoryError')}step 1\n{raising('EOFError')}"),
    ("other", "KeyError", " ".join(f"WARNING [NCC_IXYZ001] slow {KEY_ERROR}".split())),
    ("other", "RuntimeError: odd", f"retrying after std::bad_alloc\n{raising('RuntimeError: odd')}"),
    (
        "disk_full",
        "OSError",
        f"{raising('OSError: No space left on device')}tidying\n{raising('FileNotFoundError: x')}",
    ),
    ("other", "KeyError", json.dumps({"trace": " ".join(KEY_ERROR.split())})),
    ("graph_too_large", "[NCC_EBVF030]", "[NCC_EBVF030] x\nOK on 1 Trainium core: generated 'Paris'"),
    # The starter's last line.
    ("host_memory", "A process", "FAILED on 1 CPU rank: A process stopped with code -9. If nothing above says why"),
    ("other", "KeyError", f"{KEY_ERROR}FAILED on 1 CPU rank: A process stopped with code 1. If nothing above says why"),
    ("installation", "torch-neuronx is", "FAILED on 4 Trainium cores: torch-neuronx is not installed. To rehearse"),
    ("sharding", "ValueError: 3 ranks", "FAILED on 3 CPU ranks: ValueError: 3 ranks cannot share 8 key-value heads."),
    ("sharding", "RuntimeError: shape", f"FAILED on 16 Trainium cores: {HALF_A_HEAD}"),
]


@pytest.mark.parametrize(("kind", "cause", "log"), LOGS, ids=[f"{n}-{case[0]}" for n, case in enumerate(LOGS)])
@pytest.mark.parametrize("noise", ["", NOISE * 700], ids=["alone", "in a long log"])
def test_logs_as_users_paste_them(kind, cause, log, noise):
    failure = failure_in(f"{noise}{log}\n{noise}".encode())
    assert (failure.kind, failure.cause[: len(cause)]) == (KINDS[kind], cause)


@pytest.mark.parametrize(
    "prefix",
    [
        *("[rank3]: ", "[default0]:[rank0]: ", "[1,0]<stderr>:", "2026-11-09T08:15:02.1234567Z ", "web-1  | ", "E   "),
        *("(EngineCore pid=7) ERROR 11-09 08:15:02 [core.py:9] ", "11/09/2026 08:15:02 AM ERROR 77 [neuronx-cc]: "),
        *(
            "> ",
            "    | ",
            "3: ",
            "#12 3.456 ",
            "Nov  9 08:15:02 host python[7]: ",
            "2026-11-09 08:15:02,1 - a - ERROR - ",
        ),
        "[rank0]:E1109 08:15:02.100000 310 torch/x.py:12] ",
    ],
)
def test_a_pasted_traceback_is_like_the_runs_that_ended_in_its_exception(prefix):
    pasted = classify(raising("lib.errors.ShapeError: got 12 heads in /home/me/x", prefix).replace("go()", "NRT_EXEC_"))
    assert pasted.cause == "lib.errors.ShapeError: got 12 heads in /home/me/x"
    for stage in ("[support][rank0] GENERATE FAILED after 1.5s", "LOAD FAILED on rank 2"):
        assert classify(f"{stage}: ShapeError: got 40 heads in /tmp/y").key == pasted.key
        assert classify(f"{stage}: ShapeError: got 40 layers in /tmp/y").key != pasted.key


@pytest.mark.parametrize(
    "log",
    [
        KEY_ERROR.replace("go()", 'raise OSError("No space left on device")'),
        KEY_ERROR + FROM + raising("ValueError: say it better"),
        raising(HALF_A_HEAD, "[rank2]: "),
        raising("OSError: libx.so: cannot open shared object") + FROM + KEY_ERROR,
        KEY_ERROR.replace("    go()\n", '    go()\n  File "deep.py", line 2, in go\n' * 200),
    ],
    ids=range(5),
)
@pytest.mark.parametrize("joint", [" ", "\t", "#012"])
def test_a_traceback_on_one_line_reads_like_the_original(log, joint):
    found, original = classify("job 3 ended: " + log.strip().replace("\n", joint)), classify(log)
    assert (found.kind, found.cause) == (original.kind, original.cause)


def test_torchruns_summary_on_one_line():
    assert classify(" ".join(torchrun(KILLED_RANK).split())).kind.name == "host_memory"
    assert classify(" ".join(torchrun("exitcode : 1", others=KILLED_RANK).split())).kind.name == "other"


@pytest.mark.parametrize(
    ("log", "kind", "advice"),
    [
        (
            raising("HfHubHTTPError: 403 Forbidden: Please enable access to public gated repositories in your settings")
            + FROM
            + raising("OSError: We couldn't connect to 'https://huggingface.co' to load the files"),
            "hub_access",
            "lacks permission for gated",
        ),
        ('Repository Not Found for url: x.\nUser Access Token "ci" is expired', "hub_access", "expired"),
        ("Cannot access gated repo for url x", "hub_access", "ask for access"),
        ("FAILED on 1 Trainium core: ValueError: The model ran, but generated no text.", "other", "--cpu"),
        ("std::bad_alloc, retrying\nOK on 1 CPU rank: generated 'Paris'", "other", "finished without an error"),
    ],
)
def test_advice_that_fits_the_log(log, kind, advice):
    found = failure_in(log.encode()).kind
    assert found.name == kind and advice in found.explanation


def test_no_advice_counts_on_another_compiler_existing():
    assert not [kind for kind in KINDS.values() if re.search("newer|another compiler|upgrade", kind.explanation)]


def test_a_key_is_the_same_in_every_process_and_tells_missing_packages_apart():
    assert classify("[NCC_EOOM001] x").key == "372b109447e2"
    assert len({classify(f"ModuleNotFoundError: No module named '{name}'").key for name in ("timm", "einops")}) == 2


@pytest.mark.parametrize("text", ["EOOM001", " eoom001\n", "[ncc_eoom001]", "I got EOOM001 today"])
def test_a_bare_code(text):
    assert classify(text).signature == ("out_of_memory", "NCC_EOOM001")


def test_every_documented_code_has_one_kind_and_a_link():
    documented = [(code, kind) for kind in KINDS.values() for code in kind.documented.split()]
    assert len(dict(documented)) == len(documented) == 65
    for code, kind in documented:
        failure = classify(f"[INTERNAL_ERROR] [NCC_{code}] x")
        assert failure.kind == kind and failure.url.endswith(f"/{code}.html")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_logs_as_windows_saves_them(encoding):
    log = ("é 10%\r20%\r\x1b[31m" + KEY_ERROR).replace("\n", "\r\n")
    assert failure_in(log.encode(encoding)).line == "KeyError: 'window'"


def test_a_log_that_was_cut_short_or_holds_stray_bytes_is_still_read():
    for content in (KEY_ERROR.encode("utf-16")[:-1], KEY_ERROR.encode() + b"\0\0\0\xe2\x96"):
        assert failure_in(content).line.startswith("KeyError: 'window'")


@pytest.mark.parametrize(
    ("content", "words"),
    [(b" \n", "empty"), (gzip.compress(b"Killed", mtime=0), "gzip"), (b"\x7fELF" + bytes(range(256)), "binary")],
)
def test_what_is_no_log_is_refused(content, words):
    with pytest.raises(BadInput, match=words):
        failure_in(content)


def test_a_log_with_no_error_says_so():
    assert failure_in(f"{NOISE}using the default cache\ndone".encode()).kind.label == "No error found"


@pytest.mark.parametrize(
    ("filler", "size"),
    [(NOISE, 400_000), ("[", 400_000), ("WARNING [NCC_EOOM001] close to the limit\n", limits.LOG_BYTES)],
)
def test_the_cause_is_found_in_the_middle_of_a_large_log(filler, size):
    half = filler * (size // 2 // len(filler))
    failure = classify(f"{half}ERROR [NCC_EOOM001] too much{filler[-1]}{half}")
    assert failure.code == "NCC_EOOM001" and "too much" in failure.line


PIECES = sorted({piece for *_, log in LOGS for piece in re.split(r"(\W)", log)} | {"\ud800", "\x1b[", "\x85", "\r"})


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from([1, 1, 1, 200]))
def test_any_mix_of_log_pieces_gives_one_short_line_and_a_key(text, times):
    failure = classify(text * times)
    assert len(failure.line.splitlines()) == 1 and len(failure.line) <= LINE_CHARS
    assert failure.cause and re.fullmatch("[0-9a-f]{12}", failure.key)


def test_a_dry_run_that_does_not_fit_is_out_of_memory():
    log = b"FAILED on 4 ranks of a dry run: It does not fit: one core would hold 30.0 GB of its 25.8 GB."
    assert failure_in(log).kind.name == "out_of_memory"


def test_the_starters_mismatch_is_named():
    log = b"FAILED on 1 Trainium core: The output differs from the CPU's: token 3 of 32."
    assert failure_in(log).kind.label == "Wrong output"


def test_an_explanation_is_short_enough_to_head_the_panel():
    assert not [
        kind.label for kind in (*KINDS.values(), *SPECIAL_CASES, NO_ERROR) if len(kind.explanation.split()) > 30
    ]


@pytest.mark.parametrize(
    "log",
    [
        "NEFF version: 2.0, features: 0x100 are not supported",
        "2026-Oct-01 10:00:00.1 7:7 ERROR  NEFF:neff_parse  NEFF version: 2.0, features: 0x8 are not supported.\n"
        "2026-Oct-01 10:00:00.2 7:7 ERROR  NMGR:kmgr_load_nn_post_metrics  Failed to load NN: x.neff, err: 10\n"
        'Traceback (most recent call last):\n  File "x.py", line 1\nRuntimeError: Could not load the model status=10',
    ],
)
def test_a_runtime_older_than_the_compiler_is_a_broken_installation(log):
    failure = failure_in(log.encode())
    assert (failure.kind.name, classify(log).kind.name) == ("installation", "installation")
    assert "NEFF version" in failure.line and "aws-neuronx-runtime-lib" in failure.kind.explanation


@pytest.mark.parametrize("text", ["CUDA out of memory", "shapes differ\n", "step 1\nCUDA out of memory.\nSee the docs"])
def test_a_bare_message_is_an_error_even_if_it_is_not_recognized(text):
    assert failure_in(text.encode()).kind is KINDS["other"]

"""The kinds of failure: what each means, what to do about it, and how a log shows it.

The patterns are also run by RE2 (see log.py), so they use no look-around, and every repeat in them is bounded.
"""

from typing import NamedTuple


class Kind(NamedTuple):
    name: str
    label: str
    explanation: str
    """What happened, then what to do. It heads the model panel, so it has at most 30 words."""
    documented: str = ""
    """The codes that AWS has a page for."""
    signs: str = ""
    """A pattern for the lines that name this cause."""
    hints: str = ""
    """A pattern for lines that show the kind but say less. One is chosen only if no line has a sign."""
    undocumented: str = ""
    """Codes that have been seen, but have no page."""


def _any(*patterns: str) -> str:
    return "|".join(patterns)


def _evrf(*numbers: int) -> str:
    return " ".join(f"EVRF{number:03}" for number in numbers)


_AWS_ISSUES = "github.com/aws-neuron/aws-neuron-sdk/issues"
_SEVERAL_RANKS = r"(?:\[rank\d{1,4}\]:|rank ?[1-9]|FAILED on (?:[2-9]|\d{2,4}) )"
_NARROW_TOKEN = r"enable access to public gated repositories"
_BAD_TOKEN = r"Invalid user token|Access Token .{0,200} is expired|Invalid credentials in Authorization header"
_OLD_RUNTIME = (
    r"NRT_UNSUPPORTED_NEFF_VERSION|(?i:NEFF version.{0,200}(?:not supported|mismatch)|unsupported NEFF version)"
)

# In order of precedence: running out of memory, say, also makes the compiler crash and other ranks time out.
_KINDS = (
    Kind(
        "disk_full",
        "Disk full",
        "A disk filled up. Find it with `df -h`, then free some space or enlarge the volume. Weights go under "
        "HF_HOME, and the compiler writes to /tmp.",
        signs=_any("No space left on device", "Disk quota exceeded", r"\bENOSPC\b", "Not enough free disk space"),
    ),
    Kind(
        "host_memory",
        "Out of host memory",
        "The process was killed or refused memory, usually because the machine's RAM (not the chip's) ran out. Check "
        "`dmesg`, then add swap, or give the container or instance more RAM.",
        signs=_any(
            r"\[F137\]|was forcibly killed|neuronx?-?cc failed with (?:-9|137)\b",
            r"(?:^|\dZ? {1,9}|[:|.+] {1,9}|\] ?)(?:Killed(?:\.?\s?$|:| process)|[Kk]illed(?:  | python| torchrun))",
            r"Signal 9 \(SIGKILL\)|(?:with|by) (?:signal |<Signals\.)?SIGKILL|OOMKilled|oom[-_]kill",
            r"NRT_FAIL_HOST_MEM_ALLOC|Failed to alloc(?:ate)? (?:HOST memory|.{0,60}on HOST)",
            r"\bMemoryError\b|_ArrayMemoryError|std::bad_alloc|Cannot allocate memory|DefaultCPUAllocator: ",
        ),
        hints=r"(?i:(?:exit(?:ed with)?|stopped with) ?(?:code|status)) {0,9}[:=]? ?(?:-9|137)\b",
    ),
    Kind(
        "device_busy",
        "Cores in use",
        "The run asked for more cores than are free. Stop any process that `neuron-ls` shows holding them. If none "
        "does, use fewer cores or give the container more chips.",
        signs=r"Neuron ?[Cc]ore(?:\(s\)|s)? (?:are )?not available|NRT_EXEC_NC_BUSY|NRT_LOAD_NOT_ENOUGH_NC",
        hints=r"(?i:cores? (?:is |are )?(?:busy|already in use)|(?:/dev/neuron|neuron ?core).{0,40}resource busy)",
    ),
    Kind(
        "no_device",
        "No Neuron device",
        "The process cannot see a Trainium chip that it needs. Check that `neuron-ls` lists it on the instance, and "
        "start a container with one `--device=/dev/neuronN` for each chip.",
        signs=_any(
            r"(?i:no neuron ?(?:device|core)s? (?:is |are |was |were )?(?:available|found|detected))",
            r"Could not open the nd\d|Cannot find Neuron devices",
            r"/dev/neuron.{0,40}(?i:no such file|permission denied)|(?:or directory|denied): '/dev/neuron",
        ),
    ),
    Kind(
        "out_of_memory",
        "Out of device memory",
        "The model's weights and working data did not fit in the memory of its Trainium cores. Use more cores, a "
        "shorter context or a smaller batch.",
        "EOOM001 EOOM002 EVRF009 EXSP001",
        r"Neuron OOM|neuron::alloc|Failed to alloc(?:ate)? (?:DEVICE memory|.{0,80}on (?:DEVICE|ND ?\d))"
        r"|(?:rank|core)s? of a dry run: It (?:does not fit|is too tight)",
        r"NRT_RESOURCE|status=4 message=.?Allocation Failure",
    ),
    Kind(
        "graph_too_large",
        "Too large to compile",
        "The model needs more instructions, or a larger tensor, than the compiler can handle at once. Split it across "
        "more cores, or use a shorter context or a smaller batch.",
        "EBVF030 EVRF007 EXTP004 EVRF024 EBIR023",
        r"(?i:too many instructions)",
    ),
    Kind(
        "operator_unsupported",
        "Operator not supported",
        "The model uses an operation that this compiler cannot run on Trainium in that form. Use versions with which "
        "it passed, if any, or replace the operation in its code.",
        "EUOC002 EHCA005 "
        + _evrf(1, 6, 10, 11, 15, 17, 18, 19, 31, *range(36, 41), 42, 43, *range(46, 51), *range(53, 59), 64),
        _any(
            r"Unsupported CustomCall target|from the 'Neuron' backend",
            r"not (?:currently )?implemented for.{0,9}(?i:neuron)|[Oo]perat(?:ion|or) \S{1,60} is not supported on trn",
        ),
        undocumented="EVRF029",
    ),
    Kind(
        "dtype_unsupported",
        "Data type not supported",
        "The model uses a number format that this compiler or chip does not accept for that operation. Load the model "
        "in bfloat16, or convert the tensor that the error names.",
        "ESPP004 ESPP047 ESFH002 " + _evrf(4, 5, 13, 16, 22, 35, 41, 44, 45, 51, 52, 60, 61, 62, 63),
    ),
    Kind(
        "dynamic_shapes",
        "Dynamic shapes",
        "A tensor's shape depends on the data, but the compiler needs fixed shapes. Pad the inputs to one length, use "
        "a static key-value cache, and pass dynamic=False to torch.compile.",
        "EMOD025",
        undocumented="EMOD023",
    ),
    Kind(
        "core_mismatch",
        "Core setting mismatch",
        "The setting that groups the chip's cores does not suit this chip or this model's code. Give "
        "NEURON_LOGICAL_NC_CONFIG and the compiler's `--lnc` option the same value, or leave both unset.",
        "EARG001 ENKI003 EVRF066",
    ),
    Kind(
        "installation",
        "Broken installation",
        "A package, library or driver is missing or mismatched. Install the one that the error names, taking all "
        "Neuron packages from one SDK release, or use AWS's container image.",
        _evrf(59, 65),
        _any(
            r"cannot open shared object|undefined symbol|version .GLIBC(?:XX)?_[\d.]{1,12}. not found",
            r"ModuleNotFoundError: No module|ImportError: (?:cannot import name|No module)|PackageNotFoundError",
            r"(?:neuronx-cc|libneuronpjrt-path|neuron-ls): (?:command )?not found|dtype size changed",
            r"No such file or directory: '(?:neuronx-cc|libneuronpjrt-path)'|No matching distribution found",
            r"(?:Error: neuronx-cc|torch-neuronx) is not installed|Could not find a version that satisfies",
            r"module 'torch' has no attribute 'neuron'|operator torchvision::\w{1,40} does not exist",
            r"Unable to determine Neuron Driver version|requires Neuron Driver version|(?i:driver.{0,40}incompatible)",
            r"device type at start of device string: neuron",
            _OLD_RUNTIME,
        ),
        r"\b(?:ImportError|ModuleNotFoundError):|ResolutionImpossible|Error: .{0,200}install it with .?pip install",
    ),
    Kind(
        "compiler_bug",
        "Compiler bug",
        "The compiler (neuronx-cc) hit a bug of its own. Use versions with which the model passed, if there are any, "
        f"and report the log at {_AWS_ISSUES}.",
        signs=_any(
            r"NCC_I[A-Z]{2,4}\d{3}|\[INTERNAL_ERROR\]|(?:neuronx?-?cc|COMPILATION FAILED).{0,60}\bINTERNAL_ERROR",
            r"^INTERNAL_ERROR\b|Internal tensorizer error|\[(?:TEN404|NLA001)\]",
        ),
        hints=r"Internal Compiler Error|(?:\bcc|(?i:compiler)) terminated abnormally",
    ),
    Kind(
        "wrong_device",
        "Tensor on the wrong device",
        "An operation got tensors on different devices, usually because one stayed on the CPU. Move the model and its "
        "floating-point inputs, such as pixel_values, to one device with `.to()`.",
        signs=_any(
            r"is on \w{1,20} device, expected neuron|Expected all tensors to be on the same device",
            r"is not on the expected device|found (?:at least )?two (?:different )?devices",
        ),
    ),
    Kind(
        "runtime",
        "Neuron runtime failed",
        "The software that drives the chips failed to start, run the model or exchange data between cores. Check "
        "`neuron-ls` and try again. If a hardware error returns, use another instance.",
        signs=_any(
            r"NRT_(?:TIMEOUT|EXEC_|HW_ERROR|QUEUE_FULL|NETWORK_PROXY_FAILURE)",
            r"[Ff]ailed .{0,80}to init a collective algorithm|Uncorrectable memory error",
            r"Failed to execute the model status=\d",
        ),
        hints=r"NRT_(?:FAILURE|INVALID|UNINITIALIZED|CLOSED)|Neuron [Rr]untime (?:could not|cannot) be initialized",
    ),
    Kind(
        "hub_access",
        "Download failed",
        "The model's files could not be downloaded from Hugging Face. Check its id and your network. For a gated or "
        "private model, ask for access and set HF_TOKEN.",
        signs=_any(
            r"access (?:a )?gated repo|Access to model .{0,200} is restricted|Repository Not Found for",
            r"is not a local folder and is not a valid model identifier|couldn't connect to 'https://huggingface",
            r"(?i:offline ?mode ?is ?enabled)|(?:401|403|429) Client Error.{0,80}huggingface\.co",
            _NARROW_TOKEN,
            _BAD_TOKEN,
        ),
        hints=_any(
            r"(?:GatedRepo|(?:Repository|Revision|LocalEntry|LocalToken)NotFound|HfHubHTTP|HFValidation)Error",
            r"ConnectionPool\(host='[\w.-]{0,40}(?:huggingface|hf)\.co'",
        ),
    ),
    Kind(
        "sharding",
        "Cannot be split this way",
        "The model cannot be split across cores this way. Use a core count that divides its key-value heads or "
        "experts, without device_map. If it has no tp_plan, use one core.",
        signs=_any(
            r"and `device_map` are mutually exclusive|tp_plan has to be set|Cannot evenly shard|`ep_size` must ",
            r"no plan to split this model|(?:ranks|cores) cannot share \d",
            r"[te]p_plan` (?:keys .{0,300} match nothing|styles:)",
            r"got mixed torch\.Tensor and DTensor|[Cc]annot unflatten unevenly sharded|Sharding propagation failed",
            r"(?:heads|experts)\b.{0,40} divisible by .{0,20}(?:tp[_ ]|tensor.parallel|world.size)",
            # Attention's view of a part of a head. Only among several ranks does that come from the split.
            _SEVERAL_RANKS + r".{0,80}shape '\[\d{1,9}, \d{1,9}, -1, \d{1,9}\]' is invalid for input",
        ),
    ),
    Kind(
        "compile_failed",
        "Compilation failed",
        "The compiler (neuronx-cc) stopped for a reason that this app does not recognize. Search for its message at "
        f"{_AWS_ISSUES}. If it is not there, report it with the log.",
        "EDVR003 EDVR004",  # a compiler flag that must be removed
        r"COMPILATION FAILED: ?\S|\bNCC_E[A-Z]{2,4}\d{3}",
        _any(
            r"COMPILATION FAILED|Compilation error occurred on Neuron|neuronx?-?cc failed with \d",
            r"Failed compilation with \[|backend='neuron' raised|Command '.{0,40}neuronx-cc.{0,900}non-zero exit",
        ),
    ),
    Kind(
        "launch",
        "Processes not started properly",
        "The processes, one for each core, did not start together or connect. Start the script with `torchrun "
        "--standalone --nproc-per-node=N` for N cores, and set up its process group exactly once.",
        signs=_any(
            r"Error initializing torch\.distributed using|server socket has failed to listen",
            r"Default process group has not been initialized|initialize the default process group twice",
            r"tried to initialize torch\.distributed for you|KeyError: '(?:(?:LOCAL_)?RANK|WORLD_SIZE|MASTER_ADDR)'",
            r"processes, but world_size is|Mesh should not be bigger than|is not equal to world_size",
        ),
        hints=r"EADDRINUSE|waiting for clients\. \d|client socket has (?:timed out|failed)|Rendezvous\w{1,20}Error",
    ),
    Kind(
        "model_loading",
        "Model did not load",
        "The model or its tokenizer could not be loaded. Check that all its files are there, that this version of the "
        "library supports it, and the options for loading it.",
        signs=_any(
            r"chat_template is not set|does not have a chat template|(?:has no|not have a) .?(?:base_model_)?_?tp_plan",
            r"(?:does not|doesn't) (?:support|have a) [Tt]ensor.?[Pp]arallel|does not recognize this architecture",
            r"Unrecognized (?:configuration class|model in)|contains custom code|does not appear to have a file named",
            r"size mismatch for |SafetensorError|Can't load (?:the )?(?:tokenizer|model|config)",
            r"The tokenizer is missing|The weights are incomplete|There is no folder .{1,400} Say where the model is"
            r"|The adapter could not be merged",
            r"Error no file named .{0,200} found in directory|Couldn't instantiate the backend tokenizer",
        ),
        hints=r"\bLOAD FAILED|in loading state_dict",
    ),
    Kind(
        "other",
        "Other error",
        "This app does not recognize the error, and shows the likeliest line. Search the web for it, as the fault "
        "may lie with a library and not with Trainium.",
    ),
)
KINDS = {kind.name: kind for kind in _KINDS}
# A user's log that shows one of these signs keeps its kind, but the kind's usual advice would not help.
SPECIAL_CASES = (
    KINDS["installation"]._replace(
        signs=_OLD_RUNTIME,
        explanation="The Neuron runtime or driver is older than the compiler. Update aws-neuronx-runtime-lib and, on "
        "the host, aws-neuronx-dkms to the compiler's SDK release.",
    ),
    KINDS["hub_access"]._replace(
        signs=_NARROW_TOKEN,
        explanation="Your Hugging Face token lacks permission for gated models, even if your account has it. At "
        "huggingface.co/settings/tokens, let it read public gated repositories, or set HF_TOKEN to a Read "
        "token.",
    ),
    KINDS["hub_access"]._replace(
        signs=_BAD_TOKEN,
        explanation="Hugging Face refused your token, which may have expired or been revoked. Make a new one at "
        "huggingface.co/settings/tokens and set HF_TOKEN to it. Public, ungated models need no token.",
    ),
    KINDS["other"]._replace(
        label="No usable output",
        signs=r"output is not a number \(NaN\)|ran, but generated no text",
        explanation="The model's output was empty or not a number. Run the starter script again with `--cpu`. If that "
        f"fails too, check the weights and tokenizer; otherwise report it at {_AWS_ISSUES}.",
    ),
    KINDS["other"]._replace(
        label="Wrong output",
        signs=r"The output differs from the CPU's",
        explanation="The model's output differs from a CPU's by more than rounding explains. Do not rely on it with "
        f"these versions. Try other versions, and report the log at {_AWS_ISSUES}.",
    ),
)
KIND_OF_CODE = {code: kind for kind in _KINDS for code in f"{kind.documented} {kind.undocumented}".split()}

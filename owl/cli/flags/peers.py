"""How gpuowl, PRPLL, mfaktc, mfakto and Prime95 spell things, and what owl makes of each. This file holds only data.

A setting of theirs either takes effect, or the log says once that it has none."""

# Flags that are other names for one of owl's
ALIASES = {
    "-maxalloc": "-maxAlloc",
    "-tmpdir": "-tmpDir",
    "-b1": "-B1",
    "-b2": "-B2",
    "-PRP": "-prp",
    "-LL": "-ll",
    "-PM1": "-pm1",
    "-st": "-selftest",
    "-st2": "-selftest",
}

# Flags whose value may be followed by two numbers, and the flag that takes those: mfaktc's -tf P LO HI
TRAILING_PAIRS = {"-tf": "-bits"}

# Flags that have no effect, and why. The run goes on.
IGNORED_FLAGS = {
    "-unsafeMath": "owl chooses its compiler's options",
    "-safeMath": "owl chooses its compiler's options",
    "-cache": "built kernels are always cached",
    "-binary FILE": "built kernels are always cached",
    "-dump FOLDER": "owl does not keep its compiler's output",
    "-roe": "owl always measures the round-off",
    "-od X": "owl chooses the FFT size, unless -fft gives one",
    "-verbose [N]": "the log has one level of detail",
    "-v [N]": "the log has one level of detail",
    "-autoverify N": "every proof is verified before its result is written",
    "-keep proof": "the residues for a proof are deleted once it is verified",
    "-jacobi N": "owl times the checks of an LL test itself",
    "-D N": "owl plans stage 2 of P-1 itself",
    "-maxBufs N": "-maxAlloc limits the memory of stage 2",
    "-mprimeDir FOLDER": "owl runs stage 2 of P-1 itself",
    "-yield": "owl never spins a core while it waits",
}

# Flags that ask for something other than work, which owl does not do. It says so, and starts no work.
OTHER_COMMANDS = {
    "-ctune [LIST]": "use -tune",
    "-ztune": "use -tune",
    "-carryTune": "use -tune",
    "-info FFT": "use -bench",
    "--timertest": "owl has no test of its timer",
    "--sleeptest": "owl has no test of its sleep",
}

# Flags that are refused, with advice. If owl ignored them, it might use the wrong card or iteration.
REFUSED_FLAGS = {
    "-uid": "choose the card with -device N, by its number in owl -h",
    "-pci": "choose the card with -device N, by its number in owl -h",
    "-from": "to go on from an older savefile, move the newer ones away",
}

# Flags that are passed over in config.txt, and why
IGNORED_IN_CONFIG = {"-dir": "it works only on the command line"}

# Values, as patterns, that leave a flag at its default, and what the log says of that
DEFAULT_VALUES = {
    "-B1": ("0", None),
    "-maxAlloc": ("0[MG]?", None),
    "-block": ("[0-9]", "a block has at least 10 squarings, so owl chooses one"),
    "-save": ("[0-2]", "owl keeps at least 3 savefiles"),
}

# Values, as patterns, that take effect but mean something else to a peer
AMBIGUOUS_VALUES = {"-B2": ("0", "P-1 will have no stage 2, unlike in gpuowl; to have owl choose B2, leave -B2 out")}

# The words of PRPLL's -tune list that have no effect. Its `ntt` and `fp64` are number types of owl too.
IGNORED_TUNE_WORDS = "noconfig", "inplace", "nofp32", "fp6431", "quick", "minexp", "maxexp"

# Forms of -fft. The size is `size`, or else 2 * width * middle * height. Of a list, the first counts.
_SIZE = r"[0-9]{1,10}(?:\.[0-9]{1,6})?[KM]"
_SHAPE = r"(?P<width>[0-9]{3,4}|[0-9]K):(?P<middle>[0-9]{1,2}):(?P<height>[0-9]{2,4}|[0-9]K)"
FFT_FORMS = (
    rf"(?:(?P<type>[0-9]{{1,2}}):)?{_SHAPE}(?::(?:[0-9]|[0-9]{{3}})(?::[01])?)?",  # [type:]W:M:H[:variant[:carry]]
    rf"(?P<size>{_SIZE})(?:-{_SIZE})?",  # a size, or a range of them
    r"-[0-9]",  # this many sizes down
)

# PRPLL's number types, with the nearest of owl's. FP32 has none.
FFT_TYPES = {
    0: "fp64",
    1: "ntt",
    2: "fp32+m61",
    3: "ntt",
    4: "fp32+m31+m61",
    50: "fp32+m31",
    51: "fp64+m31",
    52: "ntt",
    53: None,
}

# Names of -use that mean one thing to PRPLL, and meant another to owl 0.1.0. A value that matches the pattern is
# PRPLL's, and has no effect. Any other goes to owl's present name. PRPLL's PAD counts bytes of global memory.
SHARED_USE_NAMES = {"PAD": ("0|[2-9]|[0-9]{2,}", "LOCAL_PAD")}

# Names of -use that select nothing in owl
_USE_NAMES = """
    AGGRESSIVE ALT_RESTRICT AMDGPU ASM_REVERSE_LINE ATOMICALLY_CORRECT BCAST BIGLIT CARRY32 CARRY64 CARRYM32 CARRYM64
    CHEBYSHEV_METHOD CHEBYSHEV_METHOD_FMA CHEBYSHEV_MIDDLEMUL2 CLEAN DEBUG DIRTY DISABLE_MUL64 ENABLE_ALT_MUL64
    ENABLE_BARSYNC ENABLE_L2STORE ENABLE_LULOAD ENABLE_MAD64 ENABLE_PDL FANCY_MIDDLEMUL1 FAST_BARRIER FMA_X2 GRAPHS
    HAS_ASM INLINE_X2 INPLACE IN_SIZEX IN_SPACING IN_WG L1CUDA L2_STRIPING LDSPAD LDSPAD_H LDSPAD_W LDSSWIZ
    LESS_ACCURATE LOADS MAX_ACCURACY MIDDLE_CHAIN MIDDLE_IN_LDS_TRANSPOSE MIDDLE_MUL_LOOP MIDDLE_OUT_LDS_TRANSPOSE
    MIDDLE_SHUFFLE_WRITE MM2_CHAIN MM_CHAIN MODM31 MORE_ACCURATE MORE_SQUARES_MIDDLEMUL1 MULTI_Q NEWEST_FFT10
    NEWEST_FFT5 NEWEST_FFT8 NEW_FFT10 NEW_FFT5 NEW_FFT8 NEW_FFT9 NEW_SLOWTRIG NEW_SQ NONTEMPORAL NOREG NO_KCOS_ROCM_BUG
    NO_OMOD NO_P2_FUSED_TAIL NO_SETMODE NO_UNROLL_WIDTH NVIDIAGPU OCML_SLOWTRIG OLD_CARRY_LAYOUT OLD_FENCE OLD_FFT10
    OLD_FFT5 OLD_FFT8 OLD_FFT9 OLD_ISBIG ORIGINAL_METHOD ORIGINAL_TWEAKED ORIG_MIDDLEMUL2 ORIG_PAIRMUL ORIG_PAIRSQ
    ORIG_SLOWTRIG ORIG_SQ ORIG_X2 OUT_SIZEX OUT_SPACING OUT_WG PADDING PREFER_LESS_FMA ROCM31 ROCM_SLOWTRIG ROE1
    ROE2 ROUNDOFF SHUFL_BYTES_H SHUFL_BYTES_W STATS STORES T2_SHUFFLE_HEIGHT T2_SHUFFLE_MIDDLE T2_SHUFFLE_REVERSELINE
    T2_SHUFFLE_WIDTH TABLE_TRIG TABMUL_CHAIN TABMUL_CHAIN31 TABMUL_CHAIN32 TABMUL_CHAIN61 TAIL_KERNELS TAIL_TABLE
    TAIL_TRIGS TAIL_TRIGS31 TAIL_TRIGS32 TAIL_TRIGS61 TRIG_COMPUTE TRIG_HI TRIG_TAB ULTRA_TRIG UNROLL_ALL UNROLL_H
    UNROLL_HEIGHT UNROLL_MIDDLEMUL1 UNROLL_MIDDLEMUL2 UNROLL_NONE UNROLL_W UNROLL_WIDTH WMUL ZEROHACK_H ZEROHACK_W
    CARRY32_LIMIT LL ROUNDOFF_LIMIT
"""
IGNORED_USE_NAMES = frozenset(
    _USE_NAMES.split()
    + [f"REG{kernel}{type}" for kernel in ("CF", "MI", "TS", "MO") for type in (64, 61, 31, 32)]
    + [f"REGCF{type}" for type in (3161, 3261, 3231, 6431, 323161)]
)

# The settings files of mfaktc and mfakto, and the keys in them that take effect, in lower case. Each key has owl's flag
# for it, and a table that translates its values if they need that.
INI_FILES = "mfakto.ini", "mfaktc.ini"
INI_KEYS = {
    "v5userid": ("-user", None),
    "computerid": ("-cpu", None),
    "stopafterfactor": ("-afterFactor", {"0": "never", "1": "level", "2": "class"}),
}

# Files that owl does not read, as patterns of their path in the work folder or in an exponent's, and what they are
_GPUOWL_PM1 = "gpuowl's P-1 savefiles, so that P-1 starts again"
PRIME95_FILES = "savefiles of Prime95 or Mlucas, so that work starts again"
UNREAD_FILES = {
    r"(?:[0-9]+/)?[0-9]+(?:-old|-prev|-new)?\.p[12]\.owl": _GPUOWL_PM1,
    r"[0-9]+/.*\.(?:p1|p1final|p2)": _GPUOWL_PM1,
    r"M[0-9]+(?:_[0-9_-]+)?\.ckp": "checkpoints of mfaktc or mfakto, so their bit level starts again",
    r"[pmf][0-9]+(?:\.bu[0-9]*)?": PRIME95_FILES,
    r"tune\.txt": "PRPLL's timings, as owl tunes itself",
}

# From 10M to 80M, Prime95 codes an exponent's first digits as letters. Such a file is known by its first four bytes.
PRIME95_CODED_NAME = r"[pmf][0-9A-Z]{7}(?:\.bu[0-9]*)?"
PRIME95_MAGIC_NUMBERS = {"PRP": 0x87F2A91B, "LL": 0x2C7330A8, "P-1": 0x317A394B, "TF": 0x1567234D}

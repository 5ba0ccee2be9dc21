import functools
import os
import subprocess
import sys
import textwrap

import pytest

from wall_e_core.errors import WallEError
from wall_e_core.mapping.hashing import explain_hashing, function_fingerprint

PRELUDE = "import collections, dataclasses, enum, functools, logging, random, re, sqlite3, threading, time, uuid\n"


def define(code):
    scope = {}
    exec(PRELUDE + textwrap.dedent(code), scope)
    return scope["fn"]


def in_new_process(folder, code, hash_seed=0):
    (folder / "main.py").write_text(
        f"{PRELUDE}from wall_e_core.mapping.hashing import *\n{textwrap.dedent(code)}", encoding="utf-8"
    )
    env = {**os.environ, "PYTHONHASHSEED": str(hash_seed)}
    done = subprocess.run([sys.executable, "-B", "main.py"], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.parametrize(
    "template",
    [
        "fn = lambda row: row + VALUE",
        "limit = VALUE\nfn = lambda row: [x + limit for x in row]",
        "def fn(row, limit=VALUE): return limit",
        "def fn(row, *, limit=VALUE): return limit",
        "fn = (lambda limit: lambda row: limit)(VALUE)",
        "fn = functools.partial(lambda row, limit: limit, limit=VALUE)",
        "@functools.cache\ndef helper(): return VALUE\nfn = lambda row: helper()",
        "@functools.singledispatch\ndef fn(row): return VALUE",
        "def fn(row): return fn(row - 1) if row else VALUE",
        "class Step:\n def __call__(self, row): return VALUE\nfn = Step()",
        "class Step:\n def __call__(self, row): return self.limit\nfn = Step()\nfn.limit = VALUE",
        "class Step:\n __slots__ = ('n',)\n def run(self, row): return self.n\ns = Step()\ns.n = VALUE\nfn = s.run",
        "class Base:\n @property\n def n(self): return VALUE\nclass Step(Base):\n __call__ = id\nfn = Step()",
        "pattern = re.compile('aVALUE').sub\nfn = lambda row: pattern('', row)",
        "table = {str(i): VALUE for i in range(99)}\nfn = lambda row: table[row]",
        "table = collections.defaultdict(lambda: VALUE)\nfn = lambda row: table[row]",
        "table = dict(sorted({1: 2, 2: 3}.items(), reverse=VALUE == 1))\nfn = lambda row: list(table)",
        "import numpy\nweights = numpy.full(9999, VALUE)\nfn = lambda row: weights",
    ],
)
def test_fingerprint_follows_what_decides_the_result(template):
    first, again, other = (function_fingerprint(define(template.replace("VALUE", value))) for value in "112")
    assert first is not None
    assert first == again != other


def test_comments_position_and_unused_globals_do_not_count():
    assert function_fingerprint(define("def fn(row): return row")) == function_fingerprint(
        define("unused = sqlite3.connect(':memory:')\n\ndef fn(row):\n    # Nothing to do.\n    return row")
    )


def test_keyword_arguments_count():
    assert len({function_fingerprint(len, {"n": n}) for n in (1, 1.0, True, "1", b"1")}) == 5


def test_editing_a_helper_in_another_module_changes_the_fingerprint(tmp_path):
    (tmp_path / "cleaning.py").write_text(
        "import words\nfrom words import fix\n"
        "def by_name(row): return fix(row)\n"
        "def by_module(row): return words.fix(row)\n"
        "def by_getattr(row): return getattr(words, 'fix')(row)\n"
        "def by_late_import(row):\n    from words import fix\n    return fix(row)\n"
        "def untouched(row): return words.other(row)\n"
    )
    main = """
        from cleaning import *
        print(*map(function_fingerprint, [by_name, by_module, by_getattr, by_late_import, untouched]))
    """
    runs = []
    for method in ("lower", "upper"):
        (tmp_path / "words.py").write_text(f"def fix(text): return text.{method}()\ndef other(text): return text\n")
        runs.append(in_new_process(tmp_path, main))
    assert [before == after for before, after in zip(*runs, strict=True)] == [False, False, False, False, True]


def test_ordinary_values_hash_alike_in_every_process(tmp_path):
    main = """
        class Kind(enum.Enum):
            A = 1
        @dataclasses.dataclass
        class Step:
            stop: set = dataclasses.field(default_factory=lambda: {"a", "the", "of", ("x", 1)})
            def __call__(self, row):
                with lock:
                    log.debug(Kind.A, many, FIXED)
                return row in {"yes", "no", "maybe"}
        lock, log, many = threading.Lock(), logging.getLogger("x"), set(map(str, range(99)))
        FIXED = uuid.UUID("6f1c2a52-1f0e-4c57-9d55-0d3c1f6c9b11")
        print(function_fingerprint(Step()), explain_hashing(Step()).stable)
    """
    first, second = (in_new_process(tmp_path, main, seed) for seed in (1, 2))
    assert first == second
    assert first[0] != "None" and first[1] == "True"


JOB = "class Job:\n def __init__(self): self.run_id = uuid.uuid4()\n def __call__(self, row): return row\n"
# The variable, a word of its remedy, the faulty code, and the code after following the remedy.
FAULTS = [
    ("ids", "list", "ids = (i for i in range(9))\nfn = lambda row: next(ids)",
     "ids = list(i for i in range(9))\nfn = lambda row, index: ids[index]"),
    ("db", "dict", "db = sqlite3.connect(':memory:')\nfn = lambda row: db.execute('select 1')",
     "names = dict(sqlite3.connect(':memory:').execute('select 1, 2'))\nfn = lambda row: names[row]"),
    ("state", "plain variable", "state = threading.local()\nstate.n = 1\nfn = lambda row: state.n",
     "state = threading.local()\nstate.n = 1\nn = state.n\nfn = lambda row: n"),
    ("sink", "inside the function", "import io\nsink = io.BufferedReader(io.BytesIO())\nfn = lambda row: sink.read()",
     "fn = lambda row: open('words.txt').read()"),
    ("tools['view']", "functools.cache", "tools = {'view': memoryview(b'x')}\nfn = lambda row: tools",
     "@functools.cache\ndef view(): return memoryview(b'x')\nfn = lambda row: view()\nfn(0)"),
    ("self.run_id", "__getstate__", JOB + "fn = Job()", JOB + " def __getstate__(self): return {}\nfn = Job()"),
    ("tag", "fixed value", "tag = uuid.uuid4().hex\nfn = lambda row: tag", "tag = 'run-1'\nfn = lambda row: tag"),
    ("began", "fixed value", "began = time.time()\nfn = lambda row: began", "began = 0.0\nfn = lambda row: began"),
    ("rng", "seeded by the row", "rng = random.Random()\nfn = lambda row: rng.random()",
     "fn = lambda row, index: random.Random(index).random()"),
]  # fmt: skip


@pytest.mark.parametrize(("variable", "advice", "faulty", "cured"), FAULTS, ids=[fault[0] for fault in FAULTS])
def test_the_variable_is_named(variable, advice, faulty, cured):
    report = explain_hashing(define(faulty))
    assert not report.stable
    assert [problem.variable for problem in report.problems] == [variable]
    assert variable in str(report) and advice in str(report)
    assert explain_hashing(define(cured)).stable


def test_every_fault_is_real_and_every_remedy_works(tmp_path):
    main = f"""
        for code in {[code for fault in FAULTS for code in fault[2:]]!r}:
            scope = dict(globals())
            exec(code, scope)
            print(function_fingerprint(scope["fn"]))
    """
    runs = [in_new_process(tmp_path, main, seed) for seed in (1, 2)]
    assert [first == second != "None" for first, second in zip(*runs, strict=True)] == [False, True] * len(FAULTS)


def test_passing_the_object_as_an_argument_is_no_cure():
    ids = (i for i in range(3))
    assert explain_hashing(len, fn_kwargs={"ids": ids}).problems[0].variable == "fn_kwargs['ids']"
    assert explain_hashing(functools.partial(len, ids=ids)).problems[0].variable == "ids"
    assert next(ids) == 0


def test_only_callables_are_explained():
    with pytest.raises(WallEError, match="not a function"):
        explain_hashing("clean")


def test_a_tokenizer_counts_by_its_settings_and_not_by_its_use():
    import torch
    from tokenizers import Tokenizer, models
    from transformers import PreTrainedTokenizerFast

    def encoder(word="cat", weight=1.0, **options):
        backend = Tokenizer(models.WordLevel({"?": 0, word: 1}, unk_token="?"))
        tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="?", **options)
        weights = torch.tensor([weight], dtype=torch.bfloat16)
        return lambda text: (tokenizer(text, text_target=text, truncation=True, padding=True, max_length=4), weights)

    used = encoder()
    used(["cat"])
    assert explain_hashing(used).stable
    assert function_fingerprint(used) == function_fingerprint(encoder())
    variants = [used, encoder("dog"), encoder(padding_side="left"), encoder(weight=2.0)]
    assert len({function_fingerprint(fn) for fn in variants}) == 4


def test_a_dataset_counts_by_its_private_fingerprint():
    import datasets

    def looking_up(words):
        table = datasets.Dataset.from_dict({"word": words})
        return function_fingerprint(lambda row: table[row["index"]])

    assert looking_up(["oak"]) is not None
    assert looking_up(["oak"]) == looking_up(["oak"]) != looking_up(["elm"])

import ast
import json
from random import Random

import pytest
import yaml

from ar.errors import ArError
from ar.strategy.knobs import parse_knob, read_knob, write_knob


@pytest.mark.parametrize(
    "spec", ["N=1..64", "N=-5..-1", "lr=1e-05..0.1:log", "n=1..1024:log", "x=0.0..1.0", "a.b=true,2,0.5,auto"]
)
def test_a_spec_survives_parsing(spec):
    assert parse_knob(spec).spec == spec


def test_bounds_and_choices_are_typed():
    assert parse_knob("N=0..1").integer
    assert not parse_knob("N=0..1.0").integer
    assert [type(c) for c in parse_knob("N=True, 2, 2.5, nan").choices] == [bool, int, float, str]


@pytest.mark.parametrize(
    "spec",
    [
        "N",
        "=1..2",
        "N=",
        "N=3",
        "N=2..1",
        "N=1..1",
        "N=0..9:log",
        "N=1..1e999",
        "N=a..b",
        "N=a,,b",
        "N=1,1.0",
    ],
)
def test_a_bad_spec_is_refused(spec):
    with pytest.raises(ArError, match="The knob"):
        parse_knob(spec)


# The spec, the file with @ for the literal, and the literal and its value before and after.
EDITS = [
    ("N=1..99", "\ufeffN = @\r\nM = 3\r\n", "3", 3, "42", 42),
    ("N=1..99", "\ufeffN: @\r\n", "3", 3, "42", 42),
    ("N=1..99", "N: Final[int] = @  # N = 5", "3", 3, "42", 42),
    ("N=1..99", '"""\nN = 1\n"""\nNN = 2\nMAX_N = 2\ns = "N = 7"\nN=@\nif N == 3: f(N=N)', "3", 3, "42", 42),
    ("N=1..99", '{"M": 1, "N":@,"s": "N: 2"}', "3", 3, "42", 42),
    ("N=1..99", "paths: src/*\nnote: it's\nrun:\n  - N: @\nmore: a/*/b\n", "3", 3, "42", 42),
    ("N=1..99", "run: {M: 1, N: @}", "3", 3, "42", 42),
    ("N=1..99", "export N='@'", "3", 3, "42", 42),
    ("N=1..99", "#define N (@u) /* N = 1; */\n// N = 2;\nint k = big ? N : 1;", "3", 3, "42", 42),
    ("N=1..99", "/*\nN = 1;\n*/\nstatic const long N = @UL;", "3", 3, "42", 42),
    ("N=1..99", "const N: usize = @usize;", "3", 3, "42", 42),
    ("N=1..99", "const N int = @", "3", 3, "42", 42),
    ("N=1..99", "N = @", "0x10", 16, "0x2a", 42),
    ("N=1..99", "N = @", "1_000", 1000, "42", 42),
    ("X=-1.0..1.0", "const float X = @f;", "0.5", 0.5, "-0.25", -0.25),
    ("X=0.5,1", "float X = @f;", "0.5", 0.5, "1.0", 1),
    ("X=0.5,2,4", "#define X @", "4.0", 4, "2.0", 2),
    ("V=3.9,3.10", 'V = "@"', "3.9", 3.9, "3.10", 3.1),
    ("lr=1e-6..1.0:log", "[train]\nlr = @ # fast\n", "3e-4", 0.0003, "1.0e-05", 1e-5),
    ("B=true,false", "B = @", "True", True, "False", False),
    ("B=true,false", "B: @", "off", False, "on", True),
    ("B=true,false", "#define B @", "0", False, "1", True),
    ("opt=adam,sgd", "opt = '@'\nrun(opt=opt)\ndef f(opt: str): ...", "adam", "adam", "sgd", "sgd"),
    ("opt=adam,sgd", "opt: @ # old", "lion", "lion", "sgd", "sgd"),
    ("jobs=auto,4", '{"jobs": @}', '"auto"', "auto", "4", 4),
    ("depth=None,4", "depth = @", "None", "None", "4", 4),
]


@pytest.mark.parametrize(("spec", "form", "old_text", "old", "new_text", "new"), EDITS)
def test_only_the_value_changes(spec, form, old_text, old, new_text, new):
    knob, before, after = parse_knob(spec), form.replace("@", old_text), form.replace("@", new_text)
    for text, value in ((before, old), (after, new)):
        assert read_knob(text, knob) == value
        assert type(read_knob(text, knob)) is type(value)
    assert write_knob(before, knob, new) == after
    assert write_knob(before, knob, old) == before
    assert read_knob(write_knob(after, knob, old), knob) == old


@pytest.mark.parametrize("text", ["", "# N = 3", "N = 4 * 1024", "N == 3", "N += 3", "N = other", "N: int"])
def test_what_is_not_a_literal_setting_is_not_found(text):
    knob = parse_knob("N=1..9")
    assert read_knob(text, knob) is None
    with pytest.raises(ArError, match="No line sets"):
        write_knob(text, knob, 2)


def test_two_settings_are_refused_with_their_lines():
    with pytest.raises(ArError, match="lines 1, 3"):
        read_knob("N = 1\r\nM = 2\r\nN = 3\r\n", parse_knob("N=1..9"))


@pytest.mark.parametrize(
    ("text", "load"),
    [
        ('{"X": 0.5}', lambda text: json.loads(text)["X"]),
        ("X: 0.5\n", lambda text: yaml.safe_load(text)["X"]),
        ("X = 0.5\n", lambda text: ast.literal_eval(text.partition("= ")[2])),
    ],
)
def test_the_files_own_parser_reads_what_was_written(text, load):
    rng, knob = Random(0), parse_knob("X=-1e30..1e30")
    for _ in range(200):
        value = float(f"{rng.uniform(-9, 9):.{rng.randrange(17)}f}e{rng.randint(-25, 25)}")
        text = write_knob(text, knob, value)
        assert load(text) == read_knob(text, knob) == value


def test_python_divides_with_two_slashes_and_spells_its_booleans_itself():
    knob = parse_knob("N=1..9")
    assert (read_knob("N = 8 // 4", knob, "a.py"), read_knob("N = 8 // 4", knob, "a.js")) == (None, 8)
    assert read_knob("f(a // 2, N=3)", knob, "a.py") == 3
    assert write_knob('m = "auto"', parse_knob("m=auto,true"), True, "a.py") == "m = True"


@pytest.mark.parametrize("path", ["a.py", "a.toml"])
def test_a_listed_integer_stays_one_where_the_type_carries_meaning(path):
    assert write_knob("SPLIT = 0.1", parse_knob("SPLIT=0.1,2"), 2, path) == "SPLIT = 2"

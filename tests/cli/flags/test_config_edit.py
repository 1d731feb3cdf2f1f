"""Changing flags in config.txt."""

import random
from pathlib import Path

import pytest

from owl.cli import flags
from owl.cli.flags import config_edit

CONFIG = Path("config.txt")


@pytest.mark.parametrize(
    ("before", "changes", "after"),
    [
        (b"", {"-user": "al ice", "-wait": ""}, b'-user "al ice"\n-wait\n'),
        (
            b"# -user x\r\n-user 'a b' -wait # hi\r\n-log 50",
            {"-user": "c"},
            b"# -user x\r\n-user c -wait # hi\r\n-log 50",
        ),
        (b"-wait\r\n-log 50", {"-cpu": "-x"}, b"-wait\r\n-log 50\r\n-cpu=-x\r\n"),
        (b"-d 0\n-device=1 -wait\n-d 2\n", {"-device": "all"}, b"-device all\n-wait\n"),
        (b"-tmpdir x -noclean\n! -tmpDir y\n", {"-tmpDir": None, "-cleanup": ""}, b"-cleanup\n! -tmpDir y\n"),
        (b"-use NO_ASM\n-use T2_SHUFFLE\n", {"-use": "T2_SHUFFLE"}, b"-use NO_ASM\n-use T2_SHUFFLE\n"),
        (b"-cpu caf\xe9\n", {"-user": "é"}, b"-cpu caf\xe9\n-user \xc3\xa9\n"),
        ("-cpu é\r\n".encode("utf-16"), {"-user": "a"}, "-cpu é\r\n-user a\r\n".encode()),
    ],
)
def test_all_else_stays(folder, before, changes, after):
    CONFIG.write_bytes(before)
    assert config_edit.edited(changes) == after


def test_a_value_is_read_back_as_it_is_or_refused(folder):
    rng, kept = random.Random(1), 0
    for _ in range(150):
        name = "".join(rng.choices("a1 é-#\"'\\=%\n", k=rng.randint(1, 5)))
        try:
            config_edit.save(config_edit.edited({"-cpu": name, "-proof": "1"}), is_private=False)
        except flags.UsageError:
            assert "\n" in name or {*name} >= {'"', "'"} or name == "--"
        else:
            assert flags.read_config(CONFIG).fields == {"cpu": name, "proof_power": 1}
            kept += 1
    assert kept > 75


def test_the_file_that_notepad_has_renamed_is_the_one_changed(folder):
    Path("config.txt.txt").write_text("-wait\n")
    config_edit.save(config_edit.edited({"-user": "a"}), is_private=False)
    assert (Path("config.txt.txt").read_text(), CONFIG.exists()) == ("-wait\n-user a\n", False)


def test_a_stored_tilde_is_the_home_folder(folder):
    CONFIG.write_bytes(config_edit.edited({"-tmpDir": "~/a b", "-results": "~results.txt"}))
    fields = flags.read_config(CONFIG).fields
    assert (fields["tmp_dir"], fields["results"]) == (Path.home() / "a b", Path("~results.txt"))

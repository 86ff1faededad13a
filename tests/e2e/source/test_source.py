"""What the build and the source's shape promise."""

import graphlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.world import PROGRAMS, REPO, check
from support import instrumented

TRUSTED = ["audit", "broker", "common", "guest", "helpers", "ipc", "model", "policy", "proxy",
           "seccomp"]
LIBRARIES = {"common", "model", "ipc", "policy", "seccomp", "audit/redact", "helpers"}


def sources(*folders):
    return [path for folder in folders for path in sorted((REPO / folder).rglob("*.[ch]"))]


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs_are_hardened_and_carry_no_privilege(world, name):
    elf = check("readelf", "--wide", "--all", world.build / name)
    for mark in ("Position-Independent", "GNU_RELRO", "BIND_NOW", "__stack_chk_fail"):
        assert mark in elf
    assert ("NEEDED" in elf) == (name != "gangway-init")
    assert (world.build / name).stat().st_mode & 0o6000 == 0


def test_the_broker_links_no_yaml_or_tls_and_cannot_sign(world):
    broker, config, logger = (check("readelf", "--wide", "--all", world.build / name)
                              for name in ("gangwayd", "gangway-config", "gangway-logger"))
    assert "yaml" in config and "yaml" not in broker
    assert "libssl" not in broker and "libcrypto" not in broker
    assert "crypto_sign" in logger and "crypto_sign" not in broker


def test_make_size_counts_each_file_once_or_fails(world):
    copy = world.directory("source")
    for folder in (*TRUSTED, "launcher", "transfer", "debian", "slurm"):
        shutil.copytree(REPO / folder, copy / folder)
    (copy / "tests").mkdir()
    script = shutil.copy(REPO / "tests/size.py", copy / "tests")

    def size():
        result = subprocess.run([sys.executable, script, world.build], capture_output=True,
                                text=True)
        return result, [int(n) for n in re.findall(r" (\d+)\n", result.stdout)]

    result, before = size()
    assert (result.returncode, result.stderr, len(before)) == (0, "", 3)
    (copy / "broker/sha256.h").write_text('/* two\n lines */\n\n#define A "/*"\nint b; /* c */\n')
    (copy / "launcher/cli/x.c").write_text("int c;\n")
    assert size()[1] == [before[0] + 2, before[1] + 2, before[2] + 1]
    (copy / "common/unused.h").write_text("")
    Path(script).write_text(Path(script).read_text().replace('"transfer/*"', '"slurm/prolog"'))
    result, _ = size()
    assert result.returncode and "common/unused.h is in no class" in result.stderr
    assert "slurm/prolog is in root-equivalent and other" in result.stderr


def test_no_folders_include_each_other():
    uses = {}
    for path in sources(*TRUSTED, "launcher", "transfer"):
        folder = str(path.parent.relative_to(REPO))
        included = set(re.findall(r'^#include "((?!tests/).*)/\w+\.h"', path.read_text(), re.M))
        uses.setdefault(folder, set()).update(included - {folder})
    graphlib.TopologicalSorter(uses).prepare()
    assert uses["common"] == set() and uses["model"] == {"common"}
    for folder, used in uses.items():
        top = folder.split("/")[0]
        others = {name for name in used - LIBRARIES if name.split("/")[0] not in (top, "policy")}
        assert others <= ({"transfer"} if top in ("launcher", "guest") else set()), folder


def test_the_client_library_keeps_no_state_prints_nothing_and_never_exits(world):
    if instrumented(world):
        pytest.skip("a sanitizer adds variables of its own")
    objects = [world.build / "obj" / path.relative_to(REPO).with_suffix(".o")
               for path in (REPO / "launcher/client").glob("*.c")]
    symbols = check("objdump", "--syms", *objects)
    assert len(objects) > 3 and not re.findall(r"O \.(?:bss|data(?!\.rel\.ro)).*", symbols)
    assert not re.findall(r"\*UND\*.* (?:_?exit|errx?|warnx?|text_say|std(?:out|err)|puts|memory)$",
                          symbols, re.M)
    for path in sources("launcher/client"):
        assert not re.findall(r'#include "launcher/(?!client/)', path.read_text()), path


def test_each_trusted_file_opens_by_saying_what_it_is():
    assert [path for path in sources(*TRUSTED) if not path.read_text().startswith("/*")] == []


@pytest.mark.parametrize("last, deciders", [
    ("NETWORK_PROXY", ["broker/engine/create.c", "broker/sandbox/layout.c"]),
    ("IDENTITY_IMAGE", ["broker/engine/create.c", "broker/sandbox/launch.c", "policy/decide.c",
                        "broker/sandbox/guest_link.c", "broker/sandbox/mounts.c"]),
    ("VARIABLE_HELD", ["model/spec.c"])])
def test_a_new_case_does_not_compile_until_it_is_handled(world, last, deciders):
    copy = world.directory("source")
    for folder in TRUSTED:
        shutil.copytree(REPO / folder, copy / folder)
    shutil.copy(REPO / "Makefile", copy)
    header = copy / "model/spec.h"
    header.write_text(header.read_text().replace(f"{last} }}", f"{last}, BRAND_NEW }}"))
    for file in deciders:
        result = subprocess.run(["make", "-C", copy, "BUILD=b", f"b/obj/{file[:-1]}o"],
                                capture_output=True, text=True)
        assert result.returncode and "BRAND_NEW" in result.stderr, file

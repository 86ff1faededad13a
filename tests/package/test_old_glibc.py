"""Ubuntu 22.04 and RHEL 9: the headers and libraries of glibc 2.34, from conda-forge."""

import os
import re
from pathlib import Path

import pytest

from harness.world import REPO, check

SYSROOT = REPO / "build/cache/glibc-2.34/x86_64-conda-linux-gnu/sysroot"
LIBRARIES = ["json-c", "sodium", "sodium.h", "yaml.h", "cap-ng.h", "seccomp.h",
             "seccomp-syscalls.h", "openssl", "libmnl", "microhttpd.h", "archive.h",
             "archive_entry.h", "zlib.h", "zconf.h"]


@pytest.mark.skipif(not SYSROOT.exists(), reason="it takes micromamba to fetch that glibc")
def test_it_builds_against_glibc_2_34():
    folder = Path(os.environ["GANGWAY_SCRATCH"], "old-glibc")
    assert re.search(r"__GLIBC_MINOR__\s+34", (SYSROOT / "usr/include/features.h").read_text())
    (folder / "include").mkdir(parents=True)
    for name in LIBRARIES:
        (folder / "include" / name).symlink_to(f"/usr/include/{name}")
    # OpenSSL keeps two of its headers in the architecture's own folder.
    (folder / "more").mkdir()
    (folder / "more/openssl").symlink_to("/usr/include/x86_64-linux-gnu/openssl")
    # The other libraries, libgcc too, want the machine's glibc. Only ours are held to the old.
    check("env", "-u", "MAKEFLAGS", "make", "-s", "-j4", "-C", REPO, f"BUILD={folder}/build",
          f"CPPFLAGS=--sysroot={SYSROOT} -isystem {folder}/include -isystem {folder}/more",
          "CFLAGS=-O1 -Werror", "STATIC_API=",
          f"LDFLAGS=-B{SYSROOT}/usr/lib64 -L{SYSROOT}/usr/lib64 -Wl,--sysroot={SYSROOT} "
          "-Wl,--allow-shlib-undefined,--defsym=_dl_find_object=0")
    for program in ("gangway", "gangwayd", "gangway-mounter", "gangway-proxy"):
        versions = re.findall(r"GLIBC_2\.(\d+)", check("readelf", "-V", folder / "build" / program))
        assert max(map(int, versions)) <= 34

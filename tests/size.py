"""size.py BUILD: the lines of code in each class of trust. SECURITY.md says what each means."""

import re
import subprocess
import sys
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Iterator

ROOT = Path(__file__).resolve().parents[1]
NOT_THE_PRODUCT = ["tests", "docs", "build", ".*", "*.md", "LICENSE", "Makefile"]
# The most trusted first. A pattern's star also matches slashes.
CLASSES = {
    "root-equivalent": [
        "broker/*", "helpers/setup/*", "helpers/mounter/*", "helpers/networks/*",
        "helpers/storage/*", "helpers/config/*",
        # Root runs these, or they say what it runs.
        "launcher/admin/*", "slurm/*", "debian/units/*", "debian/gangway-engine",
        "debian/gangway.post*", "debian/engine.json", "debian/policy.yaml"],
    "trusted": [
        "helpers/accounts/*", "helpers/images/*", "audit/log/*", "audit/format/*", "proxy/*",
        "minter/*", "mint/*",
        "guest/init/*", "guest/guest.h", "guest/run.h", "guest/tools/changes.c"],
    "other": [
        "guest/job.h", "guest/jobs/*", "guest/shell.h", "guest/shell/*", "guest/tools/[!c]*",
        "transfer/*", "launcher/[!a]*", "launcher/agents/*", "launcher/api/*",
        "launcher/archive/*", "launcher/audit/*",
        *(f"debian/{name}" for name in ("changelog", "control", "copyright", "rules", "install.mk",
                                        "source/format", "gangway.lintian-overrides"))],
}
# A file here is in the first class whose own files need it, however indirectly.
LIBRARIES = ["common/*", "model/*", "ipc/*", "policy/*", "seccomp/*", "audit/redact/*",
             "helpers/id_map.?", "helpers/key_files.?", "helpers/own_directory.?",
             "helpers/serve.?", "helpers/side_service.?"]


def matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def product_files() -> Iterator[str]:
    for top in ROOT.iterdir():
        if not matches(top.name, NOT_THE_PRODUCT):
            for path in top.rglob("*") if top.is_dir() else [top]:
                if path.is_file():
                    yield str(path.relative_to(ROOT))


def needs(build: Path, files: list[str]) -> dict[str, set[str]]:
    """For each C file, the headers that it includes and the libraries' files that it calls."""
    needed, calls, defined = defaultdict(set), defaultdict(set), {}
    sources = {}
    for name in (name for name in files if name.endswith(".c")):
        folder = "static" if name.startswith("guest/") else "obj"
        target = build / folder / f"{name[:-1]}o"
        if not target.exists():
            continue
        needed[name] = set(re.findall(r"\S+\.h\b", target.with_suffix(".d").read_text()))
        sources[str(target)] = name
    for line in subprocess.check_output(["nm", "-AgP", *sources], text=True).splitlines():
        place, _, about = line.rpartition(": ")
        name, (symbol, kind) = sources[place], about.split()[:2]
        if kind == "U":
            calls[name].add(symbol)
        elif matches(name, LIBRARIES):
            defined[symbol] = name
    for name, symbols in calls.items():
        needed[name] |= {defined[symbol] for symbol in symbols if symbol in defined}
    return needed


def classes_of(build: Path, files: list[str]) -> dict[str, list[str]]:
    found = {name: [title for title, own in CLASSES.items() if matches(name, own)]
             for name in files}
    needed = needs(build, files)
    for title in CLASSES:
        waiting = [name for name in files if title in found[name]]
        while waiting:
            for name in needed[waiting.pop()]:
                if matches(name, LIBRARIES) and found.get(name) == []:
                    found[name].append(title)
                    waiting.append(name)
    return found


def lines_of_code(name: str) -> int:
    """Without comments and empty lines."""
    text = (ROOT / name).read_text()
    if name.endswith((".c", ".h")):
        text = re.sub(r'''("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|/\*.*?\*/''',
                      lambda found: found[1] or "", text, flags=re.S)
    else:
        text = re.sub(r"^\s*(#|//).*", "", text, flags=re.M)
    return sum(bool(line.strip(" \t\\")) for line in text.splitlines())


def main(build: str) -> int:
    """The trusted lines include the root-equivalent ones."""
    found = classes_of(Path(build), sorted(product_files()))
    total = 0
    for title in CLASSES:
        lines = sum(lines_of_code(name) for name, titles in found.items() if titles == [title])
        total += lines
        print(title, total if title == "trusted" else lines)
    faulty = {name: titles for name, titles in found.items() if len(titles) != 1}
    for name, titles in faulty.items():
        print(f"{name} is in {' and '.join(titles) or 'no class'}; give it one in tests/size.py, "
              "or delete it if nothing uses it", file=sys.stderr)
    return bool(faulty)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""Debian's cwltool, unmodified, under the example policy."""

import json
import subprocess

import pytest

from harness.world import REPO

NAME = "A:Gln2Cys"
# One input is mounted in a folder of cwltool's, and the other inside the mount of the outputs.
TOOL = {
    "cwlVersion": "v1.2", "class": "CommandLineTool",
    "requirements": {"DockerRequirement": {"dockerPull": "debian:12"},
                     "InitialWorkDirRequirement": {"listing": ["$(inputs.staged)"]}},
    "inputs": {"script": {"type": "string", "inputBinding": {"position": 1}},
               "variant": {"type": "File", "inputBinding": {"position": 2}}, "staged": "File"},
    "baseCommand": ["sh", "-ec"],
    "stdout": "seen:$(inputs.variant.basename)", "outputs": {"seen": "stdout"},
}


@pytest.fixture
def broker(new_broker, debian):
    return new_broker((REPO / "docs/examples/cwltool.yaml").read_text())


def cwltool(ana, script):
    folder = ana.home / "workflows"
    files = {"variant": ana.user.own(folder / NAME, "glutamine\n"),
             "staged": ana.user.own(folder / "B:1,2", "cysteine\n")}
    ana.user.own(folder / "tool.cwl", json.dumps(TOOL))
    ana.user.own(folder / "job.json", json.dumps({"script": script, **{
        key: {"class": "File", "location": path.as_uri()} for key, path in files.items()}}))
    env = {"PATH": f"{ana.broker.bin}/docker-bin:/usr/bin:/bin",
           "TMPDIR": str(ana.user.own(folder / "tmp"))}
    return subprocess.run(["/usr/bin/cwltool", "--relax-path-checks", "tool.cwl", "job.json"],
                          timeout=60, **ana.options(env=env, cwd=folder))


def test_a_tool_with_colons_in_its_paths(ana):
    result = cwltool(ana, 'basename "$0"; cat "$0" B:1,2; test -w "$0" || echo read-only')
    assert result.returncode == 0, result.stderr
    seen = ana.home / "workflows" / f"seen:{NAME}"
    assert json.loads(result.stdout)["seen"]["location"] == seen.as_uri()
    assert seen.read_text().split() == [NAME, "glutamine", "cysteine", "read-only"]
    assert seen.stat().st_uid == ana.user.uid
    assert ana.broker.records(event="run", decision="allow")


def test_a_tool_that_fails(ana):
    result = cwltool(ana, "exit 3")
    assert result.returncode == 1 and "exited with status: 3" in result.stderr, result.stderr

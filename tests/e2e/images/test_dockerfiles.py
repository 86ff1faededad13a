"""Each Dockerfile gives the same files and settings as with the engine's own builder."""

import os

import pytest

from dockerfiles import APP, CASES

SETTINGS = ["Env", "Cmd", "Entrypoint", "WorkingDir", "User", "Labels", "ExposedPorts", "Volumes",
            "Shell", "OnBuild"]


def settings_in(config):
    """The engine's builder leaves a last slash on a directory."""
    found = {key: config.get(key) or None for key in SETTINGS}
    return {**found, "WorkingDir": (found["WorkingDir"] or "").rstrip("/")}


@pytest.mark.parametrize("name", CASES)
def test_as_the_engines_own_build(new_builder, engine, name):
    case, builder = CASES[name], new_builder(volumes={"count": 5, "size": "64m"})
    builder.write(case.files)
    builder.build(case.text, *case.options)
    builder.write({"Dockerfile": case.spelled_out or case.text})
    engine.docker("build", "--network", "none", "-t", "theirs", *case.options, builder.context,
                  env={**os.environ, "DOCKER_BUILDKIT": str(int(case.buildkit))})
    try:
        theirs = engine.files("theirs")
        assert settings_in(builder.settings()) == settings_in(engine.inspect("theirs")["Config"])
    finally:
        engine.docker("rmi", "theirs")
    ours = {path: facts for path, facts in engine.files(builder.last_layers(engine)).items()
            if path.split("/")[0] != ".gangway"}
    differences = [f"{path}: {ours.get(path)}, not {theirs.get(path)}"
                   for path in sorted({*ours, *theirs}) if ours.get(path) != theirs.get(path)]
    assert not differences, "\n".join(differences)


def test_the_same_files_in_a_folder(builder, engine):
    def listing(folder):
        return {path.relative_to(folder): (path.stat().st_mode, path.is_file() and path.read_text())
                for path in folder.rglob("*")}

    builder.write(APP)
    builder.build("FROM scratch\nCOPY app entrypoint.sh .env /out/", "-o", "../ours")
    engine.docker("build", "-o", engine.dir / "theirs", builder.context,
                  env={**os.environ, "DOCKER_BUILDKIT": "1"})
    assert listing(builder.context / "../ours") == listing(engine.dir / "theirs") != {}

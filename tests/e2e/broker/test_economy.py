"""What a request costs in processes and in calls to the engine. Neither is a matter of time."""

from support import scripted


def test_a_run_forks_one_helper_at_most_and_asks_the_engine_six_times(world, engine, preloaded):
    asked = []

    def script(request, ask):
        asked.append(request.split(b" HTTP")[0].decode())
        return ask(request)

    with scripted(world, engine, script) as socket:
        broker = preloaded("--engine", socket, SAY_FORKS=1)
        ana = broker.client("ana")
        project = ana.user.own(ana.home / "projects" / "app")
        for options in ((), ("--user", "root"), ("-v", f"{project}:/p")):
            words = ("run", "--network", "none", *options, "busybox", "true")
            ana.ok(*words)
            asked.clear()
            before = len(broker.stderr())
            ana.ok(*words)
            forks = broker.stderr()[before:].splitlines()
            own = [call for call in asked if "/containers/json" not in call]  # that is the sweep
            assert 4 <= len(own) <= 6 and len(forks) == bool(options), (options, own, forks)

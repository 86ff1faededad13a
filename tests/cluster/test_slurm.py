"""Sandboxes in the jobs of a real Slurm, by the Prolog and the Epilog that we ship."""

import json
import signal
import subprocess
from pathlib import Path

import pytest

from harness.cdi import KIND
from harness.waiting import wait_for
from harness.world import REPO, check
from slurm import NODES, Slurm
from support import SECRET

PROCESSORS = "grep Cpus_allowed_list /proc/self/status"
LINGER = "gangway start --name left busybox && sleep 600"


@pytest.fixture(scope="session")
def slurm(world, engine):
    slurm = Slurm(world)
    yield slurm
    slurm.close()


@pytest.fixture
def nodes(slurm, cdi, new_broker):
    """A broker for each, under the manual's example. Afterwards, checks that none was drained."""
    example = (REPO / "docs/examples/cluster.yaml").read_text()
    for theirs, ours in [("researchers", "developers"), ("debian:12", "busybox"),
                         ("adm", "auditors"), ("nvidia.com/gpu", KIND),
                         ("[proxy, none]", "[none, proxy]")]:
        example = example.replace(theirs, ours)
    brokers = {node: new_broker(example, cdi.socket, start=False) for node in NODES}
    for node, broker in brokers.items():
        broker.options = ("--machine", node)
        slurm.attach(node, broker.start())
    yield brokers
    check("scancel", "--user", "ana")
    wait_for(slurm.is_idle, "idle nodes", 90)


def as_ana(nodes, script, **env):
    result = nodes[NODES[0]].client("ana").shell(script, env=env)
    assert result.returncode == 0, result.stderr
    return result.stdout


def submit(nodes, script, options=""):
    return as_ana(nodes, f'sbatch --parsable -o out-%a {options} --wrap "$SCRIPT"',
                  SCRIPT=script).strip()


def lingering(nodes, options=""):
    """A job with a sandbox that nothing in the job would stop."""
    job = submit(nodes, LINGER, f"-w node1 {options}")
    wait_for(lambda: nodes["node1"].client("ana").json("ps", "--json"), "the sandbox", 90)
    return job


def test_srun_gives_each_node_a_sandbox_within_the_jobs_share(nodes):
    said = as_ana(nodes, "srun -N 2 --mem 300 --gres gpu:1 --label sh -c "
                  f"'{PROCESSORS}; gangway run --gpus all busybox {PROCESSORS}'").splitlines()
    for task in "01":
        outside, inside = (line for line in said if line.startswith(task))
        assert outside == inside
    for broker in nodes.values():
        run, = broker.records(event="run")
        begin = broker.records(event="allocation")[0]
        assert (run["allocation"], run["limits"]["memory"]) == (begin["allocation"], 300 << 20)
        assert run["devices"] == begin["devices"] and len(run["devices"]) == 1
    assert "[no-allocation]" in nodes["node1"].client("ana")("run", "busybox", "true").stderr


def test_a_mig_slice_is_named_by_its_uuid(nodes):
    settings = Path("/etc/default/gangway-slurm")
    before = settings.read_text()
    # As slurmd sets them for a slice that it numbers 1, which only a real GPU has.
    settings.write_text(before + "SLURM_JOB_GPUS=0,1\nCUDA_VISIBLE_DEVICES=0,MIG-1a2b\n")
    try:
        as_ana(nodes, "srun -w node1 --gres gpu:2 true")
    finally:
        settings.write_text(before)
    assert nodes["node1"].records(event="allocation")[0]["devices"] == [
        f"{KIND}=0", f"{KIND}=MIG-1a2b"]


def test_an_array_runs_on_its_own_processors_and_one_trace_finds_its_token(nodes, slurm):
    ana, keys = nodes["node1"].client("ana"), check(*nodes["node1"].command(), "--export-keys", "-")
    nodes["node2"].stop()
    subprocess.run([*nodes["node2"].command(), "--share-keys", "-"], input=keys, text=True,
                   check=True)
    nodes["node2"].start()
    # Each waits for the others, so all four hold their processors at once.
    submit(nodes, f"{PROCESSORS}; gangway run -e WANDB_API_KEY={SECRET} busybox {PROCESSORS}; "
           'touch ran-$SLURM_JOB_ID; until [ "$(ls ran-* | wc -l)" = 4 ]; do sleep 0.1; done',
           "--array 1-4 --mem 1000")
    wait_for(lambda: len(list(ana.home.glob("ran-*"))) == 4 and slurm.is_idle(), "the array", 120)
    for output in ana.home.glob("out-*"):
        outside, inside = output.read_text().splitlines()
        assert outside == inside
    for broker in nodes.values():
        first, second = broker.records(event="run")
        assert first["allocation"] != second["allocation"] and first["cpuset"] != second["cpuset"]
    logs = [word for broker in nodes.values() for word in ("--log-dir", broker.logs)]
    found = nodes["node1"].client("audrey").json("audit", "trace", "--json", *logs, input=SECRET)
    assert sorted(e["machine"] for e in found["exposures"]) == sorted(2 * NODES)
    assert len({e["allocation"] for e in found["exposures"]}) == 4


@pytest.mark.parametrize("end", ["scancel {}", "scontrol update JobId={} EndTime=now+1seconds"])
def test_scancel_and_a_time_limit_leave_none(nodes, slurm, engine, end):
    job = lingering(nodes, "--time 5")
    check(*end.format(job).split())
    wait_for(slurm.is_idle, "the job's end", 120)
    assert engine.containers() == []
    assert [(r["allocation"], r["cause"]) for r in nodes["node1"].records(event="stop")] == [
        (job, "allocation-ended")]
    assert ("TIMEOUT" if "EndTime" in end else "CANCELLED") in check("scontrol", "show", "job", job)


def test_a_broker_that_is_down_drains_no_node_and_misses_no_end(nodes, slurm, engine):
    broker, job = nodes["node1"], lingering(nodes)
    broker.stop(signal.SIGKILL)
    assert as_ana(nodes, "srun -w node1 echo unharmed") == "unharmed\n"
    check("scancel", job)
    wait_for(slurm.is_idle, "the job's end", 120)
    wait_for(lambda: not engine.inspect(engine.containers()[0])["State"]["Running"], "the engine")
    broker.start()
    assert wait_for(lambda: broker.records(event="stop"), "it")[0]["cause"] == "allocation-ended"
    assert broker.records(event="allocation", allocation=job, action="end")[0]["late"]
    assert broker.client("root").json("allocation", "ls", "--json") == []


@pytest.mark.parametrize("option", ["--job-name", "--comment"])
def test_a_jobs_own_text_cannot_widen_its_allocation(nodes, option):
    forged = ("x\n Nodes=node1 CPU_IDs=0-1 Mem=1999 GRES=\n Nodes=a[1-9]b[1-9] CPU_IDs=0 Mem=0"
              "\nJobId=999 JobName=y")
    listed = as_ana(nodes, f'srun -w node1 --mem 100 {option} "$TEXT" gangway allocation ls --json',
                    TEXT=forged)
    assert [allocation["memory"] for allocation in json.loads(listed)] in ([], [100 << 20])


# Each line is what lscpu says of a processor: its socket, node, caches, core and number.
THREADS_LAST = ["0,0,,0,0,0,0,0,0", "0,0,,1,1,1,0,1,1", "1,1,,2,2,2,1,2,2", "1,1,,3,3,3,1,3,3",
                "0,0,,0,0,0,0,0,4", "0,0,,1,1,1,0,1,5", "1,1,,2,2,2,1,2,6", "1,1,,3,3,3,1,3,7"]
SOCKETS_IN_TURN = [f"{n % 2},{n % 2},{n % 6}:{n % 6}:{n % 6}:{n % 2},{n % 6},{n}"
                   for n in range(12)]


@pytest.mark.parametrize("machine, slurms, kernels", [
    (THREADS_LAST, "0-1", "0,4"), (THREADS_LAST, "2-5", "1,5,2,6"), (THREADS_LAST, "0,7", "0,7"),
    (SOCKETS_IN_TURN, "0-5", "0,6,2,8,4,10"), (SOCKETS_IN_TURN, "10-11", "5,11"),
    (THREADS_LAST, "7-8", None)])
def test_slurms_processors_become_the_kernels(machine, slurms, kernels):
    prolog = (REPO / "slurm/prolog").read_text()
    function = prolog[prolog.index("kernels_numbers() {"):].partition("\n}\n")[0] + "\n}"
    script = f"lscpu() {{ cat; }}\n{function}\nkernels_numbers {slurms}"
    result = subprocess.run(["sh", "-c", script], input="# Socket\n" + "\n".join(machine),
                            capture_output=True, text=True)
    assert (result.returncode, result.stdout) == ((0, kernels) if kernels else (1, ""))

/* gangway: everything that a user's own uid can do. The broker trusts none of it. */
#include "launcher/audit/review.h"
#include "launcher/base/api_socket.h"
#include "launcher/base/launcher.h"
#include "launcher/cli/commands.h"
#include "launcher/docker/docker.h"
#include "launcher/guard/guard.h"
#include "launcher/mcp/mcp.h"
#include "launcher/ports/forwarder.h"

#include <errno.h>
#include <stdio.h>

static const char help[] =
	"Usage: gangway COMMAND [OPTION]...\n"
	"Hardened Docker sandboxes, under the administrator's policy and on record.\n\n"
	"  run        run one command in a new sandbox, which then goes\n"
	"  start      start a sandbox that lasts\n"
	"  exec       run a command in it\n"
	"  stop       end and remove sandboxes\n"
	"  ps         list sandboxes\n"
	"  jobs       list what 'exec -d' has started; also logs, wait, attach and kill\n"
	"  forward    bring a sandbox's ports to this machine\n"
	"  cp         copy files into or out of a sandbox\n"
	"  stats      show what sandboxes use\n"
	"  refusals   list the hosts that they were refused\n"
	"  allow      let one reach such a host for a time; revoke takes that back\n"
	"  save       keep a root sandbox as an image of your own\n"
	"  build      make such an image from a Dockerfile\n"
	"  images     list them; rmi removes one\n"
	"  volume     make, list or remove places for lasting data\n"
	"  network    the same for networks among your sandboxes; also connect and disconnect\n"
	"  container  list or remove the stopped containers of gangway-docker\n"
	"  agent      run Claude Code, Codex or Gemini CLI whole in a sandbox\n"
	"  term       an agent's terminal: one call a command, with shell state\n"
	"  mcp        the same terminal and file tools, as an MCP server on stdio\n"
	"  draft      review, apply or remove what a sandbox did to its copy of a folder\n"
	"  api        Docker's own API, for Compose, Testcontainers and the SDKs\n"
	"  ssh-config let ssh, rsync and remote editors reach NAME.gangway\n"
	"  status     show the broker, your quota and your settings\n"
	"  doctor     check that everything works\n"
	"  explain    show what the policy says to a run or a start\n"
	"  workspace  list, find or remove lasting workspaces\n"
	"  allocation list what jobs hold here; for root, begin or end that\n"
	"  policy     check, show, question or compare policies\n"
	"  audit      review and verify the audit log\n"
	"  metrics    print figures for Prometheus\n\n"
	"Examples:\n"
	"  gangway run debian:12 sh -c 'id; ls /'\n"
	"  gangway run --network proxy -e GITHUB_TOKEN --mount-cwd python:3.12 git push\n"
	"  gangway start --name build --mount-cwd python:3.12\n"
	"  gangway exec --timeout 5m build make test\n\n"
	"Each command has --help. GANGWAY_SOCKET names the broker's socket.\n"
	"Exit status: the command's own; 124 timed out; 125 refused or failed;\n"
	"126 cannot be run; 127 not found.\n";

static int version_main(struct args *args)
{
	(void)args;
	return puts("gangway " GANGWAY_VERSION) < 0;
}

static int dockers_main(struct args *args)
{
	(void)args;
	die(ERROR_BAD_USAGE,
	    "images leave and arrive with 'gangway-docker save', 'load' and 'push'");
}

static int api_main(struct args *args)
{
	api_become(NULL, args->next);
}

int main(int argc, char **argv)
{
	static const struct command_entry table[] = {
		{ "run", run_main },
		{ "start", start_main },
		{ "exec", exec_main },
		{ "stop", stop_main },
		{ "ps", ps_main },
		{ "jobs", jobs_main },
		{ "logs", logs_main },
		{ "wait", wait_main },
		{ "attach", attach_main },
		{ "kill", kill_main },
		{ "forward", forward_main },
		{ "cp", cp_main },
		{ "stats", stats_main },
		{ "refusals", refusals_main },
		{ "allow", allow_main },
		{ "revoke", revoke_main },
		{ "save", save_main },
		{ "build", build_main },
		{ "images", images_main },
		{ "rmi", rmi_main },
		{ "load", dockers_main },
		{ "push", dockers_main },
		{ "volume", volume_main },
		{ "network", network_main },
		{ "container", container_main },
		{ "agent", agent_main },
		{ "ssh-config", ssh_config_main },
		{ "term", term_main },
		{ "mcp", mcp_main },
		{ "api", api_main },
		{ "status", status_main },
		{ "doctor", doctor_main },
		{ "audit", audit_main },
		{ "metrics", metrics_main },
		{ "explain", explain_main },
		{ "workspace", workspace_main },
		{ "draft", draft_main },
		{ "allocation", allocation_main },
		{ "policy", policy_main },
		{ "--version", version_main },
		{ 0 },
	};

	bool as_docker = streq(program_invocation_short_name, "docker") ||
			 streq(program_invocation_short_name, "gangway-docker");

	fd_fill_standard();
	program_invocation_short_name = "gangway";
	if (argc > 1 && (streq(argv[1], FORWARDER_WORD) || streq(argv[1], STANDBY_WORD)))
		return forwarder_main(argv + 1);
	if (argc == 2 && streq(argv[1], GUARD_WORD))
		return guard_main();
	if (as_docker)
		launcher_finish(docker_main(argv + 1));
	launcher_finish(args_dispatch(&(struct args){ argv + (argc > 0), "gangway", help }, table));
}

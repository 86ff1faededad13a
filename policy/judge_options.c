/*
 * A sandbox's options, for decide.c. Those that only the guest acts on need no judging: it can do
 * nothing with them that a command could not.
 */
#include "policy/inventory.h"
#include "policy/judge.h"
#include "policy/names.h"

#define LONGEST_HOSTNAME 63
#define LONGEST_HOST 253
#define HOST_CHARACTERS LETTERS DIGITS "_.-"

static bool judge_allocation(const struct judge *judge, const struct spec_options *options)
{
	return !judge->profile->needs_allocation || options->allocation ||
	       judge_deny(judge, "needs_allocation", ERROR_NO_ALLOCATION,
			  "profile '%s' is only for jobs that have an allocation on this "
			  "machine; run this through srun or sbatch",
			  judge->profile->name);
}

static bool deny_device(const struct judge *judge, const char *name)
{
	return judge_deny(judge, "devices", ERROR_DEVICE_NOT_ALLOWED,
			  "profile '%s' does not allow that device (%.200s); see "
			  "'gangway policy show' for any that it does",
			  judge->profile->name, name);
}

/* Which devices are free is for share.c to find out. */
static bool judge_devices(const struct judge *judge, const struct spec_options *options)
{
	if (options->gpus && !judge->profile->devices.n)
		return deny_device(judge, options->gpus);
	EACH(name, options->devices)
		if (!device_matches(judge->profile->devices, *name))
			return deny_device(judge, *name);
	return true;
}

static bool judge_ports(const struct judge *judge, const struct request *request)
{
	const struct command *command = &request->command;
	bool opens_a_tunnel = command->flags & COMMAND_BUILTIN && command->argv.n &&
			      streq(command->argv.v[0], BUILTIN_FORWARD);

	return judge->profile->ports ||
	       !(request->spec.options.ports.n || request->spec.options.links.n ||
		 opens_a_tunnel) ||
	       judge_deny(judge, "ports", ERROR_PORTS_NOT_ALLOWED,
			  "profile '%s' allows no ports and no links; leave them out, or ask the "
			  "administrator",
			  judge->profile->name);
}

static bool refuse_host(const struct judge *judge, const char *text, int longest)
{
	return problem_fail(judge->problem, ERROR_BAD_NAME,
			    "'%.200s' cannot name a host; use up to %d letters, "
			    "digits, '_', '.' and '-'",
			    text, longest);
}

/* These go to the engine, and into /etc/hosts. */
static bool judge_hosts(const struct judge *judge, const struct spec_options *options)
{
	if (options->hostname &&
	    (!name_fits_sandbox(options->hostname) || strlen(options->hostname) > LONGEST_HOSTNAME))
		return refuse_host(judge, options->hostname, LONGEST_HOSTNAME);
	EACH(host, options->hosts) {
		if (!text_made_of(host->name, HOST_CHARACTERS) || strlen(host->name) > LONGEST_HOST)
			return refuse_host(judge, host->name, LONGEST_HOST);
		if (!text_made_of(host->value, HOST_CHARACTERS ":") ||
		    strlen(host->value) > LONGEST_HOST)
			return refuse_host(judge, host->value, LONGEST_HOST);
	}
	return true;
}

/* A kept container's later runs would be other parents, with none of its children. */
static bool judge_docker_socket(const struct judge *judge, const struct spec_options *options)
{
	if (!options->docker_socket)
		return true;
	if (!judge->profile->docker_socket)
		return judge_deny(judge, "docker_socket", ERROR_DOCKER_NOT_ALLOWED,
				  "profile '%s' gives a sandbox no Docker of its own; leave out "
				  "--docker, or ask "
				  "the administrator",
				  judge->profile->name);
	return !options->kept || problem_fail(judge->problem, ERROR_BAD_REQUEST,
					      "a container that stays cannot have a Docker of its "
					      "own; use 'gangway start'");
}

/* They only narrow, so any profile takes them. The administrator's commands are given them. */
static bool judge_repos(const struct judge *judge, strings repos)
{
	EACH(repo, repos)
		if (!name_fits_repo(*repo) || **repo == '-')
			return problem_fail(
				judge->problem, ERROR_BAD_NAME,
				"'%.200s' names no repository; write OWNER/NAME, with no "
				"host and no wildcard",
				*repo);
	return true;
}

bool judge_options(const struct judge *judge, const struct request *request)
{
	const struct spec_options *options = &request->spec.options;

	return judge_allocation(judge, options) && judge_docker_socket(judge, options) &&
	       judge_devices(judge, options) && judge_ports(judge, request) &&
	       judge_hosts(judge, options) && judge_joins(judge, options->joins) &&
	       judge_repos(judge, options->repos) && judge_kept(judge, request);
}

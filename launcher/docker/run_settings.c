/* The options of `docker run` that become a sandbox's settings, or only check something. */
#include "launcher/build/recipe.h"
#include "launcher/docker/run_options.h"

#include <arpa/inet.h>
#include <stdlib.h>

/* [[ADDRESS:]LOCAL:]PORT[/tcp]. With no LOCAL, Docker chooses one. */
static void take_port(struct docker_run *run, char *text)
{
	const char *typed = format("-p %s", text);

	if (text_ends_with(text, "/tcp"))
		*strrchr(text, '/') = 0;

	char *port = strrchr(text, ':'), *local = (char *)"";
	const char *address = "";

	if (port) {
		*port++ = 0;
		local = strrchr(text, ':');
		address = local ? arena_copy(memory, text, (size_t)(local - text)) : "";
		local = local ? local + 1 : text;
	}

	const struct route route = { NULL, port_number(local), port_number(port ? port : text) };

	if (!route.port || (*local && !route.local && !streq(local, "0")))
		docker_refuse(typed, "give each TCP port by itself, as [LOCAL:]PORT");
	if (!streq(address, "127.0.0.1") && !streq(address, "[::1]") &&
	    !streq(address, "localhost"))
		docker_narrowed(&run->request.spec,
				format("%s to your own connections on 127.0.0.1", typed));
	options_add_port(&run->request.spec.options, route);
}

static void take_link(struct docker_run *run, char *text)
{
	if (!strchr(text, ':') || !port_number(strchr(text, ':') + 1))
		docker_refuse(format("--link %s", text),
			      "a link leads to one port; write NAME:PORT");
	options_add_link(&run->request.spec.options, text);
}

static void take_hostname(struct docker_run *run, char *text)
{
	run->request.spec.options.hostname = text;
}

static void take_host(struct docker_run *run, char *text)
{
	const char *typed = format("--add-host %s", text);
	const char *name = strsep(&text, strchr(text, '=') ? "=" : ":");
	struct in6_addr parsed;

	if (text && *text == '[' && text_ends_with(text, "]"))
		text = arena_copy(memory, text + 1, strlen(text) - 2);
	if (!text || !*name ||
	    (!streq(text, HOST_GATEWAY) && inet_pton(AF_INET, text, &parsed) != 1 &&
	     inet_pton(AF_INET6, text, &parsed) != 1))
		docker_refuse(typed, "write NAME:ADDRESS, or NAME:" HOST_GATEWAY);
	strings_add(memory, &run->hosts, format("%s:%s", name, text));
}

static bool read_ulimit(const char *text, uint64_t *value)
{
	*value = streq(text, "-1") || streq(text, "unlimited") ? UINT64_MAX
							       : strtoull(text, NULL, 10);
	return *value == UINT64_MAX || text_made_of(text, DIGITS);
}

static void take_ulimit(struct docker_run *run, char *text)
{
	/* What the broker sets, less the guest's own share of descriptors. */
	static const struct {
		const char *name;
		uint64_t most;
	} ceilings[] = { { "core", 0 },
			 { "memlock", 64 * KIB },
			 { "nofile", 57344 },
			 { "nice", 0 },
			 { "rtprio", 0 } };
	const char *typed = format("--ulimit %s", text), *name = strsep(&text, "="),
		   *first = strsep(&text, ":");
	uint64_t soft, hard;

	if (text_index(ulimit_names, name) < 0 || streq(name, "locks") || !first ||
	    !read_ulimit(first, &soft) || !read_ulimit(text ? text : first, &hard) || soft > hard)
		docker_refuse(typed, "write NAME=SOFT[:HARD], for a limit other than locks");
	for (size_t i = 0; i < ARRAY_LEN(ceilings); i++) {
		if (streq(name, ceilings[i].name) && hard > ceilings[i].most) {
			hard = ceilings[i].most;
			docker_narrowed(&run->request.spec,
					format("%s to %ju", typed, (uintmax_t)hard));
		}
	}
	options_check_room(run->request.spec.options.ulimits.n, "ulimits");
	*PUSH(memory, run->request.spec.options.ulimits) =
		(struct ulimit){ (uint32_t)text_index(ulimit_names, name),
				 soft < hard ? soft : hard, hard };
}

void docker_check_platform(const char *platform)
{
	if (!recipe_is_own_platform(platform))
		docker_refuse(format("--platform %s", platform),
			      format("this machine runs linux/%s only; use an image for that",
				     recipe_architecture()));
}

static void take_platform(struct docker_run *run, char *text)
{
	(void)run;
	docker_check_platform(text);
}

static void take_pull(struct docker_run *run, char *text)
{
	if (!streq(text, "missing") && !streq(text, "never"))
		docker_refuse(format("--pull %s", text),
			      "only the administrator refreshes an image; use missing or never");
	run->never_pulls = streq(text, "never");
}

static void take_attach(struct docker_run *run, char *text)
{
	static const char *const streams[] = { "stdin", "stdout", "stderr" };

	for (size_t fd = 0; fd < ARRAY_LEN(streams); fd++) {
		if (strcasecmp(text, streams[fd]) == 0) {
			run->attached |= 1U << fd;
			return;
		}
	}
	docker_refuse(format("--attach %s", text), "choose STDIN, STDOUT or STDERR");
}

/* A weight against other containers. No user may outweigh another, so all have Docker's usual. */
static void take_cpu_shares(struct docker_run *run, char *text)
{
	if (!text_made_of(text, DIGITS))
		docker_refuse(format("--cpu-shares %s", text), "give a whole number");
	if (!streq(text, "0") && !streq(text, "1024"))
		docker_narrowed(&run->request.spec,
				format("--cpu-shares %s to 1024, as every sandbox has", text));
}

static void take_exposed(struct docker_run *run, char *text)
{
	/* It is a note for -P, and opens nothing in Docker either. */
	(void)run;
	(void)text;
}

const struct run_option run_settings[] = {
	{ "publish", 'p', take_port },
	{ "link", 0, take_link },
	{ "hostname", 'h', take_hostname },
	{ "add-host", 0, take_host },
	{ "ulimit", 0, take_ulimit },
	{ "platform", 0, take_platform },
	{ "pull", 0, take_pull },
	{ "attach", 'a', take_attach },
	{ "expose", 0, take_exposed },
	{ "cpu-shares", 'c', take_cpu_shares },
	{ 0 },
};

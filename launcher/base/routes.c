#include "launcher/base/routes.h"

#include "launcher/base/launcher.h"
#include "policy/names.h"

#include <limits.h>
#include <stdlib.h>

/* Each linked sandbox has an address of its own on the loopback, so two may have one port. */
#define LINK_ADDRESSES "127.78.0."

uint16_t port_number(const char *text)
{
	return text_made_of(text, DIGITS) && strlen(text) <= 5 &&
			       strtoul(text, NULL, 10) <= UINT16_MAX
		       ? (uint16_t)strtoul(text, NULL, 10)
		       : 0;
}

struct route route_parse(const char *text)
{
	const char *colon = strrchr(text, ':');
	const char *local = colon ? arena_copy(memory, text, (size_t)(colon - text)) : text;
	struct route route = { .port = port_number(colon ? colon + 1 : text) };
	char cwd[PATH_MAX];

	if (text_after(local, "127.0.0.1:") || text_after(local, "localhost:"))
		local = strchr(local, ':') + 1;
	if (colon && strchr(local, '/')) {
		local = launcher_expand_home(local);
		route.path =
			*local == '/' || !getcwd(cwd, sizeof cwd)
				? local
				: format("%s/%s", cwd, local + (text_after(local, "./") ? 2 : 0));
	}
	route.local = port_number(local);
	if (!route.port || !(route.path || route.local || streq(local, "0")))
		die(ERROR_BAD_USAGE,
		    "cannot read the port '%.200s'; write PORT or LOCAL:PORT, where LOCAL is a "
		    "port "
		    "on this machine's loopback, 0 for any, or a socket's path such as ./app.sock",
		    text);
	return route;
}

const char *route_address(const struct route *route)
{
	return route->path ? route->path : format("127.0.0.1:%u", route->local);
}

void options_check_room(size_t count, const char *what)
{
	if (count >= MAX_LIST_ITEMS)
		die(ERROR_TOO_LARGE, "too many %s; give at most %d", what, MAX_LIST_ITEMS);
}

void options_add_port(struct spec_options *options, struct route route)
{
	options_check_room(options->ports.n, "ports");
	*PUSH(memory, options->ports) = route;
}

void options_add_host(struct spec_options *options, const char *name, const char *address)
{
	options_check_room(options->hosts.n, "hosts and linked sandboxes");
	*PUSH(memory, options->hosts) = (struct pair){ name, address };
}

void options_add_link(struct spec_options *options, const char *text)
{
	char *port = arena_string(memory, text);
	const char *name = strsep(&port, ":");
	bool has_address = false;

	if (!port || !port_number(port) || !name_fits_sandbox(name))
		die(ERROR_BAD_USAGE,
		    "cannot read the link '%.200s'; write SANDBOX:PORT, such as db:5432", text);
	EACH(other, options->links) {
		has_address |= streq(other->sandbox, name);
		if (streq(other->sandbox, name) && other->port == port_number(port))
			return;
	}
	options_check_room(options->links.n, "links");
	*PUSH(memory, options->links) = (struct link){ name, port_number(port) };
	if (!has_address)
		options_add_host(options, name, format(LINK_ADDRESSES "%zu", options->links.n));
}

strings link_texts(link_list links)
{
	strings texts = { 0 };

	EACH(link, links)
		strings_add(memory, &texts, link_text(memory, link));
	return texts;
}

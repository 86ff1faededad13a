/* volume, network and container. */
#include "launcher/requests/resources.h"
#include "launcher/base/launcher.h"
#include "launcher/cli/commands.h"
#include "launcher/output/describe.h"
#include "launcher/output/table.h"
#include "model/addresses.h"

#include <stdio.h>

#define WHOSE_HELP "Root and auditors can list everyone's. --owner is for root.\n"

static enum resource_kind kind;

static const char *subnet_text(const struct resource *network)
{
	return format("%s/%d", address_text(memory, network->network.subnet), SUBNET_BITS);
}

static json *resource_json(const struct resource *resource)
{
	json *object = json_object_new_object();

	json_add_text(object, "name", resource->name);
	json_add_text(object, "id", resource->id);
	json_add_number(object, "uid", resource->owner);
	json_add_text(object, "user", resource->owner_name);
	json_add_text(object, "profile", resource->profile);
	json_add_thousandths(object, "created", (uint64_t)resource->created);
	json_add_texts(object, "used_by", resource->users);
	if (kind == RESOURCE_VOLUME)
		json_add_number(object, "size", resource->size);
	if (kind == RESOURCE_NETWORK)
		json_add_text(object, "subnet", subnet_text(resource));
	if (kind == RESOURCE_CONTAINER && !resource->users.n)
		json_add_number(object, "status", resource->container.ending.status);
	if (resource->expires && !resource->users.n)
		json_add_thousandths(object, "expires", (uint64_t)resource->expires);
	return object;
}

static const char *main_fact(const struct resource *resource)
{
	if (kind == RESOURCE_VOLUME)
		return size_text(resource->size);
	if (kind == RESOURCE_NETWORK)
		return subnet_text(resource);
	return resource->users.n ? "running"
				 : format("exited (%u)", resource->container.ending.status);
}

static const char *last_fact(const struct resource *resource)
{
	if (kind != RESOURCE_CONTAINER)
		return table_joined(resource->users);
	return resource->expires && !resource->users.n
		       ? duration_text(resource->expires - clock_wall())
		       : "";
}

static void print_resources(resources all, bool with_owner)
{
	static const char *const facts[RESOURCE_KINDS] = { "SIZE", "SUBNET", "STATE" };
	struct table table = { 0 };

	table_row(&table,
		  (const char *[]){ "USER", "NAME", "PROFILE", "AGE", facts[kind],
				    kind == RESOURCE_CONTAINER ? "REMOVED IN" : "USED BY", NULL } +
			  !with_owner);
	EACH(resource, all)
		table_row(&table,
			  (const char *[]){ resource->owner_name, resource->name, resource->profile,
					    duration_text(clock_wall() - resource->created),
					    main_fact(resource), last_fact(resource), NULL } +
				  !with_owner);
	table_print(&table);
}

static int ls_main(struct args *args)
{
	struct resources_request request = { kind, getuid(), .with_sizes = true };

	while (args_at_option(args))
		if (!args_json(args) && !args_flag(args, "all-users", 0, &request.all_users))
			args_reject(args);
	args_expect(args, 0, 0, "");

	const resources all = resources_list(request);

	if (!json_output) {
		print_resources(all, request.all_users);
		return 0;
	}

	json *array = json_object_new_array();

	EACH(resource, all)
		json_add(array, NULL, resource_json(resource));
	json_print(array);
	return 0;
}

static int create_main(struct args *args)
{
	struct create_request request = { kind, own_profile() };

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_json(args) && !args_text(args, "profile", 0, &request.profile))
			args_reject(args);
	args_expect(args, 1, 1, "a name");
	request.name = args->operands.v[0];

	const struct resource made = resource_create(request);

	if (json_output)
		json_print(resource_json(&made));
	else
		puts(made.name);
	return 0;
}

/* The account may have been deleted. What it had still bears its name. */
static uint32_t owner_named(const char *user)
{
	const resources all =
		geteuid() == 0
			? resources_list((struct resources_request){ kind, .all_users = true })
			: (resources){ 0 };
	struct caller account;

	EACH(resource, all)
		if (streq(resource->owner_name, user) && !account_look_up(user, &account))
			return resource->owner;
	return owner_uid(user);
}

static const char *key_of(resources all, const char *name)
{
	EACH(resource, all)
		if (streq(resource->name, name))
			return resource_key(resource);
	return name;
}

static int rm_main(struct args *args)
{
	const char *user = NULL;
	bool everything = false, failed = false;

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_text(args, "owner", 0, &user) &&
		    !args_flag(args, "all", 'a', &everything))
			args_reject(args);
	args_expect(args, !everything, everything ? 0 : SIZE_MAX, "a name, or --all");

	const uint32_t owner = user ? owner_named(user) : getuid();
	const resources all = resources_list((struct resources_request){ kind, owner });

	EACH(resource, all)
		if (everything)
			strings_add(memory, &args->operands, resource->name);
	EACH(name, args->operands) {
		if (resource_remove(kind, owner, key_of(all, *name)))
			puts(printable(*name));
		else
			failed = true;
	}
	return failed ? STATUS_REFUSED : 0;
}

static int change_main(struct args *args, enum operation operation)
{
	struct spec_options options = { 0 };
	strings aliases = { 0 };

	args->anywhere = true;
	while (args_at_option(args))
		if (operation != OP_JOIN || !args_list(args, "alias", 0, &aliases))
			args_reject(args);
	args_expect(args, 2, 2, "a network and a sandbox");
	options_add_join(&options, args->operands.v[0]);
	EACH(alias, aliases)
		options_add_join(&options, format("%s:%s", options.joins.v[0].network, *alias));
	network_change(operation, args->operands.v[1], options.joins.v[0]);
	return 0;
}

static int connect_main(struct args *args)
{
	return change_main(args, OP_JOIN);
}

static int disconnect_main(struct args *args)
{
	return change_main(args, OP_LEAVE);
}

int volume_main(struct args *args)
{
	kind = RESOURCE_VOLUME;
	args->help = "Usage: gangway volume create [--profile P] [--json] NAME\n"
		     "       gangway volume ls [--all-users] [--json]\n"
		     "       gangway volume rm [--owner USER] NAME... | --all\n"
		     "A volume keeps files with any owners, for your sandboxes alone.\n"
		     "-v NAME:/path mounts one, and makes it if need be.\n" WHOSE_HELP "\n"
		     "Example:\n"
		     "  gangway run -d --user root -v data:/var/lib/postgresql/data postgres:17\n";
	return args_dispatch(args, (const struct command_entry[]){ { "create", create_main },
								   { "ls", ls_main },
								   { "rm", rm_main },
								   { 0 } });
}

int network_main(struct args *args)
{
	kind = RESOURCE_NETWORK;
	args->help = "Usage: gangway network create [--profile P] [--json] NAME\n"
		     "       gangway network ls [--all-users] [--json]\n"
		     "       gangway network rm [--owner USER] NAME... | --all\n"
		     "       gangway network connect [--alias ALIAS] NETWORK SANDBOX\n"
		     "       gangway network disconnect NETWORK SANDBOX\n"
		     "A network joins your sandboxes of one profile, by name and on every port.\n"
		     "It leads nowhere else. --join NETWORK[:ALIAS] starts a sandbox in "
		     "one.\n" WHOSE_HELP "\nExample:\n"
		     "  gangway network create app\n"
		     "  gangway run -d --name cache --join app redis:7\n"
		     "  gangway run --join app redis:7 redis-cli -h cache ping\n";
	return args_dispatch(args,
			     (const struct command_entry[]){ { "create", create_main },
							     { "ls", ls_main },
							     { "rm", rm_main },
							     { "connect", connect_main },
							     { "disconnect", disconnect_main },
							     { 0 } });
}

int container_main(struct args *args)
{
	kind = RESOURCE_CONTAINER;
	args->help = "Usage: gangway container ls [--all-users] [--json]\n"
		     "       gangway container rm [--owner USER] NAME... | --all\n"
		     "The containers of gangway-docker that stay when they stop.\n" WHOSE_HELP;
	return args_dispatch(args, (const struct command_entry[]){
					   { "ls", ls_main }, { "rm", rm_main }, { 0 } });
}

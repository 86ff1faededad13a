/* docker network. */
#include "launcher/docker/docker.h"
#include "model/addresses.h"

#include <stdio.h>

static int create(struct args *args)
{
	struct create_request request = { RESOURCE_NETWORK, own_profile() };
	const char *driver = "bridge";
	strings labels = { 0 };
	bool attachable_anyway;

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_list(args, "label", 0, &labels) &&
		    !args_flag(args, "internal", 0, &request.is_internal) &&
		    !args_flag(args, "attachable", 0, &attachable_anyway) &&
		    !args_text(args, "driver", 'd', &driver))
			docker_reject(args);
	args_expect(args, 1, 1, "a name");
	if (!streq(driver, "bridge"))
		docker_refuse(format("--driver %s", driver),
			      "a network joins your own containers on this machine; use bridge");
	request.name = args->operands.v[0];
	request.labels = labels_parse(labels);
	return puts(resource_create(request).id) < 0;
}

static void add_members(json *members, const struct resource *network)
{
	const containers all = own_containers();

	EACH(container, all) {
		const struct join *join =
			joins_find(container->info.spec.options.joins, network->name);

		if (!join || !container_is_live(container))
			continue;

		json *member = json_add_object(members, container->id);

		json_add_text(member, "Name", container->info.name);
		json_add_text(member, "EndpointID", "");
		json_add_text(member, "MacAddress", "");
		json_add_text(member, "IPv4Address",
			      format("%s/%d", address_text(memory, join->address), SUBNET_BITS));
		json_add_text(member, "IPv6Address", "");
	}
}

/* It has no gateway, since it leads nowhere. */
json *network_object(const struct resource *network)
{
	json *object = json_object_new_object(), *addresses = json_add_object(object, "IPAM");

	json_add_text(object, "Name", network->name);
	json_add_text(object, "Id", network->id);
	json_add_text(object, "Created", docker_time(network->created));
	json_add_text(object, "Scope", "local");
	json_add_text(object, "Driver", "bridge");
	json_add_bool(object, "EnableIPv6", false);
	json_add_bool(object, "Internal", network->network.is_internal);
	json_add_bool(object, "Attachable", false);
	json_add_bool(object, "Ingress", false);
	json_add_bool(object, "ConfigOnly", false);
	json_add_text(json_add_object(object, "ConfigFrom"), "Network", "");
	json_add_text(addresses, "Driver", "default");
	json_add_object(addresses, "Options");

	json *subnets = json_add_array(addresses, "Config");

	if (network->network.subnet)
		json_add_text(json_add_object(subnets, NULL), "Subnet",
			      format("%s/%d", address_text(memory, network->network.subnet),
				     SUBNET_BITS));
	add_members(json_add_object(object, "Containers"), network);
	json_add_object(object, "Options");
	json_add(object, "Labels", labels_object(network->labels));
	return object;
}

static void add_row(struct listing *listing, const struct resource *network, bool whole_ids)
{
	OWNED_JSON json *row = json_object_new_object(), *labels = labels_object(network->labels);

	json_object_set_userdata(row, labels, NULL);
	json_add_text(row, "CreatedAt", docker_time(network->created));
	json_add_text(row, "Driver", "bridge");
	json_add_text(row, "ID", whole_ids ? network->id : format("%.12s", network->id));
	json_add_text(row, "IPv6", "false");
	json_add_text(row, "Internal", network->network.is_internal ? "true" : "false");
	json_add_text(row, "Labels", labels_text(labels));
	json_add_text(row, "Name", network->name);
	json_add_text(row, "Scope", "local");
	listing_add(listing, row);
}

static int list(struct args *args)
{
	static const char *const headings[] = { "ID",	     "NETWORK ID", "Name",     "NAME",
						"Driver",    "DRIVER",	   "Scope",    "SCOPE",
						"IPv6",	     "IPV6",	   "Internal", "INTERNAL",
						"CreatedAt", "CREATED AT", "Labels",   "LABELS",
						NULL };
	const char *template = NULL;
	strings filters = { 0 };
	bool quiet = false, whole_ids = false;

	while (args_at_option(args))
		if (!args_flag(args, "quiet", 'q', &quiet) &&
		    !args_flag(args, "no-trunc", 0, &whole_ids) &&
		    !args_list(args, "filter", 'f', &filters) &&
		    !args_text(args, "format", 0, &template))
			docker_reject(args);
	args_expect(args, 0, 0, "");

	const resources all = resources_filtered(own_resources(RESOURCE_NETWORK), filters);
	struct listing listing =
		listing_begin(template ? template
			      : quiet  ? "{{.ID}}"
				       : "table",
			      "{{.ID}}\t{{.Name}}\t{{.Driver}}\t{{.Scope}}", headings);

	EACH(network, all)
		add_row(&listing, network, whole_ids);
	listing_end(&listing);
	return 0;
}

static int change(struct args *args, enum operation operation)
{
	strings aliases = { 0 };
	bool force;

	args->anywhere = true;
	while (args_at_option(args))
		if (operation == OP_JOIN ? !args_list(args, "alias", 0, &aliases)
					 : !args_flag(args, "force", 'f', &force))
			docker_reject(args);
	args_expect(args, 2, 2, "a network and a container");

	const struct resource *network =
		resource_named(own_resources(RESOURCE_NETWORK), args->operands.v[0]);
	const struct container *container = container_named(own_containers(), args->operands.v[1]);

	if (text_index(network_names, args->operands.v[0]) >= 0)
		docker_refuse(format("a change of the network '%s'", args->operands.v[0]),
			      "a container has that from its start; make another with --network");
	if (!network)
		return resource_missing(RESOURCE_NETWORK, args->operands.v[0]);
	if (!container)
		return container_missing(args->operands.v[1]);
	network_change(operation, container->id, (struct join){ network->name, aliases });
	return 0;
}

static int join(struct args *args)
{
	return change(args, OP_JOIN);
}

static int leave(struct args *args)
{
	return change(args, OP_LEAVE);
}

static int inspect(struct args *args)
{
	return resources_inspect(args, RESOURCE_NETWORK, own_resources(RESOURCE_NETWORK),
				 network_object);
}

static int remove_networks(struct args *args)
{
	return resources_remove(args, RESOURCE_NETWORK);
}

static int prune(struct args *args)
{
	return resources_prune(args, RESOURCE_NETWORK);
}

int docker_network(struct args *args)
{
	return args_dispatch(args, (const struct command_entry[]){ { "create", create },
								   { "ls", list },
								   { "list", list },
								   { "inspect", inspect },
								   { "connect", join },
								   { "disconnect", leave },
								   { "rm", remove_networks },
								   { "remove", remove_networks },
								   { "prune", prune },
								   { 0 } });
}

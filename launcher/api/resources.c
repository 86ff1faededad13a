/* Volumes and networks. */
#include "common/hash.h"
#include "launcher/api/handlers.h"
#include "launcher/api/settings.h"

/* The version from which a prune spares volumes with names. */
#define FIRST_WITH_SPARING_PRUNE 42

/* With `bridge` and `none`, which clients expect to find. They have no profile. */
static resources all_of(enum resource_kind kind)
{
	const resources own = own_resources(kind);
	resources all = { 0 };

	for (const char *const *name = WORDS("bridge", "none"); *name && kind == RESOURCE_NETWORK;
	     name++) {
		char *hash = arena_alloc(memory, HASH_TEXT_SIZE);

		hash_text(*name, strlen(*name), hash);
		*PUSH(memory, all) =
			(struct resource){ kind, .name = *name, .id = hash_digits(hash) };
	}
	EACH(resource, own)
		*PUSH(memory, all) = *resource;
	return all;
}

static const struct resource *named(enum resource_kind kind, const char *name)
{
	const struct resource *found = resource_named(all_of(kind), name);

	if (!found && kind == RESOURCE_VOLUME)
		die(ERROR_NO_SUCH_VOLUME, "get %.128s: no such volume; make it first", name);
	if (!found)
		die(ERROR_NO_SUCH_NETWORK, "network %.128s not found; make it first", name);
	return found;
}

static const struct resource *own_network(const char *name)
{
	const struct resource *network = named(RESOURCE_NETWORK, name);

	if (!network->profile)
		answer_refuse(MHD_HTTP_FORBIDDEN, ERROR_OPTION_REFUSED,
			      "%s is a pre-defined network, which a container has from its start; "
			      "use one of your own",
			      network->name);
	return network;
}

static json *list_of(const struct api_call *call, enum resource_kind kind,
		     json *(*describe)(const struct resource *resource))
{
	const resources chosen = resources_filtered(all_of(kind), call_filters(call));
	json *list = json_object_new_array();

	EACH(resource, chosen)
		json_add(list, NULL, describe(resource));
	return list;
}

static _Noreturn void remove_one(const struct resource *resource)
{
	(void)!resource_remove(resource->kind, getuid(), resource->name);
	answer_status(MHD_HTTP_NO_CONTENT);
}

void api_prune(const struct api_call *call, enum resource_kind kind)
{
	static const char *const keys[RESOURCE_KINDS] = { "VolumesDeleted", "NetworksDeleted",
							  "ContainersDeleted" };
	strings filters = call_filters(call);
	const strings all = filters_take(&filters, "all=");
	const bool named_too = kind != RESOURCE_VOLUME ||
			       call->version < FIRST_WITH_SPARING_PRUNE ||
			       strings_have(all, "true") || strings_have(all, "1");
	json *object = json_object_new_object();

	filters_check(filters, WORDS(PRUNE_FILTERS), "filter by label or until");
	json_add_texts(object, keys[kind],
		       resources_remove_unused(kind, filters, named_too, &(bool){ false }));
	json_add_number(object, "SpaceReclaimed", 0);
	answer_json(MHD_HTTP_OK, object);
}

void api_volumes(const struct api_call *call)
{
	json *object = json_object_new_object();

	json_add(object, "Volumes", list_of(call, RESOURCE_VOLUME, volume_object));
	json_add_array(object, "Warnings");
	answer_json(MHD_HTTP_OK, object);
}

void api_volume(const struct api_call *call)
{
	answer_json(MHD_HTTP_OK, volume_object(named(RESOURCE_VOLUME, call->name)));
}

void api_create_volume(const struct api_call *call)
{
	const struct fields_of fields = { call_body(), "" };
	const char *name = field_text(fields, "Name");
	const pairs labels = field_pairs(fields, "Labels");

	(void)call;
	field_allow(fields, "Driver", WORDS("local"), "every volume is local; leave it out");
	fields_finish(fields);

	const struct resource made = resource_create((struct create_request){
		RESOURCE_VOLUME, own_profile(), *name ? name : random_id(), labels, !*name });

	answer_json(MHD_HTTP_CREATED, volume_object(&made));
}

void api_remove_volume(const struct api_call *call)
{
	if (call_flag(call, "force") && !resource_named(own_resources(RESOURCE_VOLUME), call->name))
		answer_status(MHD_HTTP_NO_CONTENT);
	remove_one(named(RESOURCE_VOLUME, call->name));
}

void api_prune_volumes(const struct api_call *call)
{
	api_prune(call, RESOURCE_VOLUME);
}

void api_networks(const struct api_call *call)
{
	answer_json(MHD_HTTP_OK, list_of(call, RESOURCE_NETWORK, network_object));
}

void api_network(const struct api_call *call)
{
	answer_json(MHD_HTTP_OK, network_object(named(RESOURCE_NETWORK, call->name)));
}

void api_create_network(const struct api_call *call)
{
	const struct fields_of fields = { call_body(), "" },
			       addresses = field_object(fields, "IPAM");
	struct create_request request = { RESOURCE_NETWORK, own_profile(),
					  field_text(fields, "Name") };
	json *object = json_object_new_object();

	(void)call;
	request.labels = field_pairs(fields, "Labels");
	request.is_internal = field_flag(fields, "Internal");
	field_allow(addresses, "Driver", WORDS("default"), docker_advice_for("ipam-driver"));
	fields_finish(addresses);
	field_allow(fields, "Driver", WORDS("bridge"),
		    "a network joins your own containers on this machine; use bridge");
	field_allow(fields, "Scope", WORDS("local"),
		    "a network joins your own containers on this machine; leave it out");
	/* No two have one name, any container can join one, and it has IPv4. */
	fields_pass_over(fields, WORDS("CheckDuplicate", "Attachable", "EnableIPv4"));
	fields_finish(fields);
	json_add_text(object, "Id", resource_create(request).id);
	json_add_text(object, "Warning", "");
	answer_json(MHD_HTTP_CREATED, object);
}

void api_remove_network(const struct api_call *call)
{
	remove_one(own_network(call->name));
}

void api_prune_networks(const struct api_call *call)
{
	api_prune(call, RESOURCE_NETWORK);
}

static _Noreturn void change_network(const struct api_call *call, enum operation operation)
{
	const struct fields_of fields = { call_body(), "" };
	const char *container = field_text(fields, "Container");
	const strings aliases = settings_read_endpoint(field_object(fields, "EndpointConfig"));

	fields_pass_over(fields, WORDS("Force"));
	fields_finish(fields);
	network_change(operation, api_container_named(container)->id,
		       (struct join){ own_network(call->name)->name, aliases });
	answer_status(MHD_HTTP_OK);
}

void api_connect(const struct api_call *call)
{
	change_network(call, OP_JOIN);
}

void api_disconnect(const struct api_call *call)
{
	change_network(call, OP_LEAVE);
}

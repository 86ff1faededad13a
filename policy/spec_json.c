/* For the records and the launcher. The keys are a promise to scripts. */
#include "policy/spec_json.h"

#include "common/json_line.h"
#include "policy/names.h"

void json_add_limit(json *limits, enum limit limit, uint64_t value)
{
	if (value && (limit == LIMIT_CPUS || limit >= LIMIT_TIMEOUT))
		json_add_thousandths(limits, limit_names[limit], value);
	else if (value)
		json_add_number(limits, limit_names[limit], value);
}

static void add_share(json *object, const struct spec *spec)
{
	if (spec->options.devices.n)
		json_add_texts(object, "devices", spec->options.devices);
	if (spec->options.allocation)
		json_add_text(object, "allocation", spec->options.allocation);
	if (spec->cpuset)
		json_add_text(object, "cpuset", spec->cpuset);
}

void json_add_spec(json *object, const struct spec *spec)
{
	OWNED_ARENA struct arena arena = { 0 };

	json_add_text(object, "identity", identity_names[spec->identity]);
	json_add_text(object, "network", network_names[spec->network]);
	json_add_texts(object, "capabilities", capability_names(&arena, spec->capabilities));
	json_add_bool(object, "read_only_root", spec->read_only_root);
	add_share(object, spec);

	json *limits = json_add_object(object, "limits"),
	     *mounts = json_add_array(object, "mounts");

	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
		json_add_limit(limits, limit, spec->limits[limit]);
	EACH(mount, spec->mounts) {
		json *entry = json_add_object(mounts, NULL);

		json_add_text(entry, "source", mount->source);
		json_add_text(entry, "target", mount->target);
		json_add_text(entry, "access", mount->read_only ? "ro" : "rw");
		json_add_text(entry, "kind", mount_kind_names[mount->kind]);
		json_add_bool(entry, "credential", mount_is_credential(mount));
		if (mount->holds.n)
			json_add_texts(entry, "holds", mount->holds);
	}
}

#include "policy/spec_json.h"

#include "policy/names.h"

json *json_add_limits(json *object, const uint64_t limits[LIMIT_COUNT])
{
	json *added = json_add_object(object, "limits");

	for (size_t i = 0; i < LIMIT_COUNT; i++)
		if (limits[i])
			(i == LIMIT_CPUS || i >= LIMIT_TIMEOUT
				 ? json_add_thousandths
				 : json_add_number)(added, limit_names[i], limits[i]);
	return added;
}

void json_add_spec(json *object, const struct spec *spec)
{
	OWNED_ARENA struct arena arena = { 0 };

	json_add_text(object, "identity", spec->identity);
	json_add_text(object, "network", spec->network);
	json_add_texts(object, "capabilities", capability_names(&arena, spec->capabilities));
	json_add_bool(object, "read_only_root", spec->read_only_root);
	json_add_limits(object, spec->limits);

	json *mounts = json_add_array(object, "mounts");

	EACH(mount, spec->mounts) {
		json *entry = json_add_object(mounts, NULL);

		json_add_text(entry, "source", mount->source);
		json_add_text(entry, "target", mount->target);
		json_add_text(entry, "access", mount->read_only ? "ro" : "rw");
		json_add_text(entry, "kind", mount_kind_names[mount->kind]);
		json_add_bool(entry, "credential", mount->kind >= MOUNT_CREDENTIAL_FILE);
		if (mount->holds.n)
			json_add_texts(entry, "holds", mount->holds);
	}
}

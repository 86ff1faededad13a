/* The broker runs this codec on bytes from any user. The policy judges what they mean. */
#include "model/protection.h"

void protection_wire_cover(struct wire *wire, struct cover *cover)
{
	wire_string(wire, &cover->target);
	wire_optional(wire, &cover->text);
	wire_below(wire, &cover->type, TYPE_SOCKET);
	wire_u64(wire, &cover->inode);
	wire_i64(wire, &cover->changed);
}

static void wire_secret(struct wire *wire, struct variable *secret)
{
	wire_string(wire, &secret->path);
	wire_string(wire, &secret->name);
	wire_optional(wire, &secret->value);
	wire_index(wire, &secret->kind, variable_kind_names);
}

void protection_wire_secrets(struct wire *wire, variables *secrets)
{
	WIRE_LIST(wire, *secrets, MAX_FILE_SECRETS, wire_secret);
}

void protection_wire(struct wire *wire, struct protection *protection)
{
	wire_string(wire, &protection->guard);
	WIRE_LIST(wire, protection->covers, MAX_COVERS, protection_wire_cover);
	protection_wire_secrets(wire, &protection->secrets);
	wire_below(wire, &protection->search, SEARCH_EXTENTS);
	wire_bool(wire, &protection->watches_all);
}

static void wire_childs_mount(struct wire *wire, struct mount *mount)
{
	wire_string(wire, &mount->source);
	wire_string(wire, &mount->target);
	wire_u64(wire, &mount->inode);
	wire_below(wire, &mount->type, TYPE_COUNT);
	wire_bool(wire, &mount->read_only);
}

void protection_wire_child(struct wire *wire, struct child_protection *child)
{
	WIRE_LIST(wire, child->mounts, MAX_MOUNTS, wire_childs_mount);
	WIRE_LIST(wire, child->covers, MAX_COVERS, protection_wire_cover);
	wire_if_given(wire, &child->refusal);
	wire_bool(wire, &child->watches_all);
	protection_wire_secrets(wire, &child->secrets);
	wire_below(wire, &child->search, SEARCH_EXTENTS);
}

/*
 * The hash outlives an upgrade, and a different one costs a task its sandbox. So these bytes are a
 * format of their own, and never change. A new setting is added at the end, and only when it is
 * used.
 */
#include "launcher/settings/task_hash.h"

#include "common/hash.h"
#include "launcher/base/launcher.h"

/* The hash goes on record, and docker_env's values are in it, so it is kept short. */
#define HASH_LENGTH 8

static void put_text(struct wire *wire, const char *text)
{
	wire_string(wire, &text);
}

static void put_number(struct wire *wire, uint64_t number, size_t size)
{
	for (size_t i = 0; i < size; i++)
		wire_append(wire, &(uint8_t){ (uint8_t)(i < sizeof number ? number >> 8 * i : 0) },
			    1);
}

/* Inodes count: an editor replaces a credential file, and the sandbox would keep the old one. */
static void put_mounts(struct wire *wire, const struct spec_request *spec)
{
	put_number(wire, spec->mounts.n, 4);
	EACH(mount, spec->mounts) {
		put_text(wire, mount->source);
		put_text(wire, mount->target);
		put_number(wire, mount->device, 8);
		put_number(wire, mount->inode, 8);
		put_number(wire, mount->type, 4);
		put_number(wire, mount->kind, 4);
		put_number(wire, mount->read_only, 5);
	}
}

static void put_variables(struct wire *wire, variables fixed)
{
	put_number(wire, fixed.n, 4);
	EACH(variable, fixed) {
		put_text(wire, variable->name);
		put_number(wire, 1, 1);
		put_text(wire, variable->value);
		put_number(wire, variable->source, 8);
	}
}

/*
 * The constants and the wide numbers stand where the first release hashed fields that never varied.
 */
void task_hash_add(struct request *start, pairs rare_options, const struct profile *profile,
		   uint64_t asked_shm_size)
{
	struct spec_request *spec = &start->spec;
	struct wire wire = wire_writer(memory, KIB);
	char hash[HASH_TEXT_SIZE];

	put_number(&wire, 2, 4);
	put_text(&wire, start->name);
	put_text(&wire, start->context);
	put_text(&wire, "");
	put_number(&wire, getuid(), 6);
	put_text(&wire, spec->profile);
	put_text(&wire, spec->image);
	put_text(&wire, *start->spec.identity || !profile ? start->spec.identity
							  : profile->identities.v[0]);
	put_text(&wire, start->spec.network);
	put_text(&wire, spec->workdir);
	for (enum limit limit = LIMIT_CPUS; limit <= LIMIT_LIFETIME; limit++)
		put_number(&wire, spec->limits[limit], 8);
	put_number(&wire, 0, 22);
	put_mounts(&wire, spec);
	put_variables(&wire, spec->env);
	put_number(&wire, 0, 42);
	/*
	 * With none of these, the hash is the first release's. A job's own allocation comes last.
	 */
	EACH(option, rare_options)
		put_text(&wire, option->value);
	if (spec->options.allocation && !*pairs_value(rare_options, "allocation"))
		put_text(&wire, spec->options.allocation);
	if (asked_shm_size)
		put_number(&wire, asked_shm_size, 8);
	if (spec->options.user)
		put_text(&wire, spec->options.user);
	hash_text(wire.data, wire.at, hash);
	spec->options.task_hash = arena_copy(memory, hash_digits(hash), HASH_LENGTH);
}

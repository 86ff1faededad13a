/*
 * The files are the only count, so a restart has nothing to restore. They are not synced: a crash
 * of the machine may forget the last requests.
 */
#include "broker/state/rates.h"

#include "broker/host/host.h"
#include "broker/state/writer.h"
#include "common/hash.h"
#include "common/threads.h"
#include "policy/rate.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#define RATES_VERSION 1
#define MAX_FILE_SIZE (4 * KIB)

static void wire_use(struct wire *wire, struct rate_use *use)
{
	uint32_t version = RATES_VERSION;

	wire_u32(wire, &version);
	wire->failed |= version != RATES_VERSION;
	for (struct rate_slot *slot = use->slots; slot < use->slots + RATE_SLOTS; slot++) {
		wire_i64(wire, &slot->first);
		wire_i64(wire, &slot->last);
		wire_u64(wire, &slot->requests);
	}
}

/* One file or command is one key, under whatever name and profile. */
static const char *file_name(struct arena *arena, uint32_t uid, const struct held *held)
{
	const char *key = *held->source ? held->source : held->name;
	char hash[HASH_TEXT_SIZE];

	hash_text(key, strlen(key), hash);
	return arena_format(arena, "%u-%.16s-%" PRIu64, uid, hash_digits(hash), held->rate.per);
}

bool rates_admit(uint32_t uid, const struct held *held, uint32_t *seconds_to_wait,
		 struct problem *problem)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	OWNED_ARENA struct arena arena = { 0 };
	const char *name = file_name(&arena, uid, held);
	struct rate_use use = { 0 };
	size_t size = 0;

	HOLD(&mutex);
	OWNED_FD int fd = openat(host.rates, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	char *data = fd < 0 ? NULL : arena_read(&arena, fd, MAX_FILE_SIZE, &size);

	if (!data && errno != ENOENT)
		return writer_succeeded(-errno, host.state_dir, problem);

	struct wire bytes = wire_reader(&arena, data, size);

	wire_use(&bytes, &use);
	if ((*seconds_to_wait = rate_admit(held->rate, &use, clock_wall())))
		return true;
	bytes = WIRE_ENCODE(&arena, wire_use, &use);

	struct file_change changes[] = { { data ? FILE_OVERWRITE : FILE_WRITE,
					   name,
					   { (char *)bytes.data, (uint32_t)bytes.at },
					   0600 } };

	return writer_succeeded(writer_try(PLACE_RATES, FILE_CHANGES(changes), WRITE_TIMEOUT),
				host.state_dir, problem);
}

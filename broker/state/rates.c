/*
 * The files are the only count, so a restart has nothing to restore. They are not synced: a crash
 * of the machine may forget the last requests.
 */
#include "broker/state/rates.h"

#include "broker/host/host.h"
#include "broker/state/writer.h"
#include "common/hash.h"
#include "policy/rate.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>

#define RATES_VERSION 1
#define MAX_FILE_SIZE (4 * KIB)
/* Each is a process of the minter's, and uses the whole site's quota at the issuer. */
#define MINTINGS_IN_A_MINUTE 120

static void wire_use(struct wire *wire, struct rate_use *use)
{
	wire_version(wire, RATES_VERSION);
	for (struct rate_slot *slot = use->slots; slot < use->slots + RATE_SLOTS; slot++) {
		wire_i64(wire, &slot->first);
		wire_i64(wire, &slot->last);
		wire_u64(wire, &slot->requests);
	}
}

static bool count(const char *name, struct rate rate, uint32_t *seconds_to_wait,
		  struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };
	OWNED_FD int fd = openat(host.rates, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	struct rate_use use = { 0 };
	size_t size = 0;
	char *data = fd < 0 ? NULL : arena_read(&arena, fd, MAX_FILE_SIZE, &size);

	if (!data && errno != ENOENT)
		return writer_succeeded(-errno, host.state_dir, problem);

	struct wire bytes = wire_reader(&arena, data, size);

	wire_use(&bytes, &use);
	*seconds_to_wait = rate_admit(rate, &use, clock_wall());
	bytes = WIRE_ENCODE(&arena, wire_use, &use);

	struct file_change changes[] = { { data ? FILE_OVERWRITE : FILE_WRITE,
					   name,
					   { (char *)bytes.data, (uint32_t)bytes.at },
					   0600 } };

	/* A refusal changes it only if the clock has been set back. */
	return (data && size == bytes.at && memcmp(data, bytes.data, size) == 0) ||
	       writer_succeeded(writer_try(PLACE_RATES, FILE_CHANGES(changes), WRITE_TIMEOUT),
				host.state_dir, problem);
}

/* Callers take turns, and give up on a disk that hangs. */
static bool count_in_turn(const char *name, struct rate rate, uint32_t *seconds_to_wait,
			  struct problem *problem)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	const struct timespec deadline = { (clock_wall() + WRITE_TIMEOUT) / SECOND };

	if (pthread_mutex_timedlock(&mutex, &deadline) != 0)
		return writer_succeeded(-ETIMEDOUT, host.state_dir, problem);

	const bool is_counted = count(name, rate, seconds_to_wait, problem);

	pthread_mutex_unlock(&mutex);
	return is_counted;
}

/* One file or command is one key, under whatever name and profile. */
bool rates_admit(uint32_t uid, const struct held *held, uint32_t *seconds_to_wait,
		 struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };
	const char *key = *held->source ? held->source : held->name;
	char hash[HASH_TEXT_SIZE];

	hash_text(key, strlen(key), hash);
	return count_in_turn(
		arena_format(&arena, "%u-%.16s-%" PRIu64, uid, hash_digits(hash), held->rate.per),
		held->rate, seconds_to_wait, problem);
}

bool rates_admit_minting(uint32_t uid)
{
	OWNED_ARENA struct arena arena = { 0 };
	uint32_t seconds_to_wait = 0;

	return count_in_turn(arena_format(&arena, "%u-mintings", uid),
			     (struct rate){ MINTINGS_IN_A_MINUTE, MINUTE }, &seconds_to_wait,
			     &(struct problem){ 0 }) &&
	       !seconds_to_wait;
}

/*
 * For whoever takes in a value. The values are users' secrets; the hashes are of no use without the
 * key.
 */
#include "model/secrets.h"

#include <ctype.h>
#include <sodium/crypto_shorthash.h>

#define BLANKS " \t\r\n"
#define SHORTEST_AS_HOST 12
#define LONGEST_HOST 253

static uint8_t key[crypto_shorthash_KEYBYTES];

void secrets_use_key(const uint8_t *redaction_key)
{
	memcpy(key, redaction_key, sizeof key);
}

uint64_t secret_hash(const char *text, size_t size)
{
	uint64_t hash;

	crypto_shorthash((uint8_t *)&hash, (const uint8_t *)text, size, key);
	return hash;
}

bool secret_of(const struct variable *variable, struct secret *secret)
{
	const char *value =
		variable->value ? variable->value + strspn(variable->value, BLANKS) : "";
	size_t length = strlen(value);

	while (length && strchr(BLANKS, value[length - 1]))
		length--;
	*secret = (struct secret){
		length,
		secret_hash(value, length < SECRET_START_LENGTH ? length : SECRET_START_LENGTH),
		secret_hash(value, length), variable->name
	};
	return length >= SHORTEST_SECRET;
}

static void add_once(struct arena *arena, secrets *known, const struct variable *variable)
{
	struct secret secret;
	bool is_new = secret_of(variable, &secret);

	EACH(other, *known)
		is_new = is_new && other->whole != secret.whole;
	if (is_new) {
		secret.name = arena_string(arena, secret.name);
		*PUSH(arena, *known) = secret;
	}
}

const char *secret_as_host(struct arena *arena, const char *value)
{
	if (strlen(value) < SHORTEST_AS_HOST || strlen(value) > LONGEST_HOST ||
	    !text_made_of(value, LETTERS DIGITS "-_."))
		return value;

	char *lower = arena_string(arena, value);

	for (char *at = lower; *at; at++)
		*at = (char)tolower(*at);
	return lower;
}

bool secrets_add_judged(struct arena *arena, secrets *known, variables judged)
{
	size_t before = known->n;

	EACH(variable, judged) {
		OWNED_ARENA struct arena scratch = { 0 };
		/*
		 * A sandbox can write any text to a file, and so would choose what its records
		 * hide.
		 */
		bool is_exposed_file = variable->path && variable->kind != VARIABLE_HELD;

		if (!variable->value || !variable_is_secret(variable->kind) || is_exposed_file)
			continue;
		add_once(arena, known, variable);
		add_once(arena, known,
			 &(struct variable){ variable->name,
					     secret_as_host(&scratch, variable->value) });
	}
	return known->n > before;
}

static void wire_secret(struct wire *wire, struct secret *secret)
{
	wire_u64(wire, &secret->length);
	wire_u64(wire, &secret->start);
	wire_u64(wire, &secret->whole);
	wire_string(wire, &secret->name);
}

void secrets_wire(struct wire *wire, secrets *known)
{
	WIRE_LIST(wire, *known, WIRE_MANY, wire_secret);
}

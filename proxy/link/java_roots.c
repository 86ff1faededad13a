/*
 * Java reads no PEM as its roots. Its own format is a count, and each certificate with a name and a
 * time, all big-endian. The checksum at the end is left out: Java reads it only with a password.
 */
#include "proxy/link/link.h"

#include <sodium/utils.h>

#define BEGIN "-----BEGIN CERTIFICATE-----"
#define MAGIC 0xfeedfeed
#define VERSION 2
#define TRUSTED_CERTIFICATE 2

static void put_number(struct wire *out, uint64_t number, size_t size)
{
	while (size--)
		wire_append(out, &(uint8_t){ (uint8_t)(number >> 8 * size) }, 1);
}

static void put_text(struct wire *out, const char *text)
{
	put_number(out, strlen(text), 2);
	wire_append(out, text, strlen(text));
}

struct wire java_roots(struct arena *arena, const char *pem)
{
	struct wire entries = wire_writer(arena, strlen(pem)),
		    file = wire_writer(arena, strlen(pem));
	uint8_t *der = arena_alloc(arena, strlen(pem));
	size_t count = 0, size;

	while ((pem = strstr(pem, BEGIN))) {
		pem += strlen(BEGIN);
		if (sodium_base642bin(der, strcspn(pem, "-"), pem, strcspn(pem, "-"), "\n", &size,
				      NULL, sodium_base64_VARIANT_ORIGINAL) < 0)
			continue;
		put_number(&entries, TRUSTED_CERTIFICATE, 4);
		put_text(&entries, arena_format(arena, "root%zu", count++));
		put_number(&entries, 0, 8);
		put_text(&entries, "X.509");
		put_number(&entries, size, 4);
		wire_append(&entries, der, size);
	}
	put_number(&file, MAGIC, 4);
	put_number(&file, VERSION, 4);
	put_number(&file, count, 4);
	wire_append(&file, entries.data, entries.at);
	return file;
}

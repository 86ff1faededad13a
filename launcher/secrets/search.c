#include "launcher/secrets/search.h"

#include "audit/redact/spans.h"
#include "common/base64.h"
#include "launcher/base/dotenv.h"
#include "launcher/secrets/formats.h"
#include "policy/egress/rule.h"

#include <sys/stat.h>

/* In one file, as an app's settings are. A sandbox could write more, to crowd out the record. */
#define MOST_OF_A_FILE 128

static strings listed_names(struct arena *arena, const struct profile *profile)
{
	strings names = { 0 };

	EACH(name, profile->credentials)
		strings_add(arena, &names, *name);
	EACH(held, profile->held)
		strings_add(arena, &names, held->name);
	return names;
}

/* By its value, by its name, or by the host that it is a login for. */
static const struct held *held_for(const struct secret_search *search,
				   const struct finding *finding)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const held_list list = search->profile->held;

	EACH(own, search->own)
		if (streq(own->value, finding->value))
			return held_named(list, own->name);
	/* As in the settings of a test suite. */
	if (strlen(finding->value) < SHORTEST_TYPED_VALUE)
		return NULL;
	if (held_named(list, finding->name))
		return held_named(list, finding->name);
	EACH(held, list)
		if (held_scope_names_host(held_scope_read(&scratch, held->scope), finding->host))
			return held;
	return NULL;
}

/* A sandbox could plant a stranger's token, to have it passed to a host that takes no other. */
static bool is_second_value(const struct secret_search *search, const struct held *held,
			    const char *value)
{
	OWNED_ARENA struct arena scratch = { 0 };
	bool has_other = false;

	EACH(own, search->own) {
		if (streq(own->name, held->name) && streq(own->value, value))
			return false;
		has_other |= streq(own->name, held->name);
	}
	return has_other && held_scope_read(&scratch, held->scope).exclusive;
}

static void add_found(struct secret_search *search, const char *path, const char *name,
		      const char *value, enum variable_kind kind)
{
	struct arena *arena = search->arena;

	EACH(other, search->found)
		if (streq(other->path, path) && streq(other->name, name) &&
		    streq(other->value, value))
			return;
	search->stopped_short |= search->found.n == MAX_FILE_SECRETS;
	if (search->found.n < MAX_FILE_SECRETS)
		*PUSH(arena, search->found) =
			(struct variable){ arena_string(arena, name), arena_string(arena, value),
					   .kind = kind, .path = arena_string(arena, path) };
}

static void hold(struct secret_search *search, const char *path, const struct held *held,
		 const char *value)
{
	struct arena *arena = search->arena;

	if (!search->reports_all &&
	    (!search->may_hold || *held->source || !held_value_fits(value) ||
	     is_second_value(search, held, value))) {
		strings_add_once(arena, &search->not_held,
				 arena_format(arena, "%s in %s", held->name, path));
		return;
	}
	add_found(search, path, held->name, value, VARIABLE_HELD);
	*PUSH(arena, search->own) = (struct pair){ held->name, arena_string(arena, value) };
}

/* A short text is replaced only where it stands as a word. */
static const char *replaced(struct arena *arena, const char *text, const char *old, const char *new)
{
	struct wire out = wire_writer(arena, strlen(text));
	size_t length = strlen(old);
	const char *rest = text;

	for (const char *at = text; (at = strstr(at, old)); at += length) {
		if (length < SHORTEST_TYPED_VALUE &&
		    ((at > text && is_word_byte(at[-1])) || is_word_byte(at[length])))
			continue;
		wire_append(&out, rest, (size_t)(at - rest));
		wire_append(&out, new, strlen(new));
		rest = at + length;
	}
	wire_append(&out, rest, strlen(rest) + 1);
	return (const char *)out.data;
}

static const char *spelled_like(struct arena *arena, const struct finding *finding,
				const char *placeholder)
{
	if (!finding->user)
		return placeholder;

	const char *login = arena_format(arena, "%s%s", finding->user, placeholder);

	return base64_encode(arena, login, strlen(login), sodium_base64_VARIANT_ORIGINAL);
}

const char *secrets_examine(struct secret_search *search, const char *path, const char *text,
			    size_t size)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const char *normal = dotenv_normalise(&scratch, text, size);
	/* A file that needed no change stays as it is, to its last byte. */
	const char *shown =
		strlen(text) == size && strncmp(text, normal, size) == 0 ? text : normal;
	finding_list findings = { 0 };
	const finding_list read =
		secret_file_read(&scratch, path, normal, listed_names(&scratch, search->profile));
	bool is_masked = false;
	size_t exposed = 0;

	EACH(own, search->own)
		if (strlen(own->value) >= SHORTEST_TYPED_VALUE && strstr(normal, own->value))
			*PUSH(&scratch, findings) =
				(struct finding){ own->name, own->value, "", own->value };
	EACH(finding, read)
		*PUSH(&scratch, findings) = *finding;
	EACH(finding, findings) {
		const struct held *held = held_for(search, finding);

		if (held) {
			const char *placeholder =
				placeholder_make(&scratch, &search->key, "", held, finding->value);

			is_masked = true;
			shown = replaced(&scratch, shown, finding->spelling,
					 spelled_like(&scratch, finding, placeholder));
			hold(search, path, held, finding->value);
		} else if (exposed++ < MOST_OF_A_FILE) {
			add_found(search, path, finding->name, finding->value, VARIABLE_CREDENTIAL);
		}
	}
	search->stopped_short |= exposed > MOST_OF_A_FILE;
	return is_masked ? arena_string(search->arena, shown) : NULL;
}

const char *secrets_examine_file(struct secret_search *search, const char *path, int fd)
{
	OWNED_ARENA struct arena scratch = { 0 };
	struct stat st;
	bool fits = fstat(fd, &st) == 0 && (uint64_t)st.st_size <= LARGEST_SECRET_FILE;
	char *text = arena_alloc(&scratch, fits ? (size_t)st.st_size : 0);
	ssize_t size = fits ? pread(fd, text, (size_t)st.st_size, 0) : -1;

	search->stopped_short |= size < 0;
	return size < 0 ? NULL : secrets_examine(search, path, text, (size_t)size);
}

const char *secrets_note(const struct secret_search *search)
{
	if (!search->not_held.n)
		return NULL;
	return arena_format(search->arena,
			    "the sandbox sees a placeholder for %s; that works on the network "
			    "'proxy', once the same credential is forwarded with -e",
			    strings_join(search->arena, search->not_held, ", "));
}

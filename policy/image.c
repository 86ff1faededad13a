/*
 * For the policy and gangway-config. A name is a user's text and ends up in a URL to the engine, so
 * only what fits Docker's grammar passes, and only its normalised form is used.
 */
#include "policy/image.h"

#include "policy/names.h"

#define ALPHANUMERIC LOWER_CASE DIGITS "*" /* only a pattern gets this far with a star */

/* Alphanumeric runs joined by one "/", ".", "_" or "__", or by dashes. */
static bool path_valid(const char *path)
{
	for (const char *at = path;;) {
		size_t run = strspn(at, ALPHANUMERIC);

		at += run;
		if (run == 0 || !*at)
			return run && strlen(path) <= 255;
		if (*at == '-')
			at += strspn(at, "-");
		else if (strchr("/._", *at))
			at += text_after(at, "__") ? 2 : 1;
	}
}

static bool registry_valid(const char *registry)
{
	const char *end = registry + strspn(registry, LETTERS DIGITS ".-*");

	if (registry[0] == '[') {
		end = registry + 1 + strspn(registry + 1, HEX_DIGITS ":");
		if (*end++ != ']')
			return false;
	}
	return end > registry && !strchr(".-", registry[0]) && end - registry <= 255 &&
	       (!*end || (*end == ':' && text_made_of(end + 1, DIGITS "*") && strlen(end) <= 6));
}

static bool tag_valid(const char *tag)
{
	return text_made_of(tag, LETTERS DIGITS "_.-*") && !strchr(".-", tag[0]) &&
	       strlen(tag) <= 128;
}

static bool is_hash(const char *text)
{
	return text && text_made_of(text, HEX_DIGITS) && strlen(text) == 64;
}

static bool names_registry(const char *first)
{
	return strpbrk(first, ".:" UPPER_CASE) || streq(first, "localhost");
}

bool image_parse(struct arena *arena, const char *text, bool is_pattern, struct image_ref *ref)
{
	/* The engine would take these for an image ID, which no name in a policy can judge. */
	if (is_hash(text) || text_after(text, "sha256:") || (!is_pattern && strchr(text, '*')))
		return false;

	char *digest = arena_string(arena, text), *path = strsep(&digest, "@");
	const char *first = arena_copy(arena, path, strcspn(path, "/"));

	ref->registry = "docker.io";
	if (strchr(path, '/') && names_registry(first)) {
		ref->registry = streq(first, "index.docker.io") ? "docker.io" : first;
		path += strlen(first) + 1;
	}

	char *tag = path;

	strsep(&tag, ":");

	/* The engine drops "docker.io/" from a name, so no other registry may follow that. */
	const bool hides_a_registry = !is_pattern && streq(ref->registry, "docker.io") &&
				      strchr(path, '/') &&
				      names_registry(arena_copy(arena, path, strcspn(path, "/")));

	if (hides_a_registry || streq(ref->registry, OWN_IMAGES_REGISTRY) ||
	    text_after(path, OWN_IMAGES_REGISTRY "/") || !registry_valid(ref->registry) ||
	    !path_valid(path) || (tag && !tag_valid(tag)) ||
	    (digest && !is_hash(text_after(digest, "sha256:"))))
		return false;

	/* "docker.io/" and a star is the whole registry, not only its library. */
	bool whole_registry = streq(path, "*") && strchr(text, '/');
	bool official = streq(ref->registry, "docker.io") && !strchr(path, '/') && !whole_registry;

	ref->path = official ? arena_format(arena, "library/%s", path) : path;
	if (digest || tag)
		ref->version =
			arena_format(arena, "%c%s", digest ? '@' : ':', digest ? digest : tag);
	else
		ref->version = path[strlen(path) - 1] == '*' ? ":*" : ":latest";
	return true;
}

bool image_match(const struct image_ref *pattern, const struct image_ref *image)
{
	/* A digest can name anything in a repository, so only "any tag" admits every digest. */
	return pattern_match(pattern->registry, image->registry) &&
	       pattern_match(pattern->path, image->path) &&
	       (streq(pattern->version, ":*") || pattern_match(pattern->version, image->version));
}

const char *image_name(struct arena *arena, const struct image_ref *ref)
{
	return arena_format(arena, "%s/%s%s", ref->registry, ref->path, ref->version);
}

bool image_is_allowed(const char *name, strings patterns)
{
	OWNED_ARENA struct arena scratch = { 0 };
	struct image_ref image, pattern;

	if (!image_parse(&scratch, name, false, &image))
		return false;
	EACH(text, patterns)
		if (image_parse(&scratch, *text, true, &pattern) && image_match(&pattern, &image))
			return true;
	return false;
}

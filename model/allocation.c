/* For root's launcher, the broker and the logger. An ID or a name may be any text of a user's. */
#include "model/allocation.h"

#include "common/json_line.h"
#include "model/spec.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#define FILE_VERSION 1
#define LONGEST_ID 64
#define LONGEST_DEVICE 200
#define MOST_PROCESSORS 8192

bool allocation_id_valid(const char *id)
{
	return name_fits_sandbox(id) && strlen(id) <= LONGEST_ID;
}

static bool fits_cdi(const char *text, const char *name_characters)
{
	size_t vendor = strspn(text, LETTERS DIGITS "_.-");

	if (!vendor || !strchr(LETTERS, *text) || text[vendor] != '/' ||
	    strlen(text) > LONGEST_DEVICE)
		return false;

	const char *class = text + vendor + 1;
	size_t length = strspn(class, LETTERS DIGITS "_.-");

	return length && strchr(LETTERS, *class) && class[length] == '=' &&
	       text_made_of(class + length + 1, name_characters);
}

bool device_name_valid(const char *name)
{
	return fits_cdi(name, LETTERS DIGITS "_.:-");
}

bool device_pattern_valid(const char *pattern)
{
	return fits_cdi(pattern, LETTERS DIGITS "_.:-*");
}

/* MOST_PROCESSORS if there is no such number. */
static unsigned long take_number(char **rest)
{
	return **rest && strchr(DIGITS, **rest) ? strtoul(*rest, rest, 10) : MOST_PROCESSORS;
}

uint32_t cpuset_count(const char *list)
{
	bool seen[MOST_PROCESSORS] = { 0 };
	uint32_t count = 0;

	for (char *rest = (char *)list;; rest++) {
		unsigned long first = take_number(&rest), last = first;

		if (*rest == '-') {
			rest++;
			last = take_number(&rest);
		}
		if (first > last || last >= MOST_PROCESSORS || (*rest && *rest != ','))
			return 0;
		for (; first <= last; seen[first++] = true)
			count += !seen[first];
		if (!*rest)
			return count;
	}
}

/* The run directory is usually emptied at a boot, but nothing says that it must be. */
static const char *this_boot(struct arena *arena)
{
	OWNED_FD int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
	const char *id = fd < 0 ? NULL : arena_read(arena, fd, KIB, &(size_t){ 0 });

	return id ? arena_copy(arena, id, strcspn(id, "\n")) : "";
}

void allocation_add_json(json *object, const struct allocation *allocation)
{
	json_add_text(object, "allocation", allocation->id);
	json_add_number(object, "owner", allocation->owner);
	json_add_text(object, "owner_name", allocation->owner_name);
	json_add_text(object, "cpuset", allocation->cpuset);
	json_add_number(object, "memory", allocation->memory);
	json_add_texts(object, "devices", allocation->devices);
}

const char *allocation_encode(struct arena *arena, const struct allocation *allocation)
{
	OWNED_JSON json *object = json_object_new_object();

	json_add_number(object, "version", FILE_VERSION);
	json_add_text(object, "boot", this_boot(arena));
	json_add_number(object, "began", (uint64_t)allocation->began);
	allocation_add_json(object, allocation);
	return json_line(arena, object);
}

static struct allocation from_json(struct arena *arena, json *object)
{
	return (struct allocation){
		arena_string(arena, json_member_text(object, "allocation")),
		arena_string(arena, json_member_text(object, "owner_name")),
		arena_string(arena, json_member_text(object, "cpuset")),
		(uint32_t)json_member_number(object, "owner"),
		(uint64_t)json_member_number(object, "memory"),
		json_member_texts(arena, object, "devices"),
		json_member_number(object, "began"),
	};
}

bool allocation_decode(struct arena *arena, const char *text, struct allocation *allocation)
{
	OWNED_JSON json *object = json_parse(text, strlen(text));
	const char *boot = this_boot(arena);

	*allocation = from_json(arena, object);
	return json_member_number(object, "version") == FILE_VERSION &&
	       cpuset_count(allocation->cpuset) &&
	       (!*boot || streq(json_member_text(object, "boot"), boot));
}

const char *allocation_change_encode(struct arena *arena, const struct allocation_change *change)
{
	OWNED_JSON json *object = json_object_new_object();

	json_add_text(object, "action", change->action);
	json_add_text(object, "at", change->at);
	allocation_add_json(object, &change->allocation);
	return json_line(arena, object);
}

bool allocation_change_decode(struct arena *arena, const char *text,
			      struct allocation_change *change)
{
	OWNED_JSON json *object = json_parse(text, strlen(text));

	*change =
		(struct allocation_change){ arena_string(arena, json_member_text(object, "action")),
					    arena_string(arena, json_member_text(object, "at")),
					    from_json(arena, object) };
	return *change->allocation.id;
}

const char *allocation_file_read(struct arena *arena, int directory, const char *name)
{
	OWNED_FD int fd = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return NULL;
	errno = ENOENT;
	return st.st_uid == 0 && S_ISREG(st.st_mode)
		       ? arena_read(arena, fd, LONGEST_ALLOCATION_FILE, &(size_t){ 0 })
		       : NULL;
}

bool allocation_read(struct arena *arena, int directory, const char *id,
		     struct allocation *allocation)
{
	errno = ENOENT;

	const char *text =
		allocation_id_valid(id)
			? allocation_file_read(arena, directory,
					       arena_format(arena, "%s" ALLOCATION_SUFFIX, id))
			: NULL;

	if (!text)
		return false;

	bool stands = allocation_decode(arena, text, allocation) && streq(allocation->id, id);

	errno = ENOENT;
	return stands;
}

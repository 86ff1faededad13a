/* For the helpers and the guest. The table is the kernel's, but users choose names in it. */
#include "common/mountinfo.h"

#include <fcntl.h>
#include <stdlib.h>

/* The kernel writes white space and backslashes as \ooo. */
static const char *next_field(char **line)
{
	char *field = strsep(line, " "), *out = field;

	if (!field)
		return "";
	for (const char *at = field; *at; at++) {
		if (at[0] == '\\' && strspn(at + 1, "01234567") >= 3) {
			*out++ = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
			at += 3;
		} else {
			*out++ = *at;
		}
	}
	*out = 0;
	return field;
}

bool mountinfo_read(struct arena *arena, mount_table *table)
{
	OWNED_FD int process = open("/proc/self", O_PATH | O_CLOEXEC);

	return mountinfo_read_at(arena, process, table);
}

bool mountinfo_read_at(struct arena *arena, int process, mount_table *table)
{
	OWNED_FD int fd = openat(process, "mountinfo", O_RDONLY | O_CLOEXEC);
	size_t size;
	char *text = fd < 0 ? NULL : arena_read(arena, fd, 64 * MIB, &size);

	*table = (mount_table){ 0 };
	for (char *line; (line = strsep(&text, "\n")) && *line;) {
		struct mount_entry *entry = PUSH(arena, *table);

		entry->id = strtoull(next_field(&line), NULL, 10);
		entry->parent = strtoull(next_field(&line), NULL, 10);
		entry->device = next_field(&line);
		entry->root = next_field(&line);
		entry->point = next_field(&line);
	}
	return table->n > 0;
}

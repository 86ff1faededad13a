#include "launcher/docker/extras.h"

#include "common/directory.h"
#include "common/hash.h"
#include "launcher/base/launcher.h"
#include "launcher/base/state.h"
#include "launcher/docker/keyring.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

/* Containers outlive upgrades: a change takes a new number, and a reader for this one. */
#define EXTRAS_VERSION 1
#define NAMES_MARKER "renamed"
/* A container that is still starting is in no list, and `logs` knows one that went for an hour. */
#define GRACE (2 * HOUR)

static void wire_extras(struct wire *wire, struct extras *extras)
{
	wire_below(wire, &(uint32_t){ EXTRAS_VERSION }, EXTRAS_VERSION + 1);
	wire_if_given(wire, &extras->name);
	wire_bytes(wire, &extras->description);
	wire_strings(wire, &extras->exposed);
	wire_bool(wire, &extras->input_once);
	wire_bool(wire, &extras->ports_are_closed);
}

/* One for each broker, since several machines may share a home. */
static const char *directory_name(void)
{
	static char hash[HASH_TEXT_SIZE];

	if (!*hash) {
		const char *machine = launcher_read_file("/etc/machine-id", KIB, &(size_t){ 0 });
		const char *broker = format("%s%s", text_or_empty(machine), broker_variable());

		hash_text(broker, strlen(broker), hash);
	}
	return format("containers/%.16s", hash_digits(hash));
}

int extras_open(const char *name, int flags)
{
	return state_open(format("%s/%s", directory_name(), name), flags);
}

const char *extras_path(const char *name)
{
	return format("%s/%s/%s", state_directory(), directory_name(), name);
}

strings extras_files(void)
{
	OWNED_FD int directory = extras_open(".", O_RDONLY | O_DIRECTORY);
	strings names = { 0 };

	directory_list(memory, directory, &names);
	return names;
}

struct extras extras_read(const char *id)
{
	struct extras extras = { 0 };
	size_t size = 0;
	char *bytes = launcher_read_file(extras_path(id), 4 * MIB, &size);
	struct wire wire = wire_reader(memory, bytes, bytes ? size : 0);

	wire_extras(&wire, &extras);
	return wire_done(&wire) ? extras : (struct extras){ 0 };
}

void extras_write(const char *id, struct extras extras)
{
	const struct wire bytes = WIRE_ENCODE(memory, wire_extras, &extras);

	directory_make(extras_path(""), 0700);

	OWNED_FD int directory = extras_open(".", O_RDONLY | O_DIRECTORY),
		     marker = extras.name ? extras_open(NAMES_MARKER, O_WRONLY | O_CREAT) : -1;

	futimens(marker, NULL);
	if (directory < 0 || (errno = -directory_replace_file(directory, id, bytes.data, bytes.at,
							      0600, extras.name)))
		die(ERROR_OUTPUT_FAILED,
		    "cannot write in %.300s: %s; make room there, or set XDG_STATE_HOME",
		    state_directory(), strerror(errno));
}

bool extras_have_names(void)
{
	return access(extras_path(NAMES_MARKER), F_OK) == 0;
}

/* Its other files have its ID before a dot. */
void extras_remove(const char *id)
{
	const strings files = extras_files();

	keyring_forget(id);
	EACH(file, files)
		if (text_after(*file, id))
			unlink(extras_path(*file));
}

static bool is_old(const char *file)
{
	struct stat st;

	return stat(extras_path(file), &st) == 0 && st.st_mtime * SECOND < clock_wall() - GRACE;
}

void extras_tidy(containers all)
{
	const strings files = extras_files();
	bool has_names = false;

	EACH(file, files) {
		const char *id = arena_copy(memory, *file, strcspn(*file, "."));

		if (!hash_digits_valid(id))
			continue;
		if (!container_with_id(all, id) && is_old(*file))
			extras_remove(id);
		has_names = has_names || extras_read(id).name;
	}
	if (!has_names && is_old(NAMES_MARKER))
		unlink(extras_path(NAMES_MARKER));
}

#include "launcher/secrets/credential_files.h"

#include "launcher/base/dotenv.h"
#include "launcher/base/launcher.h"
#include "launcher/secrets/formats.h"
#include "launcher/secrets/search.h"

#include <sys/stat.h>

static void add_file(const struct profile *profile, const char *path, struct protection *protection)
{
	struct stat st;
	size_t size;

	if (stat(path, &st) < 0 || !S_ISREG(st.st_mode))
		return;

	const char *text = launcher_read_file(path, LARGEST_SECRET_FILE, &size);
	const finding_list found =
		text ? secret_file_read(memory, path, dotenv_normalise(memory, text, size),
					profile->credentials)
		     : (finding_list){ 0 };

	if (!text || protection->secrets.n + found.n > MAX_FILE_SECRETS)
		protection->search = SEARCH_STOPPED_SHORT;
	EACH(finding, found)
		if (protection->secrets.n < MAX_FILE_SECRETS)
			*PUSH(memory, protection->secrets) =
				(struct variable){ finding->name, finding->value,
						   .kind = VARIABLE_CREDENTIAL, .path = path };
}

void secrets_of_credential_files(const struct profile *profile, const struct spec *spec,
				 struct protection *protection)
{
	EACH(mount, spec->mounts) {
		if (mount->kind == MOUNT_CREDENTIAL_FILE)
			add_file(profile, mount->source, protection);
		/* The guard reads those with the usual names, and may mask them. */
		EACH(path, mount->holds)
			if (!secret_file_is(*path))
				add_file(profile, *path, protection);
	}
}

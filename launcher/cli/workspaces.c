#include "launcher/cli/workspaces.h"

#include "common/path.h"
#include "launcher/base/launcher.h"
#include "launcher/options/workspace.h"
#include "launcher/requests/own_client.h"

#include <limits.h>
#include <stdlib.h>

struct workspaces workspaces_look(const char *profile_name)
{
	struct list_request request = { 0 };
	struct workspaces found = { 0 };
	struct problem problem;
	struct view view;

	if (!client_view(own_client(), "", &view, &problem) ||
	    !client_list(own_client(), request, &found.live, &problem))
		die_of(&problem);

	const struct profile *profile = view_profile(&view, profile_name);

	if (!profile)
		die(ERROR_NO_GRANT,
		    "the policy grants you no such profile; see 'gangway policy show'");
	found.root =
		workspace_root(profile, &view.caller, launcher_variable("TERMINAL_SANDBOX_DIR"));
	return found;
}

strings workspaces_users(const struct workspaces *found, const char *directory)
{
	char canonical[PATH_MAX];
	strings names = { 0 };

	if (!realpath(directory, canonical))
		return names;
	EACH(info, found->live)
		EACH(mount, info->spec.mounts)
			if (path_within(mount->source, canonical))
				strings_add_once(memory, &names, info->name);
	return names;
}

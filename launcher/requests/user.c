#include "launcher/requests/user.h"

#include "launcher/base/launcher.h"
#include "launcher/client/client.h"

#include <linux/capability.h>

enum identity request_identity(const struct spec_request *spec, const struct profile *profile)
{
	int index = text_index(identity_names,
			       *spec->identity ? spec->identity : profile->identities.v[0]);

	return index < 0 ? IDENTITY_CALLER : (enum identity)index;
}

bool profile_offers_identity(const struct profile *profile, enum identity identity)
{
	return strings_have(profile->identities, identity_names[identity]);
}

const char *profile_remapped_identity(const struct profile *profile)
{
	if (profile_offers_identity(profile, IDENTITY_ROOT))
		return identity_names[IDENTITY_ROOT];
	return profile_offers_identity(profile, IDENTITY_IMAGE) ? identity_names[IDENTITY_IMAGE]
								: NULL;
}

bool capabilities_allow_other_users(uint64_t capabilities)
{
	return capabilities >> CAP_SETUID & 1 && capabilities >> CAP_SETGID & 1;
}

bool user_ask_for(struct spec_request *spec, const char *user, const struct profile *profile)
{
	const bool by_image = profile_offers_identity(profile, IDENTITY_IMAGE),
		   by_root = profile_offers_identity(profile, IDENTITY_ROOT) &&
			     capabilities_allow_other_users(profile->capabilities);

	spec->identity = identity_names[by_root && !by_image ? IDENTITY_ROOT : IDENTITY_IMAGE];
	spec->options.user = user;
	return by_image || by_root;
}

void user_resolve(struct spec_request *spec, const struct profile *profile)
{
	if (profile && *spec->identity && text_index(identity_names, spec->identity) < 0)
		user_ask_for(spec, spec->identity, profile);
}

bool user_is_root(const char *user)
{
	static const char *const spellings[] = { "",	   "0",	     "root",	  "0:0",
						 "root:0", "0:root", "root:root", NULL };

	return text_index(spellings, user) >= 0;
}

void user_say_if_ignored(const struct spec_request *asked, const struct sandbox_info *made,
			 const struct view *view)
{
	const struct profile *profile = view_profile(view, made->spec.profile);
	struct spec_request other = { 0 };

	if (*asked->identity || made->spec.options.user || user_is_root(made->image_user) ||
	    !profile)
		return;
	text_say("the image's USER is '%.64s', but this sandbox runs as '%s'; %s", made->image_user,
		 identity_names[made->spec.identity],
		 user_ask_for(&other, made->image_user, profile)
			 ? format("--user %.64s runs it as that", made->image_user)
			 : "for that user, ask the administrator to add 'image' to the profile's "
			   "users");
}

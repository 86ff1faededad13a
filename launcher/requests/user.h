/* Who a new sandbox runs as. */
#pragma once

#include "ipc/launcher.h"

/* The identity that the policy will choose, if it allows the request. */
enum identity request_identity(const struct spec_request *spec, const struct profile *profile);
bool profile_offers_identity(const struct profile *profile, enum identity identity);
/* The word of an identity under which its guest is root, or NULL if it offers none. */
const char *profile_remapped_identity(const struct profile *profile);

/* Whether commands there can run as its other users. */
bool capabilities_allow_other_users(uint64_t capabilities);
#define NO_OTHER_USERS                                                                             \
	"other users take a profile with 'image' among its users, or with root, SETUID and SETGID"

/* Asks for NAME|UID[:GROUP] of the image's. False if the profile will refuse that. */
bool user_ask_for(struct spec_request *spec, const char *user, const struct profile *profile);
/*
 * If `spec->identity` is as it was typed after --user, and names such a user. `profile` may be
 * NULL.
 */
void user_resolve(struct spec_request *spec, const struct profile *profile);
/* Whether it is root's name or number, or empty. */
bool user_is_root(const char *user);
/* Says so if its image has a USER that it does not run as, though nobody chose another. */
void user_say_if_ignored(const struct spec_request *asked, const struct sandbox_info *made,
			 const struct view *view);

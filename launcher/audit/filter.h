/* Which records a review is about. */
#pragma once

#include "launcher/audit/live.h"
#include "launcher/options/args.h"
#include "policy/image.h"

struct filter {
	const char *user, *variable, *sandbox, *profile, *host, *event, *reason, *since, *until;
	const char *allocation, *device;
	struct image_ref image;
	bool denied, suspect;
	strings words; /* the options that narrow it, to say so */
};

bool filter_option(struct args *args, struct filter *filter);
bool filter_passes(const struct filter *filter, const struct record *record);
/* For a credential that came to a sandbox by this record, which need name neither of them. */
bool filter_passes_inherited(const struct filter *filter, const struct record *record,
			     const struct live_sandbox *heir, const char *name);

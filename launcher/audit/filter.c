#include "launcher/audit/filter.h"

#include "launcher/audit/words.h"
#include "launcher/base/launcher.h"
#include "launcher/options/dates.h"

#include <stdlib.h>
#include <strings.h>

static const char *events[] = {
	"run",		"start",	"exec",		"pull",	      "survey",
	"spare",	"guard",	"save",		"tag",	      "rmi",
	"trace",	"prune",	"request",	"exit",	      "stop",
	"adopt",	"lookup",	"connect",	"use",	      "traffic",
	"proxy-lost",	"suppressed",	"state-lost",	"policy",     "policy-refused",
	"broker-start", "broker-stop",	"key-replaced", "key-shared", "checkpoint",
	"log-rotated",	"log-replaced", "log-torn",	"log-lost",   "allocation",
	"volume",	"network",	"container",	"approval",   "mint",
};

static const char *narrowing(struct args *args, struct filter *filter, const char *name,
			     const char **value)
{
	if (!args_text(args, name, 0, value))
		return NULL;
	strings_add(memory, &filter->words, format("--%s %s", name, *value));
	return *value;
}

static bool moment_option(struct args *args, struct filter *filter, const char *name,
			  const char **moment)
{
	if (!narrowing(args, filter, name, moment))
		return false;
	*moment = date_option(name, *moment, moment == &filter->until);
	return true;
}

/* A name that no record has would give an empty list, which looks like an answer. */
static bool event_option(struct args *args, struct filter *filter)
{
	const strings valid = { events, ARRAY_LEN(events) };

	if (!narrowing(args, filter, "event", &filter->event))
		return false;
	if (!strings_have(valid, filter->event))
		die(ERROR_BAD_USAGE,
		    "there is no event '%.64s'; for refusals use --denied, or choose from: %s",
		    filter->event, strings_join(memory, valid, ", "));
	return true;
}

static bool flag_option(struct args *args, struct filter *filter, const char *name, bool *set)
{
	if (!args_flag(args, name, 0, set))
		return false;
	strings_add(memory, &filter->words, format("--%s", name));
	return true;
}

static bool image_option(struct args *args, struct filter *filter)
{
	const char *text;

	if (!narrowing(args, filter, "image", &text))
		return false;
	if (!image_parse(memory, text, true, &filter->image))
		die(ERROR_BAD_USAGE,
		    "--image needs a name such as python or debian:12, or a pattern "
		    "such as 'python:3.*'");
	if (streq(filter->image.version, ":latest") && !text_ends_with(text, ":latest"))
		filter->image.version = ":*";
	return true;
}

bool filter_option(struct args *args, struct filter *filter)
{
	return flag_option(args, filter, "denied", &filter->denied) ||
	       flag_option(args, filter, "suspect", &filter->suspect) ||
	       narrowing(args, filter, "user", &filter->user) ||
	       narrowing(args, filter, "env", &filter->variable) ||
	       narrowing(args, filter, "sandbox", &filter->sandbox) ||
	       narrowing(args, filter, "profile", &filter->profile) ||
	       narrowing(args, filter, "host", &filter->host) ||
	       narrowing(args, filter, "allocation", &filter->allocation) ||
	       narrowing(args, filter, "device", &filter->device) ||
	       narrowing(args, filter, "reason", &filter->reason) || event_option(args, filter) ||
	       image_option(args, filter) || moment_option(args, filter, "since", &filter->since) ||
	       moment_option(args, filter, "until", &filter->until);
}

static bool names_variable(const struct record *record, const char *name)
{
	EACH_SLICE(variable, record->members[R_ENV])
		if (slice_is(slice_member(variable, "name"), name))
			return true;
	EACH_SLICE(secret, record->members[R_SECRETS])
		if (slice_is(slice_member(secret, "name"), name))
			return true;
	EACH_SLICE(hidden, record->members[R_HIDDEN])
		if (slice_is(slice_member(hidden, "name"), name))
			return true;
	EACH_SLICE(part, record->members[R_WITH])
		if (slice_is(slice_member(part, "name"), name))
			return true;
	return (RECORD_IS(record, R_NAME, name) && !record_is_about_a_resource(record)) ||
	       strings_have(record_image_credentials(record), name);
}

static bool names_device(const struct record *record, const char *name)
{
	EACH_SLICE(device, record->members[R_DEVICES])
		if (slice_is(device, name))
			return true;
	return false;
}

static bool is_user(const struct record *record, const char *user)
{
	if (text_made_of(user, DIGITS))
		return record->members[R_UID].size &&
		       slice_number(record->members[R_UID]) == strtoull(user, NULL, 10);
	/* A directory's names may hold a backslash, which is escaped. */
	return strchr(user, '\\') ? streq(RECORD_TEXT(record, R_USER), user)
				  : RECORD_IS(record, R_USER, user);
}

bool filter_passes(const struct filter *filter, const struct record *record)
{
	struct image_ref image;

	return (!filter->denied || RECORD_IS(record, R_DECISION, "deny")) &&
	       (!filter->suspect || record_is_suspect(record) ||
		(record_is_cut(record) && !RECORD_IS(record, R_DECISION, "deny"))) &&
	       (!filter->reason || RECORD_IS(record, R_REASON, filter->reason)) &&
	       (!filter->user || is_user(record, filter->user)) &&
	       (!filter->event || RECORD_IS(record, R_EVENT, filter->event)) &&
	       (!filter->sandbox || RECORD_IS(record, R_SANDBOX, filter->sandbox) ||
		RECORD_IS(record, R_SANDBOX_ID, filter->sandbox)) &&
	       (!filter->allocation || RECORD_IS(record, R_ALLOCATION, filter->allocation)) &&
	       (!filter->device || names_device(record, filter->device)) &&
	       (!filter->profile || RECORD_IS(record, R_PROFILE, filter->profile)) &&
	       (!filter->host ||
		strcasecmp(RECORD_IS(record, R_EVENT, "approval") ? record_text_of(record, "host")
								  : RECORD_TEXT(record, R_HOST),
			   filter->host) == 0) &&
	       (!filter->variable || names_variable(record, filter->variable)) &&
	       (!filter->since || strcmp(RECORD_TEXT(record, R_TIME), filter->since) >= 0) &&
	       (!filter->until || strcmp(RECORD_TEXT(record, R_TIME), filter->until) < 0) &&
	       (!filter->image.path ||
		(image_parse(record->arena, RECORD_TEXT(record, R_IMAGE), false, &image) &&
		 image_match(&filter->image, &image)));
}

bool filter_passes_inherited(const struct filter *filter, const struct record *record,
			     const struct live_sandbox *heir, const char *name)
{
	struct filter wider = *filter;

	wider.variable = wider.sandbox = NULL;
	return (!filter->variable || streq(filter->variable, name)) &&
	       (!filter->sandbox || streq(filter->sandbox, heir->name) ||
		streq(filter->sandbox, heir->id)) &&
	       filter_passes(&wider, record);
}

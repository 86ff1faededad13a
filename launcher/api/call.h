/*
 * One request to the Engine API, in a *worker*: a process of its own, whose stdin has the body. So
 * a handler is written like a command of gangway-docker, and `die` is how it refuses.
 */
#pragma once

#include "launcher/docker/docker.h"

/* The minor numbers of the API's versions that we speak. */
#define OLDEST_API 41
#define NEWEST_API 44
#define LARGEST_JSON (4 * MIB)

struct api_call {
	const char *method, *path;
	pairs query;
	unsigned version;
	const char *name;  /* what the route's star stands for */
	const char *login; /* its X-Registry-Auth, or NULL */
};

/* Each must answer. */
typedef void api_handler(const struct api_call *call);

/*
 * routes.c. Takes the version off the path. NULL, with `status` and `problem`, if nothing serves
 * it.
 */
api_handler *api_route(struct api_call *call, unsigned *status, struct problem *problem);

/* call.c. These end the process at what they cannot read. */

/* "" if it is not given. */
const char *call_text(const struct api_call *call, const char *key);
bool call_flag(const struct api_call *call, const char *key);
/* 0 if it is not given, or is negative. */
uint64_t call_count(const struct api_call *call, const char *key);
/* On the wall clock; 0 if it is not given. */
int64_t call_moment(const struct api_call *call, const char *key);
/* NULL if it is not given. */
json *call_json(const struct api_call *call, const char *key);
/* As KEY=VALUE. */
strings call_filters(const struct api_call *call);
/* Takes the values of one kind out. `key` ends with '='. */
strings filters_take(strings *filters, const char *key);
/* An object, which is empty if there is no body. */
json *call_body(void);
/* NULL for null. `what` names the text in a refusal. */
json *call_parse(const char *text, size_t size, const char *what);

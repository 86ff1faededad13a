/*
 * The broker's questions to the formatter: the facts of an event, and back the text of its record.
 * The formatter is a child of the logger's, with no signing key. It gets no variable's value, but
 * it does get a command's words, whatever was typed there, and the value of an OP_TRACE.
 */
#pragma once

#include "ipc/images.h"
#include "model/secrets.h"

#define FORMATTER_SECONDS 20

enum formatter_frame {
	FORMAT_REQUEST = HELPER_FIRST_QUESTION, /* struct request_event; back, struct formatted */
	FORMAT_TRAFFIC,				/* struct traffic_events; back, struct formatted */
};

/* The `event` of a request's record. */
#define REQUEST_EVENTS(X)                                                                          \
	X(RECORD_NONE, "")	    /* a question, which leaves no record */                       \
	X(RECORD_UNREAD, "request") /* one that was refused before it could be read */             \
	X(RECORD_RUN, "run")                                                                       \
	X(RECORD_START, "start")                                                                   \
	X(RECORD_EXEC, "exec")                                                                     \
	X(RECORD_SPARE, "spare")                                                                   \
	X(RECORD_SURVEY, "survey")                                                                 \
	X(RECORD_STOP, "stop")                                                                     \
	X(RECORD_PULL, "pull")                                                                     \
	X(RECORD_SAVE, "save")                                                                     \
	X(RECORD_TAG, "tag")                                                                       \
	X(RECORD_RMI, "rmi")                                                                       \
	X(RECORD_TRACE, "trace")                                                                   \
	X(RECORD_PRUNE, "prune")                                                                   \
	X(RECORD_ALLOCATION, "allocation")                                                         \
	X(RECORD_GUARD, "guard")                                                                   \
	X(RECORD_APPROVAL, "approval")                                                             \
	X(RECORD_RESOURCE, "") /* the event is the word of the resource's kind */

#define RECORD_ENUMERATOR(name, word) name,
enum record_kind { REQUEST_EVENTS(RECORD_ENUMERATOR) RECORD_KINDS };

struct request_event {
	enum record_kind kind;
	const char *policy; /* its hash */
	uint32_t uid, pid;
	const char *user;
	const char *parent;	/* the sandbox that the request came from; or NULL */
	struct problem problem; /* ERROR_NONE if the request is allowed */
	/* As far as it was judged. Each variable's value is its fingerprint, or NULL. */
	struct message message;
	const char *profile, *image; /* as they were decided, or else asked for */
	const char *allocation;	     /* the same */
	strings devices;
	bool without_command;	     /* it cannot be redacted, and so is left out */
	struct sandbox_info sandbox; /* where work is allowed; `container` is set if it is new */
	struct image_change change;  /* of a save, a tag or an rmi */
	struct resource_change resource; /* for RECORD_RESOURCE */
	struct approval approval;	 /* for RECORD_APPROVAL */
	secrets secrets;		 /* to keep out of the record */
	strings listed_names;		 /* of the policy's credentials */
	strings held_names;		 /* of those, the held ones whose values callers give */
};

/* The broker says whose they are, so a proxy link cannot write another sandbox's records. */
struct traffic_events {
	const char *policy;
	struct sandbox_info sandbox;
	secrets secrets;
	struct bytes events; /* one `struct proxy_event` after another, as the link sent them */
};

struct formatted {
	const char *members;	/* a JSON object on one line, for each record */
	const char *typed_held; /* a held credential whose value is in the command, or empty */
	bool is_too_large;	/* `members` lacks something, and must not be written */
	pairs traces;		/* for OP_TRACE, as `struct trace` has them */
};

void request_event_wire(struct wire *wire, struct request_event *event);
void traffic_events_wire(struct wire *wire, struct traffic_events *traffic);
void formatted_wire(struct wire *wire, struct formatted *formatted);

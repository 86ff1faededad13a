/* What a worker tells its connection's process, which alone speaks HTTP. */
#pragma once

#include "common/frame.h"
#include "launcher/base/launcher.h"

#define ANSWER_FRAME 1
#define JSON_TYPE "application/json"
#define RAW_TYPE "application/vnd.docker.raw-stream"
#define FRAMED_TYPE "application/vnd.docker.multiplexed-stream"

/*
 * A stream comes with pipes: the worker's stdout, and perhaps its stderr. It is whole if the worker
 * exits with 0.
 */
struct answer {
	uint32_t status;
	enum manner {
		ANSWER_WHOLE,
		ANSWER_STREAM,
		ANSWER_TAKEOVER, /* a stream after which the connection is no longer HTTP */
		ANSWER_MANNERS
	} manner;
	const char *type;
	pairs headers;
	struct bytes body;

	bool has_errors; /* the stream has the worker's stderr too */
	bool is_framed;	 /* each piece has Docker's 8 bytes before it */
	bool hides[2];	 /* stdout, stderr */
	uint32_t signal; /* for the worker once the client has gone; with 0 it goes on */
	int64_t ends_at; /* on the wall clock, or 0 */
};

void answer_wire(struct wire *wire, struct answer *answer);
/* As the body of a refusal. */
const char *answer_message(const char *text);

/* In a new worker. From now on, a failure is an answer. */
void answer_prepare(int channel, int client);

/* The worker goes on, and whatever else it answers is not heard. */
void answer_ahead(unsigned status);

/* These end the worker. */
_Noreturn void answer_with(struct answer answer);
_Noreturn void answer_json(unsigned status, json *value);
_Noreturn void answer_status(unsigned status);
/* For words that have their code already. */
_Noreturn void answer_words(unsigned status, const char *message);
_Noreturn void answer_refusal(unsigned status, const struct problem *problem);
#define answer_refuse(status, ...)                                                                 \
	do {                                                                                       \
		struct problem problem_;                                                           \
		problem_set(&problem_, __VA_ARGS__);                                               \
		answer_refusal(status, &problem_);                                                 \
	} while (0)

/* Before `answer_begin`, for one who must know where the output goes before it comes. */
void answer_open_streams(bool with_input);
/*
 * From now on, stdout is the body. A failure then cuts it.
 */
void answer_begin(struct answer answer);
bool answer_has_begun(void);
/* The same for the progress of a pull or a build, where a failure is the last line. */
void answer_begin_progress(void);
/* Prints it on a line of its own, at once. */
void answer_add_json(json *value);

/* What the worker has said on stderr since the last call, a line each. */
strings answer_take_said(void);
/* Comes before the words of a failure; or NULL. */
extern const char *answer_subject;

/* A Dockerfile's instructions, before any variable in them is replaced. */
#pragma once

#include "launcher/base/launcher.h"

enum keyword {
	DO_FROM,
	DO_RUN,
	DO_COPY,
	DO_ADD,
	DO_ENV,
	DO_ARG,
	DO_WORKDIR,
	DO_USER,
	DO_ENTRYPOINT,
	DO_CMD,
	DO_SHELL,
	DO_LABEL,
	DO_EXPOSE,
	DO_VOLUME,
	DO_MAINTAINER,
	DO_HEALTHCHECK,
	DO_STOPSIGNAL,
	DO_ONBUILD
};

struct heredoc {
	const char *name, *text;
	const char *as_written; /* with its last line, and any tabs that "<<-" takes away */
	bool expands;
};

struct instruction {
	enum keyword keyword;
	size_t line;
	const char *shown; /* all of it, on one line */
	pairs flags;	   /* without their dashes */
	const char *text;  /* what follows those */
	bool is_json;
	strings words; /* of the JSON form */
	LIST(struct heredoc) heredocs;
};

struct dockerfile {
	char escape;
	LIST(struct instruction) instructions;
};

/* In messages. */
extern const char *dockerfile_name;

#define dockerfile_refuse(line, ...)                                                               \
	die(ERROR_BAD_DOCKERFILE, "%.200s: line %zu: %s", dockerfile_name, line,                   \
	    format(__VA_ARGS__))

/* Ends the process at whatever cannot be read, or is not supported. */
struct dockerfile dockerfile_parse(const char *text, size_t size);
/* The lines of a text file, as any editor may have saved it. `what` names it in a refusal. */
strings dockerfile_lines(const char *what, const char *text, size_t size);
/* Split at white space outside quotes. The quotes and escapes stay in. */
strings dockerfile_words(const char *text, char escape);
/* Sets `is_json` and `words` by its text. */
void dockerfile_read_json(struct instruction *instruction);
/* Those of the JSON form, or else split at all white space. */
strings dockerfile_list(const struct instruction *instruction);
/* Whether this word opens a here-document. */
bool dockerfile_is_heredoc(const char *word);

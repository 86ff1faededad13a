/* audit trace: this value leaked; where has it been? */
#include "launcher/audit/trace/answer.h"
#include "launcher/requests/own_client.h"
#include "launcher/streams/signals.h"

#include <stdio.h>

/* What a person is shown unless they ask for all. */
#define FEW_FINDINGS 10
#define FEW_COMMANDS 8
#define MOST_COMMANDS 1000

/* A shorter value would be found in any text. */
#define SHORTEST_IN_CLEAR 8

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const char *read_value(void)
{
	char *value = NULL;
	size_t size = 0;

	if (isatty(STDIN_FILENO)) {
		terminal_hide_input();
		text_say("paste the value and press Enter; it is not shown");

		ssize_t n = getline(&value, &size, stdin);

		terminal_restore();
		size = n < 0 ? 0 : (size_t)n;
	} else {
		value = arena_read(memory, STDIN_FILENO, MAX_VALUE_SIZE + 2, &size);
	}
	if (value && size && value[size - 1] == '\n')
		size -= size > 1 && value[size - 2] == '\r' ? 2 : 1;
	if (!value || !size || memchr(value, 0, size))
		die(ERROR_BAD_USAGE, "give the value on stdin, as text of at most 127 KiB: gangway "
				     "audit trace < FILE");
	return arena_copy(memory, value, size);
}

static char *trimmed_form(const char *given)
{
	return launcher_trim(given +
			     (text_after(given, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0));
}

/* Without what a paste or an editor brings along: blanks, a byte order mark, NAME= and quotes. */
static const char *bare_form(const char *given)
{
	char *text = trimmed_form(given);
	char *name = text + (text_after(text, "export ") ? strlen("export ") : 0);
	char *sign = name + strspn(name, LETTERS DIGITS "_");

	/* Base64 has its '=' at the end. */
	if (sign > name && *sign == '=' && sign[1] && sign[1] != '=')
		text = sign + 1;

	size_t length = strlen(text);

	if (length > 2 && strchr("'\"`", *text) && text[length - 1] == *text)
		return arena_copy(memory, text + 1, length - 2);
	return length ? text : given;
}

/*
 * Each form is a part of the next, so a search for the first that is long enough finds the others
 * too. It is spelled as a record would spell it.
 */
static const char *form_in_clear(const char *given, const char *bare)
{
	const char *const forms[] = { bare, trimmed_form(given), given };

	for (size_t i = 0; i < ARRAY_LEN(forms); i++)
		if (strlen(forms[i]) >= SHORTEST_IN_CLEAR)
			return text_valid(memory, forms[i], strlen(forms[i]));
	return NULL;
}

/* Under each key that the broker has. Returns the ids of those. */
static strings ask_for_fingerprints(struct answer *answer, const char *value)
{
	strings key_ids = { 0 };
	struct problem problem;
	struct trace trace;

	if (!client_trace(own_client(), value, &trace, &problem))
		die_of(&problem);
	answer->fingerprint = trace.fingerprint;
	strings_add(memory, &answer->findings.fingerprints, answer->fingerprint);
	EACH(pair, trace.all) {
		strings_add_once(memory, &key_ids, pair->name);
		strings_add_once(memory, &answer->findings.fingerprints, pair->value);
	}
	return key_ids;
}

static void visit(void *context, const struct record *record)
{
	struct answer *answer = context;

	coverage_add(&answer->coverage, record);
	if (!record->damaged)
		findings_add(&answer->findings, record);
}

int audit_trace_main(struct args *args)
{
	struct review review = { 0 };
	struct answer answer = { &review };
	bool all = false;

	while (args_at_option(args))
		if (!review_option(args, &review) && !args_flag(args, "all", 'a', &all))
			args_reject(args);
	if (args->operands.n)
		args_complain(args, "give the value on stdin, not on the command line, where "
				    "others can see it");

	const char *given = read_value(), *bare = bare_form(given);

	if (!streq(given, bare)) {
		text_say("tracing the value as it was given, and also without the blanks, quotes "
			 "or NAME= around it");
		ask_for_fingerprints(&answer, bare);
	}
	answer.findings.value = form_in_clear(given, bare);

	const strings key_ids = ask_for_fingerprints(&answer, given);
	const machines read = review_machines(args, &review);

	all |= json_output || review.csv;
	answer.findings.most = all ? UINT64_MAX : FEW_FINDINGS;
	answer.findings.most_commands = review.csv ? 0 : all ? MOST_COMMANDS : FEW_COMMANDS;
	answer.coverage = coverage_new(read, key_ids);
	findings_begin(&answer.findings);
	log_read(&(struct reading){ read, visit, &answer, .damaged_too = true });
	findings_finish(&answer.findings);
	answer_print(&answer);
	json_object_put(answer.findings.users);
	return 0;
}

/*
 * For the proxy, the proxy link and the launcher. A host is a sandbox's text, so escape the line.
 */
#include "model/refusal.h"

#define REFUSAL_WORD(name, word, why) [name] = (word),
#define REFUSAL_WHY(name, word, why) [name] = (why),
const char *const refusal_words[] = { REFUSALS(REFUSAL_WORD) NULL };
static const char *const explanations[] = { REFUSALS(REFUSAL_WHY) };

const char *refusal_explanation(enum refusal why)
{
	return explanations[why];
}

const char *refused_text(struct arena *arena, const struct refused *refused)
{
	const char *port = refused->port ? arena_format(arena, ":%u", refused->port) : "";
	const char *verb = refusal_is_a_note(refused->why) || refused->why == REFUSAL_UNSENT
				   ? ""
				   : "could not reach ";
	/* Docker's name for the machine itself, which no look-up on that machine would find. */
	bool is_this_machine =
		refused->why == REFUSAL_HOST && streq(refused->host, "host.docker.internal");
	const char *subject =
		*refused->host	? arena_format(arena, "%s%s%s: ", verb, refused->host, port)
		: refused->port ? arena_format(arena, "refused on port %u: ", refused->port)
				: "";

	if (refused->advice)
		return arena_format(arena, "%sthat host is allowed only on request; %s %s [%s]",
				    subject, refused->advice, refused->host,
				    refusal_words[refused->why]);
	return arena_format(
		arena, "%s%s [%s]", subject,
		is_this_machine ? "that name exists only on the network bridge; mount a socket of "
				  "the host's with --socket, or link to another sandbox with --link"
				: explanations[refused->why],
		refusal_words[refused->why]);
}

static void wire_refused(struct wire *wire, struct refused *refused)
{
	wire_word(wire, &refused->why, refusal_words);
	wire_string(wire, &refused->host);
	wire_u32(wire, &refused->port);
	wire_if_given(wire, &refused->advice);
	wire_i64(wire, &refused->when);
}

void refused_wire(struct wire *wire, refused_list *list)
{
	WIRE_LIST(wire, *list, WIRE_MANY, wire_refused);
}

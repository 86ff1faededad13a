#include "launcher/audit/verify.h"

#include "common/hash.h"
#include "launcher/output/csv.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

/* One key for all would let any machine sign for any other. */
static const char *key_path(const struct machine *machine, const char *given, size_t machine_count)
{
	struct stat st;

	if (!given)
		return format("%s/" KEY_NAME, machine->directories.v[0]);
	if (stat(given, &st) == 0 && S_ISDIR(st.st_mode))
		return format("%s/%s.pub", given, machine->name);
	if (machine_count > 1)
		die(ERROR_BAD_KEY, "each machine has a key of its own; give --key a folder with a "
				   "MACHINE.pub for each");
	return given;
}

static bool load_key(struct anchors *anchors, const char *path, struct problem *problem)
{
	size_t size;
	const char *text = launcher_read_file(path, KIB, &size);

	if (!text)
		return problem_fail(problem, ERROR_LOG_UNREADABLE,
				    "cannot read the public key %s: %s; give it with --key", path,
				    strerror(errno));
	text = launcher_trim(text + strcspn(text, HEX_DIGITS));
	if (sodium_hex2bin(anchors->key, sizeof anchors->key, text, strlen(text), NULL, &size,
			   NULL) < 0 ||
	    size != sizeof anchors->key)
		return problem_fail(problem, ERROR_BAD_KEY,
				    "%s is not a public key; give the broker's audit.pub", path);
	anchors->key_text = text;
	return true;
}

/* Each belongs to the machine whose key has signed it. */
static void load_checkpoints(struct anchors *all, size_t count, const char *given)
{
	static const char start[] = "checkpoint seq=", middle[] = " signature=";
	size_t size, found = 0;
	const char *at = strstr(given, start) ? given
			 : streq(given, "-")  ? arena_read(memory, STDIN_FILENO, 64 * MIB, &size)
					      : launcher_read_file(given, 64 * MIB, &size);

	for (; at && (at = strstr(at, start)); at++, found++) {
		const char *signature = strstr(at, middle), *head = strstr(at, HASH_PREFIX);
		const char *statement =
			signature && head ? arena_copy(memory, at, (size_t)(signature - at)) : NULL;
		struct anchors *signer = all;

		while (statement && signer < all + count &&
		       !(signer->key_text &&
			 signature_holds(signer->key, statement, signature + strlen(middle))))
			signer++;
		if (!statement || signer == all + count)
			die(ERROR_BAD_CHECKPOINT, "a checkpoint is not signed with this key; copy "
						  "its whole line from the journal, check the key, "
						  "and leave out those from before a new one");

		struct chain_link *link = PUSH(memory, signer->outside);

		link->seq = strtoull(at + strlen(start), NULL, 10);
		memcpy(link->hash, head, HASH_TEXT_SIZE - 1);
	}
	if (!found)
		die(ERROR_BAD_CHECKPOINT, "--checkpoint needs a 'checkpoint seq=...' line from the "
					  "broker's journal, or a file of them");
}

static int by_seq(const void *a, const void *b)
{
	const struct chain_link *x = a, *y = b;

	return (x->seq > y->seq) - (x->seq < y->seq);
}

verifications log_verify(machines all, const struct verify_options *options)
{
	struct anchors *anchors = arena_alloc(memory, all.n * sizeof *anchors);
	verifications results = { arena_list(memory, all.n, sizeof *results.v), all.n };
	struct problem problem;

	if (sodium_init() < 0)
		die(ERROR_LOG_UNREADABLE, "libsodium cannot start; check its installation");
	for (size_t i = 0; i < all.n; i++) {
		anchors[i].partial = options->partial;
		if (load_key(&anchors[i], key_path(&all.v[i], options->key, all.n), &problem))
			continue;
		if (all.n == 1)
			die_of(&problem);
		/* One machine's trouble must not keep the rest from being checked. */
		results.v[i] =
			(struct verification){ &all.v[i], .key = "none",
					       .fault = { "no-key", .file = KEY_NAME,
							  arena_string(memory, problem.message) } };
	}
	EACH(given, options->checkpoints)
		load_checkpoints(anchors, all.n, *given);
	for (size_t i = 0; i < all.n; i++) {
		if (anchors[i].outside.n > 1)
			qsort(anchors[i].outside.v, anchors[i].outside.n, sizeof(struct chain_link),
			      by_seq);
		if (anchors[i].key_text)
			results.v[i] = chain_verify(&all.v[i], &anchors[i]);
	}
	return results;
}

bool verify_option(struct args *args, struct verify_options *options)
{
	return args_text(args, "key", 0, &options->key) ||
	       args_list(args, "checkpoint", 0, &options->checkpoints) ||
	       args_flag(args, "partial", 0, &options->partial);
}

strings verification_sentences(const struct verification *result)
{
	strings sentences = { 0 };

	if (result->fault.kind)
		strings_add(memory, &sentences, format("NOT WHOLE: %s", result->fault.message));
	else
		strings_add(memory, &sentences,
			    format("ok: records %" PRIu64 " to %" PRIu64 " form one chain%s",
				   result->first_seq, result->last_seq,
				   result->signed_seq ? "" : ", but it is UNSIGNED"));
	strings_add(
		memory, &sentences,
		result->signed_seq
			? format("%" PRIu64
				 " record(s) follow the last signature, which is record %" PRIu64,
				 result->unsigned_records, result->signed_seq)
			: format("no signature covers these %" PRIu64 " record(s)",
				 result->records));
	strings_add(memory, &sentences, format("public key %s", result->key));
	EACH(text, result->notes)
		strings_add(memory, &sentences, *text);
	EACH(sentence, sentences)
		if (result->machine->is_one_of_several)
			*sentence = format("%s: %s", result->machine->name, *sentence);
	return sentences;
}

json *verification_json(const struct verification *result)
{
	json *object = json_object_new_object();

	json_add_bool(object, "ok", !result->fault.kind);
	json_add_text(object, "machine", result->machine->name);
	json_add_number(object, "records", result->records);
	json_add_number(object, "first_seq", result->first_seq);
	json_add_number(object, "last_seq", result->last_seq);
	json_add_number(object, "unsigned", result->unsigned_records);
	json_add_number(object, "signed_seq", result->signed_seq);
	json_add_number(object, "pruned_seq", result->pruned_seq);
	json_add_text(object, "key", result->key);
	json_add_texts(object, "notes", result->notes);
	if (result->fault.kind) {
		json *fault = json_add_object(object, "fault");

		json_add_text(fault, "kind", result->fault.kind);
		json_add_number(fault, "seq", result->fault.seq);
		json_add_text(fault, "file", result->fault.file);
		json_add_number(fault, "line", result->fault.line);
		json_add_text(fault, "message", result->fault.message);
	}
	return object;
}

static void print_json(verifications results, bool ok)
{
	if (!results.v->machine->is_one_of_several) {
		json_print(verification_json(results.v));
		return;
	}

	json *object = json_object_new_object(), *each = json_add_array(object, "machines");

	json_add_bool(object, "ok", ok);
	EACH(result, results)
		json_add(each, NULL, verification_json(result));
	json_print(object);
}

static void print_csv(verifications results)
{
	puts("machine,ok,records,first_seq,last_seq,unsigned,fault,message,notes,key");
	EACH(result, results)
		CSV_ROW(result->machine->name, result->fault.kind ? "false" : "true",
			format("%" PRIu64, result->records), format("%" PRIu64, result->first_seq),
			format("%" PRIu64, result->last_seq),
			format("%" PRIu64, result->unsigned_records),
			result->fault.kind ? result->fault.kind : "",
			result->fault.kind ? result->fault.message : "",
			strings_join(memory, result->notes, "; "), result->key);
}

static void print_text(verifications results, size_t broken)
{
	if (results.n > 1)
		puts(broken ? format("NOT WHOLE: %zu of %zu machines' logs", broken, results.n)
			    : format("ok: the logs of %zu machines", results.n));
	EACH(result, results) {
		const strings sentences = verification_sentences(result);

		EACH(sentence, sentences)
			puts(printable(*sentence));
	}
}

int audit_verify_main(struct args *args)
{
	struct verify_options options = { 0 };
	struct review review = { 0 };
	size_t broken = 0;

	while (args_at_option(args))
		if (!review_option(args, &review) && !verify_option(args, &options))
			args_reject(args);

	const verifications results = log_verify(review_machines(args, &review), &options);

	EACH(result, results)
		broken += result->fault.kind != NULL;
	if (json_output)
		print_json(results, !broken);
	else if (review.csv)
		print_csv(results);
	else
		print_text(results, broken);
	return broken > 0;
}

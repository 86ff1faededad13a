/*
 * audit prune: removes or archives the oldest files. The files go only once the broker has signed a
 * record of that, so a crash at any step leaves a log that `verify` accepts.
 */
#include "common/directory.h"
#include "common/hash.h"
#include "launcher/audit/verify.h"
#include "launcher/options/dates.h"
#include "launcher/output/table.h"
#include "launcher/requests/own_client.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

struct extent {
	strings files;
	uint64_t first_seq, last_seq;
	char head[HASH_TEXT_SIZE];
};

struct pruning {
	const char *directory, *before, *archive;
	const char *kept_from,
		*kept_for;	   /* the start of the oldest live sandbox, and whose that is */
	struct extent seen, whole; /* up to here, and up to the end of the last file that may go */
	bool enough, held_back;
};

static void visit(void *context, const struct record *record)
{
	struct pruning *pruning = context;
	struct extent *seen = &pruning->seen;
	const char *time = RECORD_TEXT(record, R_TIME);

	if (!seen->files.n || !streq(record->file, seen->files.v[seen->files.n - 1])) {
		pruning->whole = *seen;
		/* By the file that stays, since the last line of one that goes may be forged. */
		if (seen->files.n && RECORD_NUMBER(record, R_SEQ))
			pruning->whole.last_seq = RECORD_NUMBER(record, R_SEQ) - 1;
		strings_add(memory, &seen->files, record->file);
	}
	pruning->enough = streq(record->file, LIVE_NAME) || strcmp(time, pruning->before) >= 0;
	pruning->held_back =
		!pruning->enough && pruning->kept_from && strcmp(time, pruning->kept_from) >= 0;
	pruning->enough |= pruning->held_back;
	seen->first_seq = seen->first_seq ? seen->first_seq : RECORD_NUMBER(record, R_SEQ);
	seen->last_seq = RECORD_NUMBER(record, R_SEQ);
	hash_text(record->line.at, record->line.size, seen->head);
}

/* Only a sandbox's first record says what it was given and what it can reach. */
static void keep_for_live_sandboxes(struct pruning *pruning)
{
	struct list_request request = { 0 };
	const struct sandbox_info *oldest = NULL;
	sandbox_infos live = { 0 };
	struct problem problem;

	request.all_users = true;
	if (!client_list(own_client(), request, &live, &problem))
		die_of(&problem);
	EACH(info, live)
		if (!oldest || info->created < oldest->created)
			oldest = info;
	if (oldest) {
		pruning->kept_from = date_of(memory, oldest->created);
		pruning->kept_for = format("'%s' of %s", oldest->name, oldest->owner.name);
	}
}

static bool is_same_place(const char *a, const char *b)
{
	struct stat x, y;

	return stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

static _Noreturn void cannot(const char *what, const char *path)
{
	die(ERROR_OUTPUT_FAILED,
	    "cannot %s %s: %s; nothing was removed, so mend that and run this again", what, path,
	    strerror(errno));
}

/* An earlier run may have put it there already. */
static bool has_same_bytes(int a, int b)
{
	static char x[64 * KIB], y[sizeof x];

	for (ssize_t n; (n = read(a, x, sizeof x)) >= 0 && read(b, y, sizeof y) == n &&
			memcmp(x, y, (size_t)n) == 0;)
		if (n == 0)
			return true;
	return false;
}

static void copy_file(const char *from, const char *to)
{
	static char buffer[64 * KIB];
	char *temporary = format("%s.XXXXXX", to);
	OWNED_FD int in = open(from, O_RDONLY | O_NOFOLLOW | O_CLOEXEC),
		     there = open(to, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	struct stat st;
	ssize_t n = -1;

	if (in < 0 || fstat(in, &st) < 0)
		cannot("read", from);
	if (there >= 0 && has_same_bytes(in, there))
		return;
	if (there >= 0)
		die(ERROR_OUTPUT_FAILED,
		    "%s is there already, and differs; nothing was removed. Give each machine, and "
		    "each signing key, an archive of its own",
		    to);

	OWNED_FD int out = mkstemp(temporary);

	while (out >= 0 && (n = read(in, buffer, sizeof buffer)) > 0 &&
	       !(errno = -fd_write_all(out, buffer, (size_t)n)))
		continue;
	/*
	 * Some archives, such as those on NFS, take no owner. The file then stays closed to others.
	 */
	if (out < 0 || n != 0 ||
	    (fchown(out, (uid_t)-1, st.st_gid) == 0 && fchmod(out, st.st_mode & 0644) < 0) ||
	    fsync(out) < 0 || rename(temporary, to) < 0) {
		int error = errno;

		unlink(temporary);
		errno = error;
		cannot("write", to);
	}
}

/* A new directory is for the auditors, like the log's. */
static void make_like(const char *model, const char *path)
{
	struct stat st;

	if (stat(path, &st) == 0)
		return;
	if ((errno = -directory_make(path, 0755)) || stat(model, &st) < 0 ||
	    chmod(path, chown(path, (uid_t)-1, st.st_gid) == 0 ? 0750 : 0700) < 0)
		cannot("make", path);
}

static void copy_files(const char *from, const char *to, strings names)
{
	make_like(from, to);
	EACH(name, names)
		copy_file(format("%s/%s", from, *name), format("%s/%s", to, *name));

	OWNED_FD int directory = open(to, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (directory < 0 || fsync(directory) < 0)
		cannot("sync", to);
}

/* With the key and the policies, so that the archive can be checked and understood by itself. */
static void fill_archive(struct pruning *pruning)
{
	const char *policies = format("%s/policies", pruning->directory);
	OWNED_FD int kept = open(policies, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	strings names = { 0 }, listed, texts = { 0 };
	char path[PATH_MAX];

	if (is_same_place(pruning->archive, pruning->directory))
		die(ERROR_BAD_USAGE, "--archive is the log's own directory; name another");
	strings_add(memory, &names, KEY_NAME);
	EACH(name, pruning->whole.files)
		strings_add(memory, &names, *name);
	copy_files(pruning->directory, pruning->archive, names);
	directory_list(memory, kept, &listed);
	EACH(name, listed)
		if (text_ends_with(*name, ".yaml"))
			strings_add(memory, &texts, *name);
	if (texts.n)
		copy_files(policies, format("%s/policies", pruning->archive), texts);
	if (realpath(pruning->archive, path))
		pruning->archive = arena_string(memory, path);
}

static void put_on_record(const struct pruning *pruning, const char *fault)
{
	const struct extent *whole = &pruning->whole;
	const struct prune_request request = {
		whole->first_seq, whole->last_seq,  whole->files.n, whole->head,
		pruning->before,  pruning->archive, fault
	};
	struct problem problem;

	if (!client_prune(own_client(), request, &problem))
		die_of(&problem);
}

/* The oldest first, so that what is left is always one chain. */
static void remove_files(const struct pruning *pruning)
{
	static const char *const copies[] = { ".zst", ".gz", "" };

	EACH(name, pruning->whole.files)
		for (size_t i = 0; i < ARRAY_LEN(copies); i++)
			if (unlink(format("%s/%s%s", pruning->directory, *name, copies[i])) < 0 &&
			    errno != ENOENT)
				die(ERROR_OUTPUT_FAILED,
				    "cannot remove %s/%s: %s; mend that and run this again",
				    pruning->directory, *name, strerror(errno));
}

/* Pruning would otherwise wipe out the evidence of tampering along with the records. */
static const char *fault_among(const struct pruning *pruning, machines own, bool force)
{
	const struct fault fault = log_verify(own, &(struct verify_options){ 0 }).v->fault;

	/* Its seq may come from the forged line, so its file counts too. */
	if (!fault.kind || (fault.seq > pruning->whole.last_seq + 1 &&
			    !strings_have(pruning->whole.files, fault.file)))
		return "";
	if (!force)
		die(ERROR_LOG_NOT_WHOLE,
		    "these files are not whole: %s; find out why, and then use --force, which puts "
		    "that on record",
		    fault.message);
	return fault.message;
}

static void tell(const struct pruning *pruning, bool dry_run)
{
	const struct extent *whole = &pruning->whole;
	json *result = json_object_new_object();

	if (pruning->held_back)
		text_say("keeping the files from %s UTC on, when the sandbox %s started, which "
			 "still runs",
			 short_time(memory, pruning->kept_from), pruning->kept_for);
	json_add_texts(result, "files", whole->files);
	json_add_number(result, "first_seq", whole->first_seq);
	json_add_number(result, "last_seq", whole->last_seq);
	json_add_text(result, "archive", pruning->archive);
	json_add_bool(result, "dry_run", dry_run);
	if (json_output) {
		json_print(result);
		return;
	}
	json_object_put(result);
	if (!whole->files.n) {
		printf("nothing to prune: no whole file in %s %s before %s UTC\n",
		       printable(pruning->directory),
		       pruning->held_back ? "can go of those" : "ends",
		       short_time(memory, pruning->before));
		return;
	}
	EACH(name, whole->files)
		puts(printable(*name));
	printf("%zu file(s), with records %" PRIu64 " to %" PRIu64 ", %s %s%s\n", whole->files.n,
	       whole->first_seq, whole->last_seq, dry_run ? "would be" : "were",
	       pruning->archive ? "moved to " : "deleted",
	       pruning->archive ? printable(pruning->archive) : "");
}

int audit_prune_main(struct args *args)
{
	struct pruning pruning = { 0 };
	struct broker_status status = { 0 };
	bool dry_run = false, force = false;
	struct problem problem;

	while (args_at_option(args))
		if (!args_json(args) && !args_text(args, "before", 0, &pruning.before) &&
		    !args_text(args, "archive", 0, &pruning.archive) &&
		    !args_text(args, "log-dir", 0, &pruning.directory) &&
		    !args_flag(args, "dry-run", 'n', &dry_run) &&
		    !args_flag(args, "force", 0, &force))
			args_reject(args);
	args_expect(args, 0, 0, "");
	if (!pruning.before || (pruning.archive && !*pruning.archive))
		args_complain(args, pruning.before
					    ? "--archive needs a directory"
					    : "say how old the files must be, with --before DATE");
	pruning.before = date_option("before", pruning.before, false);
	if (geteuid() != 0 && !dry_run)
		die(ERROR_NOT_PERMITTED,
		    "only root can prune the audit log; an auditor can try it with --dry-run");
	if (!client_status(own_client(), &status, &problem))
		die_of(&problem);
	if (pruning.directory && !is_same_place(pruning.directory, status.log_dir))
		die(ERROR_BAD_USAGE,
		    "only the log's own broker can record that, and this one's is %s; leave out "
		    "--log-dir, or set GANGWAY_SOCKET",
		    status.log_dir);
	pruning.directory = status.log_dir;
	keep_for_live_sandboxes(&pruning);

	const machines own = machines_in((strings){ &pruning.directory, 1 });

	log_read(&(struct reading){ own, visit, &pruning, .enough = &pruning.enough });

	const char *fault = pruning.whole.files.n ? fault_among(&pruning, own, force) : "";

	if (pruning.whole.files.n && !dry_run) {
		if (pruning.archive)
			fill_archive(&pruning);
		put_on_record(&pruning, fault);
		remove_files(&pruning);
	}
	tell(&pruning, dry_run);
	return 0;
}

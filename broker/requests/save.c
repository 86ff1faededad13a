/*
 * save: makes an image of one of the caller's root sandboxes. docs/architecture.md has the order.
 */
#include "broker/clients/images.h"
#include "broker/clients/mounter.h"
#include "broker/clients/storage.h"
#include "broker/requests/call.h"
#include "broker/sandbox/guest_link.h"
#include "broker/sandbox/mounts.h"
#include "broker/sandbox/utility.h"
#include "common/path.h"
#include "ipc/utility.h"

#include <stdatomic.h>
#include <stdio.h>

/*
 * The engine and the runtime read some of an image's files as root, before our guest runs. Through
 * a mount, a sandbox can have passed a directory out, so then its files are held read-only too.
 */
static bool check_files(const struct launch *save, uint64_t *size)
{
	struct mounter_request request = { MOUNTER_CHECK_FILES,
					   .pid = save->sandbox->process.init_pid,
					   .read_only = save->info.spec.mounts.n > 0,
					   .since = save->info.created };
	struct mounter_reply reply;
	bool fit = mounter_ask(save->mounter, &request, &reply);

	*size = reply.size;
	return fit ||
	       problem_fail(save->problem, ERROR_BAD_IMAGE, "cannot save the sandbox: %s",
			    *reply.path ? reply.path : "the mounter does not answer; try again");
}

/* Whether the runtime may have made `path` for a mount point, or the guest for a home. */
static bool leads_to_a_mount_point(const struct sandbox_info *sandbox, const char *path)
{
	EACH(mount, sandbox->spec.mounts)
		if (path_within(mount->target, path))
			return true;
	EACH(tmpfs, sandbox->spec.tmpfs)
		if (path_within(tmpfs->path, path))
			return true;
	return !sandbox->spec.options.is_build_step && path_within(sandbox->home, path);
}

/*
 * If the engine gives no list, as for a container with very many changes, only our own points go.
 * A build's step with no others keeps those, which every sandbox has anyway, since that is faster.
 */
static strings words_for_tidying(const struct launch *save)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const struct spec *spec = &save->info.spec;

	if (spec->options.is_build_step && !spec->mounts.n && !spec->tmpfs.n)
		return (strings){ 0 };

	const strings added = engine_added_paths(&scratch, save->sandbox->process.container);
	strings words = { 0 };

	strings_add(save->arena, &words, GUEST_TIDY);
	EACH(path, added)
		if (path_is_canonical(*path) && leads_to_a_mount_point(&save->info, *path))
			strings_add(save->arena, &words, arena_string(save->arena, *path));
	return words;
}

/* The engine has never seen a kept container's files, so a utility container gets them first. */
static bool commit_kept(struct launch *save, const char *layers, uint64_t measured)
{
	const struct entry_question disk = { save->info.owner.uid, save->info.spec.options.kept };
	const char *name = arena_format(save->arena, "%s%.8s", save->sandbox->short_id, layers),
		   *words[] = { GUEST_APPLY,
				arena_format(save->arena, "%ju", (uintmax_t)measured) };
	struct mounter_request request = { MOUNTER_STAGE, .read_only = true, .is_stored = true,
					   .target = UTILITY_CHANGES };
	struct mounter_reply reply;
	char container[CONTAINER_ID_SIZE] = "";
	struct image_info original;
	struct launch copy = *save;

	snprintf(request.source, sizeof request.source, "%u/%s/" CHANGES_DIR, disk.owner,
		 disk.name);
	if (!call_find_image_of(save->context, &save->info, &original, save->problem) ||
	    !storage_ask(STORAGE_SHOW_DISK, disk, NULL, save->problem))
		return false;

	bool ok = mounter_ask(save->mounter, &request, &reply) ||
		  mounts_explain_failure("its files", &reply, save->problem);

	storage_ask(STORAGE_HIDE_DISK, disk, NULL, &(struct problem){ 0 });
	copy.image = &original;
	copy.binds = (pairs){ &(struct pair){ reply.path, UTILITY_CHANGES }, 1 };
	ok = ok &&
	     utility_run(&copy, name, (strings){ words, ARRAY_LEN(words) }, container) ==
		     UTILITY_DONE &&
	     engine_commit(container, layers, save->problem);
	return utility_end(name, container, save->problem) && ok;
}

/* All of this while the sandbox is frozen, so what was checked and counted is what is saved. */
static bool keep_files(struct launch *save, int channel, struct change_answer *answer,
		       strings *tidy)
{
	struct call *call = save->context;
	struct change_question question = { 0 };
	struct image_info base = { 0 };

	sandbox_describe(call->sandbox, &question.sandbox);
	/* gangway-images has the description of an image of the caller's own. */
	if (!save->info.spec.options.base &&
	    !engine_inspect_image(save->arena, save->info.image_id, &base, save->problem))
		return false;
	question.base_description = base.description;
	if (!check_files(save, &question.written) ||
	    !call_begin_image_change(call, channel, question, answer))
		return false;
	if (save->info.spec.options.kept)
		return call_commit(call, RECORD_SAVE, &question.sandbox, NULL) &&
		       commit_kept(save, answer->saved.layers, question.written);
	*tidy = words_for_tidying(save);
	return call_commit(call, RECORD_SAVE, &question.sandbox, NULL) &&
	       engine_commit(call->sandbox->process.container, answer->saved.layers, save->problem);
}

/* A mount point can be removed only where nothing is mounted on it. */
static bool remove_mount_points(struct launch *save, strings words)
{
	const char *name =
		arena_format(save->arena, "%s%.8s", save->sandbox->short_id, save->image->layers);
	char container[CONTAINER_ID_SIZE] = "";
	bool ok = utility_run(save, name, words, container) == UTILITY_DONE &&
		  engine_commit(container, save->image->layers, save->problem);

	return utility_end(name, container, save->problem) && ok;
}

/* If the mounter's child has died, the files are still read-only. Start another to undo that. */
static void release_files(struct launch *save)
{
	if (save->info.spec.mounts.n && save->mounter >= 0 && fd_wait(save->mounter, 0, 0) == 0) {
		struct launch again = *save;

		fd_drop(&save->mounter);
		again.mounter = save->mounter = mounter_connect();
		again.problem = &(struct problem){ 0 };
		check_files(&again, &(uint64_t){ 0 });
	}
	mounter_close(&save->mounter);
}

static bool save_sandbox(struct call *call, const struct sandbox_info *info)
{
	struct sandbox *sandbox = call->sandbox;
	OWNED_FD int channel = images_open();
	struct change_answer answer = { 0 };
	struct launch save = { &call->arena,	   .image = &answer.saved,
			       .context = call,	   .problem = &call->problem,
			       .sandbox = sandbox, .info = *info };
	strings tidy = { 0 };
	int64_t thawed = sandbox->frozen_until;

	if (!engine_describe(&save.engine, &call->problem))
		return false;
	if (thawed > clock_now() || !atomic_compare_exchange_strong(&sandbox->frozen_until, &thawed,
								    clock_after(2 * ENGINE_SAVING)))
		return problem_fail(&call->problem, ERROR_BUSY, "it is being saved; wait for that");

	save.mounter = mounter_connect();

	bool kept = engine_act(sandbox->process.container, "/pause", &call->problem) &&
		    keep_files(&save, channel, &answer, &tidy);

	release_files(&save);
	/* If this fails, it has not been frozen all the while. */
	kept &= engine_act(sandbox->process.container, "/unpause",
			   kept ? &call->problem : &(struct problem){ 0 });
	sandbox->frozen_until = clock_now();
	return call_finish_image_change(call, channel,
					kept && (!tidy.n || remove_mount_points(&save, tidy))) &&
	       CALL_REPLY(call, FRAME_IMAGE, image_wire, &answer.saved);
}

bool request_save(struct call *call)
{
	const char *name = call->message.save.sandbox;
	struct sandbox_info info;

	call->sandbox = call_find_sandbox(call, name);
	if (call->sandbox)
		sandbox_await(call->sandbox, SANDBOX_READY, READY_DEADLINE);
	if (!call->sandbox || !sandbox_begin_command(call->sandbox))
		return call_lacks_sandbox(call, name, false);
	sandbox_describe(call->sandbox, &info);
	call->message.save.sandbox = info.name;

	/* The first release had no builtins, and left the image's variables in its containers. */
	bool ok = call_decide(call) &&
		  guest_supports(call->sandbox, &(struct command){ .flags = COMMAND_BUILTIN },
				 &call->problem) &&
		  save_sandbox(call, &info);

	sandbox_end_command(call->sandbox);
	return ok;
}

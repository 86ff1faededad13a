/* join and leave: the networks of a sandbox that runs, or of a container that is stopped. */
#include "broker/clients/networks.h"
#include "broker/requests/call.h"
#include "broker/sandbox/kept.h"
#include "broker/sandbox/members.h"
#include "broker/sandbox/persist.h"
#include "broker/state/resource_files.h"
#include "broker/state/run_files.h"

#define MOST_JOINS_SIZE (2 * MIB)

struct subject {
	struct holdings holdings;
	struct sandbox_info info;   /* a copy, of `call->sandbox` or else of the container's last */
	struct resource *container; /* NULL if it is not kept */
};

static void subject_close(struct subject *subject)
{
	holdings_close(&subject->holdings);
}

#define OWNED_SUBJECT __attribute__((cleanup(subject_close)))

/* A launch may need the lock, so one is waited for first. */
static bool find_subject(struct call *call, struct subject *subject)
{
	const char *name = call->message.join.sandbox;
	struct holdings *holdings = &subject->holdings;
	struct sandbox_info info;

	call->sandbox = call_find_sandbox(call, name);
	if (call->sandbox &&
	    sandbox_await(call->sandbox, SANDBOX_READY, READY_DEADLINE) != SANDBOX_READY)
		return call_lacks_sandbox(call, name, false);
	if (!holdings_open(holdings, call->caller.uid, &call->problem))
		return false;
	if (call->sandbox) {
		sandbox_describe(call->sandbox, &info);
		name = kept_is_run(&info.spec) ? info.spec.options.kept : "";
	}
	subject->container = resources_find(holdings->all, RESOURCE_CONTAINER, name);
	if (!call->sandbox &&
	    (!subject->container || !call_sees(call, subject->container->parent) ||
	     holdings_users(holdings, subject->container).n))
		return call_lacks_sandbox(call, name, false);
	subject->info = sandbox_copy_info(
		&call->arena, call->sandbox ? &info : &subject->container->container.sandbox);
	return true;
}

/* So that its next run has them too. */
static bool store_in_container(struct call *call, struct subject *subject)
{
	if (!subject->container)
		return true;
	subject->container->container.sandbox.spec.options.joins = subject->info.spec.options.joins;
	return resource_file_write(subject->container, &call->problem);
}

static bool store_in_sandbox(struct call *call, join_list joins)
{
	sandbox_set_joins(call->sandbox, joins);
	return persist_write(call->sandbox, true, &call->problem);
}

static bool judge(struct call *call, struct subject *subject)
{
	const struct spec *spec = &subject->info.spec;
	const struct request as_it_would_be = { OP_EXEC, "", "", .spec = spec_as_request(spec),
						.command.workdir = "" };

	if (!policy_decide(&call->arena, &call->policy->policy, &call->caller, &as_it_would_be,
			   &call->decision, &call->problem))
		return false;
	if (call->sandbox && call->sandbox->joins_size > MOST_JOINS_SIZE)
		return problem_fail(&call->problem, ERROR_TOO_LARGE,
				    "it has joined and left networks too often; start it anew");
	if (call->sandbox && spec->network == NETWORK_BRIDGE && !subject->info.gateway)
		return problem_fail(&call->problem, ERROR_NETWORK_UNAVAILABLE,
				    "it was started on 'bridge' before its profile had networks; "
				    "start it anew");
	return members_find_subnets(&subject->holdings, spec, &call->problem);
}

/* First as not wired, so that a later broker would finish it. */
static bool wire(struct call *call, join_list joins)
{
	if (store_in_sandbox(call, joins) && members_wire(call->sandbox, &call->problem))
		return persist_write(call->sandbox, true, &call->problem);
	joins.n--;
	sandbox_set_joins(call->sandbox, joins);
	(void)!persist_write(call->sandbox, true, &(struct problem){ 0 });
	return false;
}

/* A stopped container's next start has its networks on record. */
bool request_join(struct call *call)
{
	OWNED_SUBJECT struct subject subject = { 0 };
	join_list *joins = &subject.info.spec.options.joins;

	if (!find_subject(call, &subject))
		return false;
	*PUSH(&call->arena, *joins) = call->message.join.join;
	call->resource.action = "joined";
	call->resource.owner = call->caller.uid;
	return judge(call, &subject) &&
	       (!call->sandbox ||
		(call_commit(call, RECORD_RESOURCE, &subject.info, NULL) && wire(call, *joins))) &&
	       store_in_container(call, &subject);
}

/* Its record follows, so the log never has a sandbox out of a network that it is still in. */
bool request_leave(struct call *call)
{
	const char *network = call->message.join.join.network;
	OWNED_SUBJECT struct subject subject = { 0 };
	join_list *joins = &subject.info.spec.options.joins;

	if (!find_subject(call, &subject))
		return false;

	struct join *join = (struct join *)joins_find(*joins, network);

	if (!join)
		return problem_fail(&call->problem, ERROR_NO_SUCH_NETWORK,
				    "'%s' is in no network '%.128s'; see 'gangway ps'",
				    subject.info.name, network);
	join->address &= ~HOST_PART;
	if (call->sandbox &&
	    !(store_in_sandbox(call, *joins) &&
	      networks_leave((struct member_question){ holdings_hub(&call->arena, call->caller.uid,
								    join->address),
						       call->sandbox->short_id },
			     &call->problem)))
		return false;
	memmove(join, join + 1, (size_t)(joins->v + --joins->n - join) * sizeof *join);
	if (call->sandbox) {
		if (!store_in_sandbox(call, *joins))
			return false;
		members_notice(call->sandbox, network, "left");
		members_publish(call->caller.uid, call->sandbox);
		guest_dirs_flush();
	}
	return store_in_container(call, &subject);
}

/* Who is in which network follows from the table alone, so a restart has nothing to restore. */
#include "broker/sandbox/members.h"

#include "broker/clients/logger.h"
#include "broker/clients/networks.h"
#include "broker/sandbox/layout.h"
#include "broker/state/run_files.h"
#include "common/threads.h"
#include "policy/resources.h"

bool members_find_subnets(const struct holdings *holdings, const struct spec *spec,
			  struct problem *problem)
{
	EACH(join, spec->options.joins) {
		const struct resource *network =
			resources_find(holdings->all, RESOURCE_NETWORK, join->network);

		if (!policy_allows_join(spec, join->network, network, problem))
			return false;
		if (!(join->address & HOST_PART))
			join->address = network->network.subnet;
	}
	return true;
}

bool members_prepare(struct launch *launch)
{
	const struct sandbox_info own = sandbox_copy_info(launch->arena, &launch->info);

	if (!own.spec.options.joins.n)
		return true;
	if (!members_find_subnets(&launch->holdings, &own.spec, launch->problem))
		return false;
	sandbox_set_joins(launch->sandbox, own.spec.options.joins);
	return true;
}

/* From its name, since a peer may remember an address through a restart. */
static uint32_t usual_host(const char *name)
{
	uint32_t number = 0;

	while (*name)
		number = number * 131 + (uint8_t)*name++;
	return FIRST_HOST + number % HOST_COUNT;
}

bool members_wire(struct sandbox *sandbox, struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct sandbox_info info;

	sandbox_describe(sandbox, &info);
	if (!info.spec.options.joins.n)
		return true;
	info = sandbox_copy_info(&arena, &info);
	EACH(join, info.spec.options.joins) {
		const struct member_question question = {
			holdings_hub(&arena, info.owner.uid, join->address), sandbox->short_id,
			join->address | usual_host(info.name)
		};

		if (!(join->address & HOST_PART) &&
		    !(join->address = networks_join(question, sandbox->guest.process, problem)))
			return false;
	}
	sandbox_set_joins(sandbox, info.spec.options.joins);
	members_publish(info.owner.uid, NULL);
	guest_dirs_flush();
	return true;
}

bool members_join_at_launch(struct launch *launch)
{
	if (!members_wire(launch->sandbox, launch->problem))
		return false;
	EACH(join, launch->info.spec.options.joins)
		members_notice(launch->sandbox, join->network, "joined");
	return true;
}

void members_publish(uint32_t owner, const struct sandbox *also)
{
	/* So that what was learned later is also written later. */
	static pthread_mutex_t in_order = PTHREAD_MUTEX_INITIALIZER;
	OWNED_ARENA struct arena arena = { 0 };

	HOLD(&in_order);
	const sandbox_infos live = table_copy_whole(&arena, owner);

	EACH(member, live) {
		OWNED_ARENA struct arena scratch = { 0 };
		const char *short_id = arena_copy(&scratch, member->id, SHORT_ID_LENGTH);

		if (member->spec.options.joins.n || (also && streq(also->short_id, short_id)))
			guest_dir_overwrite(short_id, HOSTS_FILE,
					    layout_hosts(&scratch, member, live));
	}
}

void members_notice(struct sandbox *sandbox, const char *network, const char *action)
{
	struct notice notice = { NOTICE_RESOURCE };

	sandbox_describe(sandbox, &notice.sandbox);
	notice.resource = (struct resource_change){ RESOURCE_NETWORK, notice.sandbox.owner.uid,
						    action, network };
	audit_notice(&notice, true);
}

/* status: the health of the engine, the policy file and the log. Anyone with an account may ask. */
#include "broker/clients/config.h"
#include "broker/clients/logger.h"
#include "broker/clients/mounter.h"
#include "broker/engine/engine.h"
#include "broker/host/host.h"
#include "broker/requests/call.h"
#include "broker/sandbox/root.h"

/* A sandbox's own Docker needs no more. */
static bool send_engine_only(struct call *call)
{
	struct broker_status status = { GANGWAY_VERSION };

	(void)!engine_describe(&status.engine, &status.engine_problem);
	return CALL_REPLY(call, FRAME_STATUS, status_wire, &status);
}

bool request_status(struct call *call)
{
	if (call->parent)
		return send_engine_only(call);

	struct broker_status status = { GANGWAY_VERSION, .landlock_abi = host.landlock_abi,
					.engine_gid = host.engine_gid,
					.usage = table_usage(call->caller.uid) };

	memcpy(status.policy_path, host.policy_path, sizeof status.policy_path);
	memcpy(status.log_dir, host.log_dir, sizeof status.log_dir);
	memcpy(status.state_dir, host.state_dir, sizeof status.state_dir);
	if (engine_describe(&status.engine, &status.engine_problem)) {
		OWNED_FD int mounter = status.engine.remapped ? mounter_connect() : -1;

		status.data_root_hidden = status.engine.remapped &&
					  root_data_hidden(mounter, &status.engine, "",
							   status.engine.data_root, &call->problem);
		if (status.engine.disk_quota == QUOTA_UNTRIED)
			status.engine.disk_quota = engine_recall_quota(&call->arena);
	}

	status.audit_free = audit_health(&status.audit_problem);
	config_check_policy(&status.policy_problem);
	return CALL_REPLY(call, FRAME_STATUS, status_wire, &status);
}

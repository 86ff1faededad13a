#include "launcher/requests/spares.h"

#include "launcher/base/launcher.h"

/* The broker turns down those that it has already, or has no room for. */
void spares_order(const struct request *like, const struct view *view)
{
	struct request order = *like;
	struct decision decision;

	order.operation = OP_PREPARE;
	order.spec.env = order.protection.secrets = (variables){ 0 };
	order.command = (struct command){ .workdir = "" };
	/* What the policy gives no spares is not asked for, or each run would leave a denial. */
	if (!policy_decide(memory, &view->policy, &view->caller, &order, &decision,
			   &(struct problem){ 0 }))
		return;
	for (uint64_t i = 0; i < decision.profile->spares; i++)
		fd_drop(&(int){ client_send(own_client(),
					    &(struct message){ OP_PREPARE, .work = order },
					    &(struct problem){ 0 }) });
}

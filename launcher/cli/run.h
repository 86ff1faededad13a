/* For the commands that are a run, a start or an exec underneath. */
#pragma once

#include "launcher/options/plan.h"
#include "launcher/requests/submit.h"

/* Resolves it, sends it and sees it through. A refusal ends the process. */
struct outcome plan_carry_out(struct plan *plan);

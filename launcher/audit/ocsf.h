/* A record as an event of the Open Cybersecurity Schema Framework. gangway-audit(5) has the
 * mapping. */
#pragma once

#include "launcher/audit/log/record.h"

/* One line of JSON. */
const char *ocsf_line(const struct record *record);

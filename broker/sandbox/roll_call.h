/*
 * Ends the sandboxes of those who have left: whose account, or the group that granted them, is
 * gone.
 */
#pragma once

void roll_call(void);
void *roll_call_forever(void *unused);

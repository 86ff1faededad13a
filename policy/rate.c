/* For the broker. */
#include "policy/rate.h"

#define SLOTS_IN_A_SPAN 60

/* Returns how many are left. After the clock was set back, a slot counts from now. */
static size_t drop_old_slots(struct rate_use *use, int64_t per, int64_t now)
{
	struct rate_use fresh = { 0 };
	size_t count = 0;

	for (const struct rate_slot *slot = use->slots; slot < use->slots + RATE_SLOTS; slot++)
		if (slot->requests && slot->last > now - per)
			fresh.slots[count++] =
				(struct rate_slot){ number_min(slot->first, now),
						    number_min(slot->last, now), slot->requests };
	*use = fresh;
	return count;
}

uint32_t rate_admit(struct rate rate, struct rate_use *use, int64_t now)
{
	const int64_t per = (int64_t)rate.per;
	size_t count = drop_old_slots(use, per, now);
	uint64_t since = 0;

	for (size_t i = count; i-- > 0;)
		if ((since += use->slots[i].requests) >= rate.requests)
			return (uint32_t)((use->slots[i].last + per - now + SECOND - 1) / SECOND);
	if (!count ||
	    (count < RATE_SLOTS && use->slots[count - 1].first <= now - per / SLOTS_IN_A_SPAN))
		use->slots[count++].first = now;
	use->slots[count - 1].last = now;
	use->slots[count - 1].requests++;
	return 0;
}

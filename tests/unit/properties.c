/* Seeded random policies and requests, checked against what a profile promises. */
#include "tests/unit/unit.h"

#include "ipc/launcher.h"
#include "policy/load/parse.h"
#include "policy/policy.h"

static uint64_t seed = 1;

static size_t below(size_t bound)
{
	seed = seed * 6364136223846793005U + 1442695040888963407U;
	return (size_t)(seed >> 33) % bound;
}

#define ANY(...)                                                                                   \
	((const char *[]){ __VA_ARGS__ })[below(ARRAY_LEN(((const char *[]){ __VA_ARGS__ })))]

static const char *random_profile(void)
{
	return arena_format(&arena,
			    "{images: %s, user: %s, network: %s, capabilities: %s, read_only_root: "
			    "%s, limits: {memory: %s, timeout: %s},"
			    "env: {credentials: %s, plain: %s, unlisted: %s}, credential_files: "
			    "['{home}/c'], mounts: [{path: '{home}/p', access: %s, except: [x]}]}",
			    ANY("[a]", "['*']", "[a, 'r.example/*']"),
			    ANY("caller", "[root, caller]"), ANY("none", "[bridge, none]"),
			    ANY("[]", "[CHOWN]"), ANY("yes", "no"), ANY("64m", "1g"),
			    ANY("null", "1m"), ANY("[]", "[A_TOKEN]"), ANY("[]", "['*']"),
			    ANY("deny", "drop"), ANY("ro", "rw"));
}

static struct request random_request(void)
{
	struct request request = {
		OP_RUN, "", "", .command.workdir = "",
		.spec = { ANY("", "", "", "p", "q"), ANY("a", "a", "b", "r.example/a"), "",
			  ANY("", "", "root", "caller"), ANY("", "", "", "bridge", "host") }
	};

	request.spec.limits[LIMIT_MEMORY] = below(2) * below(1200) * MIB;
	request.command.timeout = below(2) * below(90) * (uint64_t)SECOND;
	request.spec.exact_capabilities = !below(4);
	request.spec.capabilities = below(4);
	if (below(2))
		*PUSH(&arena, request.command.env) =
			(struct variable){ ANY("A_TOKEN", "B_TOKEN", "PLAIN"), "value",
					   .kind = (uint32_t)below(3) };
	if (below(2))
		*PUSH(&arena, request.spec.mounts) = (struct mount){
			ANY("/h/p/a", "/h/p/a", "/h/p", "/h/p/x/y", "/h/c", "/h/pp", "/h/p/a/.."),
			ANY("/m", "/m", "/proc/m"), .kind = (uint32_t)below(2) * (uint32_t)below(4),
			.read_only = below(2)
		};
	return request;
}

static void check_within_profile(const struct decision *decision)
{
	const struct profile *profile = decision->profile;
	const struct spec *spec = &decision->spec;

	assert_true(strings_have(decision->grant->profiles, profile->name));
	assert_true(strings_have(profile->identities, identity_names[spec->identity]) &&
		    strings_have(profile->networks, network_names[spec->network]));
	assert_true(!(spec->capabilities &
		      ~(spec->identity == IDENTITY_ROOT ? profile->capabilities : 0)));
	assert_true(spec->read_only_root || !profile->read_only_root);
	assert_in_range(spec->limits[LIMIT_MEMORY], 6 * MIB, profile->limits[LIMIT_MEMORY]);
	if (profile->limits[LIMIT_TIMEOUT])
		assert_in_range(decision->command.timeout, 1, profile->limits[LIMIT_TIMEOUT]);
	assert_true(streq(spec->image, "a") ||
		    strings_have(profile->images, streq(spec->image, "b") ? "*" : "r.example/*"));
	EACH(variable, decision->command.env)
		assert_true(!variable->value ||
			    (streq(variable->name, "PLAIN")
				     ? profile->plain.n > 0
				     : strings_have(profile->credentials, variable->name)));
	EACH(mount, spec->mounts) {
		assert_string_equal(mount->target, "/m");
		assert_true(streq(mount->source, "/h/c")
				    ? mount->read_only && mount->kind == MOUNT_CREDENTIAL_FILE
				    : streq(mount->source, "/h/p/a") &&
					      (mount->read_only || profile->mounts.v->writable));
	}
}

/* What the launcher and `explain` decide by. */
static struct view view_over_the_wire(const struct policy *policy, const struct caller *caller)
{
	struct view sent = { *caller, policy_for_caller(&arena, policy, caller) }, got = { 0 };
	struct wire out = wire_writer(&arena, 0);

	view_wire(&out, &sent);

	struct wire in = wire_reader(&arena, out.data, out.at);

	view_wire(&in, &got);
	assert_true(wire_done(&in));
	return got;
}

static struct wire encoded(const struct decision *decision)
{
	struct message message = { OP_RUN, .work = { .spec = spec_as_request(&decision->spec),
						     .command = decision->command } };

	return WIRE_ENCODE(&arena, message_wire, &message);
}

static bool check_one(const struct policy *policy, const struct view *view)
{
	struct request request = random_request();
	struct decision broker, launcher;
	struct problem refusal, own;
	bool allowed = policy_decide(&arena, policy, &view->caller, &request, &broker, &refusal);

	assert_int_equal(
		policy_decide(&arena, &view->policy, &view->caller, &request, &launcher, &own),
		allowed);
	if (!allowed) {
		assert_string_equal(refusal.message, own.message);
		return false;
	}
	check_within_profile(&broker);
	assert_int_equal(encoded(&broker).at, encoded(&launcher).at);
	assert_memory_equal(encoded(&broker).data, encoded(&launcher).data, encoded(&broker).at);
	/* An unchanged policy never stops a sandbox that it has made. */
	request = (struct request){ OP_EXEC, "", "", .spec = spec_as_request(&broker.spec),
				    .command.workdir = "" };
	assert_true(policy_decide(&arena, policy, &view->caller, &request, &launcher, &own));
	return true;
}

TEST(no_allowed_request_exceeds_its_profile_and_all_sides_agree)
{
	size_t allowed = 0;

	for (int round = 0; round < 1000; round++, arena_free(&arena)) {
		const char *text =
			arena_format(&arena,
				     "{version: 1, profiles: {p: %s, q: %s}, grants: [{users: "
				     "[%s], profiles: [q]}, {groups: [g], profiles: %s}]}",
				     random_profile(), random_profile(),
				     ANY("ana", "7", "ben", "ben"), ANY("[p]", "[p, q]", "[]"));
		struct caller caller = {
			7, 7, "ana", "/h", { &(struct group_name){ 7, ANY("g", "g", "h") }, 1 }
		};
		struct problem problem;
		struct policy policy;

		assert_true(policy_parse(&arena, "f", text, strlen(text), &policy, &problem));

		const struct view view = view_over_the_wire(&policy, &caller);

		for (int i = 0; i < 100; i++)
			allowed += check_one(&policy, &view);
	}
	assert_in_range(allowed, 2000, 90000);
}

RUN_TESTS(T(no_allowed_request_exceeds_its_profile_and_all_sides_agree))

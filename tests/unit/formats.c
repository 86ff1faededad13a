/* Each format, against bytes that the first release wrote. These hold without its history too. */
#include "tests/unit/unit.h"

#include "broker/state/state_file.h"
#include "helpers/images/catalogue.h"
#include "ipc/guest.h"
#include "policy/profile_keys.h"
#include "transfer/copy.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

static const char state_bytes[] =
	"010000000c0000003031323334353637383961620003000000626f7800070000006761746577617900150000"
	"00646f636b65722e696f2f6c6962726172792f613a3100080000007368613235363a3000050000002f726f6f"
	"7400070000000800000003000000616e6100020000002f680001000000090000000100000067000100000070"
	"0003000000613a310004000000726f6f74000600000062726964676500020000002f77000100000000000000"
	"0200000000000000030000000000000004000000000000000500000000000000060000000000000007000000"
	"0000000008000000000000000900000000000000010101000000020000002f74000a00000000000000010100"
	"0000020000002f7300020000002f64000b000000000000000c00000000000000010000000200000001010000"
	"00040000002f732f63000100000001000000410000010000000100000001000000010000006b000100000076"
	"0001000000010000006e00010000000100000041000d00000000000000000000000000000000000000000000"
	"000000000000010100000063000e0000000f0000001000000001010000001100000000000000120000000000"
	"0000";
static const char command_bytes[] =
	"010000000200000073680001000000010000004100010100000078000000000000000000020000002f770000"
	"1300000000000000020000001800000050000000";
static const char hello_bytes[] = "000000000003000000383a3100020000002f6400";
static const char report_bytes[] = "7e00000002000000020000000001000100020000002f6300020000002f7300";

static struct wire reader_of(const char *hex)
{
	uint8_t *bytes = arena_alloc(&arena, strlen(hex));
	size_t size;

	assert_int_equal(sodium_hex2bin(bytes, strlen(hex), hex, strlen(hex), NULL, &size, NULL),
			 0);
	return wire_reader(&arena, bytes, size);
}

/* Reads `hex` into `value`, and checks that writing it gives the same bytes. */
#define BOTH_WAYS(hex, codec, value)                                                               \
	do {                                                                                       \
		struct wire in = reader_of(hex);                                                   \
		codec(&in, value);                                                                 \
		assert_true(wire_done(&in));                                                       \
		struct wire out = WIRE_ENCODE(&arena, codec, value);                               \
		assert_int_equal(out.at, in.size);                                                 \
		assert_memory_equal(out.data, in.data, in.size);                                   \
	} while (0)

static void check_spec(const struct spec *spec)
{
	for (enum limit limit = 0; limit <= LIMIT_LIFETIME; limit++)
		assert_int_equal(spec->limits[limit], limit + 1);
	assert_true(spec->shm_size == 8 && spec->capabilities == 9 && spec->tmpfs.v->size == 10);
	assert_true(spec->mounts.v->device == 11 && spec->mounts.v->inode == 12);
	assert_true(spec->mounts.v->type == TYPE_FILE &&
		    spec->mounts.v->kind == MOUNT_CREDENTIAL_FILE);
	assert_true(spec->env.v->source == SOURCE_DOTENV &&
		    spec->env.v->kind == VARIABLE_CREDENTIAL);
}

/* Versions 4 and 5 add 12 texts, 9 lists, 4 flags and 60 bytes of numbers, all empty here. */
static struct wire as_version_3(struct state_file *file)
{
	struct wire bytes = WIRE_ENCODE(&arena, state_file_wire, file);

	bytes.data[0] = 3;
	return wire_reader(&arena, bytes.data, bytes.at - (12 * 5 + 9 * 4 + 4 + 60));
}

TEST(the_state_file)
{
	struct state_file file = { 0 };
	struct wire first = reader_of(state_bytes);

	state_file_wire(&first, &file);
	assert_true(wire_done(&first) && !file.secrets.v->whole && !*file.info.membership);
	file.secrets.v->whole = 19;
	file.secrets.v->name = "TOKEN";
	file.info.membership = " u ";

	assert_true(file.info.entered.n && file.info.entered.n == file.info.credentials.n);
	file.info.entered.n = 0;

	/* Later versions only add to the end. */
	struct wire second = WIRE_ENCODE(&arena, state_file_wire, &file),
		    back = wire_reader(&arena, second.data, second.at);

	first.data[240] = 0; /* a flag that is no longer used */
	assert_memory_equal(second.data + 4, first.data + 4, first.size - 4);
	state_file_wire(&back, &file);
	assert_true(wire_done(&back) && !file.info.entered.n);

	back = as_version_3(&file);
	file = (struct state_file){ 0 };
	state_file_wire(&back, &file);
	assert_true(!*file.info.guard && file.info.has_own_placeholders);
	assert_true(wire_done(&back) && file.secrets.v->whole == 19 &&
		    streq(file.secrets.v->name, "TOKEN") && streq(file.info.membership, " u "));
	check_spec(&file.info.spec);
	assert_true(file.info.spec.identity == IDENTITY_ROOT &&
		    file.info.spec.network == NETWORK_BRIDGE);
	assert_true(file.info.created == 13 && !file.info.once && file.info.disk_enforced);
	assert_true(file.process.init_pid == 14 && file.process.host_uid == 15 && file.complete);
	assert_true(file.secrets.v->length == 17 && file.secrets.v->start == 18);
}

TEST(the_labels_of_version_3_become_options)
{
	static struct pair labels[] = {
		{ "gangway.base", "a:1" },
		{ "gangway.hostname", "h" },
		{ "gangway.user", "" },
		{ "gangway.shape", "s" },
		{ "gangway.hold", "t" },
		{ "gangway.claim.gpus", "all" },
		{ "gangway.claim.device", "v/c=0" },
		{ "gangway.claim.allocation", "7" },
		{ "gangway.claim.cpuset", "0-3" },
		{ "gangway.port", "8080:80" },
		{ "gangway.port", "/a:b/s:81" },
		{ "gangway.link", "db:5432" },
		{ "gangway.host", "six:::1" },
		{ "gangway.ulimit", "nofile=1:2" },
		{ "gangway.ulimit", "nofile" },
		{ "gangway.tmpfs", "/home" },
		{ "gangway.build", "1" },
		{ "gangway.other", "x" },
		{ "team", "blue" },
	};
	struct wire in = reader_of(state_bytes);
	struct state_file file = { 0 };
	const struct spec_options *options = &file.info.spec.options;

	state_file_wire(&in, &file);
	file.info.spec.labels = (pairs){ labels, ARRAY_LEN(labels) };
	in = as_version_3(&file);
	for (int version = 3; version <= 4; version++) {
		file = (struct state_file){ 0 };
		state_file_wire(&in, &file);
		assert_true(wire_done(&in) && streq(options->base, "a:1") && !options->user &&
			    streq(options->hostname, "h") && streq(options->task_hash, "s") &&
			    streq(options->create_token, "t") && options->is_build_step);
		assert_true(streq(options->gpus, "all") &&
			    strings_have(options->devices, "v/c=0") &&
			    streq(options->allocation, "7") && streq(file.info.spec.cpuset, "0-3"));
		assert_string_equal(route_text(&arena, &options->ports.v[0]), "8080:80");
		assert_true(streq(options->ports.v[1].path, "/a:b/s") &&
			    options->ports.v[1].port == 81);
		assert_string_equal(link_text(&arena, options->links.v), "db:5432");
		assert_string_equal(pairs_value(options->hosts, "six"), "::1");
		assert_true(options->ulimits.n == 1 && options->ulimits.v->hard == 2 &&
			    streq(ulimit_names[options->ulimits.v->resource], "nofile"));
		assert_true(strings_have(options->wanted_tmpfs, "/home") &&
			    file.info.spec.labels.n == 2);

		const struct wire out = WIRE_ENCODE(&arena, state_file_wire, &file);

		in = wire_reader(&arena, out.data, out.at);
	}
}

#define IMAGE_ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

/* Version 1 of a user's index: an image, and none that was dropped. */
TEST(the_catalogue)
{
	static const char index[] = "\1\0\0\0\1\0\0\0"
				    "\x40\0\0\0" IMAGE_ID "\0"
				    "\0\0\0\0\0"
				    "\x40\0\0\0" IMAGE_ID "\0"
				    "\4\0\0\0base\0"
				    "\1\0\0\0k\0"
				    "\1\0\0\0\4\0\0\0mine\0"
				    "\1\0\0\0\5\0\0\0TOKEN\0"
				    "\7\0\0\0\0\0\0\0"
				    "\x08\0\0\0\0\0\0\0"
				    "\x09\0\0\0\0\0\0\0"
				    "\1\0"
				    "\0\0\0\0";
	struct wire in =
		wire_reader(&arena, arena_copy(&arena, index, sizeof index), sizeof index - 1);
	struct catalogue catalogue = { &arena };

	catalogue_wire(&in, &catalogue);

	const struct own_image *image = catalogue_by_name(&catalogue, "mine");
	const struct wire out = WIRE_ENCODE(&arena, catalogue_wire, &catalogue);

	assert_true(wire_done(&in) && image && image->size == 7 && image->created == 8 &&
		    image->used == 9 && streq(image->base, "base") && streq(image->key, "k") &&
		    strings_have(image->credentials, "TOKEN"));
	/* Version 2 adds each image's maker, here an empty string. */
	assert_int_equal(out.at, in.size + 5);
	assert_memory_equal(out.data + 4, &index[4], in.size - 4);
}

TEST(a_state_file_has_no_place_for_a_value_or_an_unknown_network)
{
	struct wire in = reader_of(state_bytes);
	struct state_file file = { 0 };

	state_file_wire(&in, &file);
	file.info.spec.env.v->value = "s3cret";

	struct wire out = WIRE_ENCODE(&arena, state_file_wire, &file);

	assert_null(memmem(out.data, out.at, "s3cret", 6));
	*(char *)memmem(out.data, out.at, "bridge", 6) = 'f';
	in = wire_reader(&arena, out.data, out.at);
	state_file_wire(&in, &(struct state_file){ 0 });
	assert_false(wire_done(&in));
}

TEST(the_guests_conversation)
{
	struct hello hello = { .version = 1 }, newer = { .version = 3 };
	struct guest_command sent = { 1,
				      { { (const char *[]){ "sh" }, 1 },
					{ &(struct variable){ "A", "x" }, 1 },
					"/w",
					.timeout = 19,
					.flags = COMMAND_TTY,
					.rows = 24,
					.columns = 80 } };
	const struct wire wanted = reader_of(command_bytes),
			  written = WIRE_ENCODE(&arena, guest_wire_command, &sent);
	struct exit_report report = { 0 };

	BOTH_WAYS(hello_bytes, guest_wire_hello, &hello);
	assert_int_equal(hello.known_flags, 63);
	BOTH_WAYS(arena_format(&arena, "%s1f000000%024d", hello_bytes, 0), guest_wire_hello,
		  &newer);
	assert_int_equal(newer.known_flags, 31);
	assert_int_equal(written.at, wanted.size);
	assert_memory_equal(written.data, wanted.data, wanted.size);
	BOTH_WAYS(report_bytes, guest_wire_report, &report);
	assert_true(report.failure == SPAWN_WORKDIR && report.interrupted && report.hit_memory);
}

TEST(an_error_code_from_a_newer_peer_is_still_a_refusal)
{
	struct wire in = reader_of("030000006e657700"
				   "0000000000"
				   "010000006d00");
	struct problem problem = { 0 };

	problem_wire(&in, &problem);
	assert_true(wire_done(&in) && problem.code == ERROR_BAD_REPLY &&
		    streq(problem.message, "m"));
}

TEST(a_problem_is_read_whatever_its_place_held_before)
{
	struct wire in = reader_of("0a0000006261642d706f6c69637900"
				   "0000000000"
				   "010000006d00");
	struct problem problem;

	memset(&problem, 0x7f, sizeof problem);
	problem_wire(&in, &problem);
	assert_true(wire_done(&in) && problem.code == ERROR_BAD_POLICY &&
		    streq(problem.message, "m"));
}

TEST(the_copy_stream)
{
	struct wire wanted = reader_of("a0810000"
				       "00000000"
				       "0200000000000000"
				       "0500000000000000"
				       "6869");
	char path[] = "/tmp/gangway-unit-XXXXXX", got[64];
	OWNED_FD int file = mkstemp(path), stream = memfd_create("stream", 0);

	assert_int_equal(write(file, "hi", 2), 2);
	fchmod(file, 0640);
	futimens(file, (struct timespec[]){ { 5 }, { 5 } });

	bool packed = copy_pack(path, false, stream);

	unlink(path);
	assert_true(packed);
	assert_int_equal(pread(stream, got, sizeof got, 0), wanted.size);
	assert_memory_equal(got, wanted.data, wanted.size);
}

/* A member with no row would be neither loaded nor sent. */
TEST(every_member_of_a_profile_has_one_row)
{
	static const size_t sizes[] = {
		[KEY_TEXT] = sizeof(char *),
		[KEY_TEXTS] = sizeof(strings),
		[KEY_CHOICE] = sizeof(bool),
		[KEY_WORD] = sizeof(uint32_t),
		[KEY_BOOL] = sizeof(bool),
		[KEY_PERMIT] = sizeof(bool),
		[KEY_DEMAND] = sizeof(bool),
		[KEY_OFFER] = sizeof(bool),
		[KEY_ON_REQUEST] = sizeof(struct on_request),
		[KEY_CAPABILITIES] = 8,
		[KEY_LIMIT] = 8,
		[KEY_COUNT] = 8,
		[KEY_TMPFS] = sizeof(tmpfs_list),
		[KEY_PAIRS] = sizeof(pairs),
		[KEY_MOUNTS] = sizeof(mount_rules),
		[KEY_EGRESS] = sizeof(strings),
		[KEY_QUOTA] = sizeof(struct storage_quota),
		[KEY_RETENTION] = sizeof(struct retention),
		[KEY_HELD] = sizeof(held_list),
	};
	struct profile covered, all;

	memset(&covered, 0, sizeof covered);
	memset(&all, 0xff, sizeof all);
#if __has_builtin(__builtin_clear_padding)
	__builtin_clear_padding(&all);
#else
	skip();
#endif
	memset(&covered.name, 0xff, sizeof covered.name);
	for (const struct profile_key *key = profile_keys; key->name; key++)
		memset(profile_member(&covered, key), 0xff, sizes[key->type]);
	assert_memory_equal(&covered, &all, sizeof all);
}

RUN_TESTS(T(the_state_file), T(the_labels_of_version_3_become_options), T(the_catalogue),
	  T(a_state_file_has_no_place_for_a_value_or_an_unknown_network),
	  T(the_guests_conversation), T(an_error_code_from_a_newer_peer_is_still_a_refusal),
	  T(a_problem_is_read_whatever_its_place_held_before), T(the_copy_stream),
	  T(every_member_of_a_profile_has_one_row))

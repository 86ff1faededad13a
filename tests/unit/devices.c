/* The names of devices and processors, and which names stand for one device. */
#include "tests/unit/unit.h"

#include "common/directory.h"
#include "model/allocation.h"
#include "policy/load/cdi.h"

#include <fcntl.h>
#include <stdlib.h>

#define NODES(list) "containerEdits: {deviceNodes: [" list "]}"
#define NODE(name) "{path: /dev/" name "},"

TEST(lists_of_processors)
{
	static const struct {
		const char *list;
		uint32_t count;
	} rows[] = { { "0", 1 },       { "0-3,8", 5 },
		     { "3,0-3,1", 4 }, { "0-8191", 8192 },
		     { "" },	       { "1," },
		     { "-1" },	       { "1-" },
		     { "2-1" },	       { "0-8192" },
		     { "0 1" },	       { "+1" },
		     { "0-3:2" },      { "18446744073709551616" } };

	(void)arena;
	ROWS(row, rows)
		CHECK(cpuset_count(row->list) == row->count, row->list);
}

TEST(no_name_is_a_path_or_an_option)
{
	static const char *const good[] = { "nvidia.com/gpu=0", "amd.com/gpu=all",
					    "nvidia.com/gpu=0:1", "a/b=GPU-1f_2.3" };
	static const char *const bad[] = { "",	     "/dev/kvm", "/a=b",    "a/b",
					   "a/b=",   "a/=b",	 "a/b=c/d", "a/b=*",
					   "-a/b=c", "a/b=c,d",	 "a/b=c\n" };

	(void)arena;
	ROWS(name, good)
		CHECK(device_name_valid(*name), *name);
	ROWS(name, bad)
		CHECK(!device_name_valid(*name), *name);
}

TEST(names_are_counted_by_their_nodes)
{
	static const struct pair files[] = {
		{ "nvidia.yaml",
		  "kind: n/gpu\ndevices:\n"
		  "- {name: GPU-a, " NODES(NODE("n0") NODE(
			  "card1")) "}\n"
				    "- {name: '0', " NODES(NODE("card1") NODE(
					    "n0")) "}\n"
						   "- {name: '1:0', " NODES(NODE("n1") NODE(
							   "cap1")) "}\n"
								    "- {name: '1:1', " NODES(NODE("n1") NODE(
									    "cap2")) "}\n"
										     "- {name: "
										     "all, " NODES(NODE("n0") NODE(
											     "card"
											     "1") NODE("n1")) "}\n" },
		{ "amd.json", "\xef\xbb\xbfkind: a/gpu\r\ndevices:\r\n"
			      "- {name: 0, " NODES(NODE("kfd") NODE(
				      "r128")) "}\r\n"
					       "- {name: 1, " NODES(NODE("kfd") NODE(
						       "r129")) "}\r\n"
								"- {name: bare}\r\n" },
		{ "other.yaml", "kind: o/pair\ndevices: [{name: both, " NODES(
					NODE("kfd") NODE("r128") NODE("r129")) "}]" },
		{ "broken.yaml", "kind: [" },
		{ "ignored.txt", "kind: [" },
	};
	static const struct pair units[] = { { "n/gpu=GPU-a", "n/gpu=0" },
					     { "n/gpu=1:0", "n/gpu=1:0" },
					     { "n/gpu=all", "n/gpu=0 n/gpu=1:0 n/gpu=1:1" },
					     { "a/gpu=1", "a/gpu=1" },
					     { "a/gpu=bare", "a/gpu=bare" },
					     { "o/pair=both", "a/gpu=0 a/gpu=1" } };
	char folder[] = "/tmp/gangway-cdi.XXXXXX";
	OWNED_FD int directory = open(mkdtemp(folder), O_RDONLY | O_DIRECTORY);

	ROWS(file, files)
		assert_int_equal(directory_replace_file(directory, file->name, file->value,
							strlen(file->value), 0600, false),
				 0);

	const struct inventory inventory =
		cdi_read(&arena, arena_format(&arena, "/nonexistent:%s", folder));

	ROWS(file, files)
		unlinkat(directory, file->name, 0);
	rmdir(folder);
	ROWS(row, units)
		assert_string_equal(
			strings_join(&arena, inventory_find(&inventory, row->name)->units, " "),
			row->value);
	assert_true(inventory.faults.n == 1 && strstr(inventory.faults.v[0], "broken.yaml"));
}

RUN_TESTS(T(lists_of_processors), T(no_name_is_a_path_or_an_option),
	  T(names_are_counted_by_their_nodes))

# demo, test, bench, fuzz, coverage and lint. Each installs what it needs first.
BUILD_PACKAGES = gcc libc6-dev libseccomp-dev libcap-ng-dev libyaml-dev libjson-c-dev libsodium-dev \
	libssl-dev libmnl-dev libmicrohttpd-dev libarchive-dev \
	libzstd-dev libacl1-dev liblzma-dev libbz2-dev zlib1g-dev
ENGINE_PACKAGES = $(BUILD_PACKAGES) python3 docker.io iproute2 iptables busybox-static openssl \
	e2fsprogs
IMAGE_PACKAGES = mmdebstrap debian-archive-keyring
TEST_PACKAGES = $(ENGINE_PACKAGES) $(IMAGE_PACKAGES) git libcmocka-dev python3-pytest \
	python3-pytest-xdist python3-jsonschema python3-yaml docker-registry apache2-utils chromium poppler-utils zstd time \
	curl libcap2-bin libkeyutils1 openssh-client rsync python3-botocore python3-requests python3-jwt python3-cryptography
LINT_PACKAGES = $(BUILD_PACKAGES) libcmocka-dev clang-format clang-tidy shellcheck flake8 mypy mandoc \
	python3-jwt python3-typeshed

UNIT_TESTS = $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*.c))
PROBES = $(addprefix $(BUILD)/probes/,probe probe32 rogue-guest preload.so)
DEBIAN_IMAGE = build/cache/debian.tar
NETWORK_IMAGE = build/cache/network.tar
DATABASE_IMAGE = build/cache/database.tar
PROMTOOL = build/cache/promtool
NODE_MODULES = build/cache/node/node_modules
AGENTS = build/cache/agents
DOCKER_CLIENTS = build/cache/docker-clients
SERVICES_FOR_TESTS = build/cache/services
SLURM = build/cache/slurm
OLD_GLIBC = build/cache/glibc-2.34
RELEASES = 783b445 f1f96f3 f624f21
ISOLATED = GANGWAY_BUILD=$(BUILD) tests/isolate $(FIXED_LAYOUT) $(PYTHON)
AS_ROOT = $$([ "$$(id -u)" = 0 ] || echo sudo)
# Tests mostly wait, so more run at once than there are cores. Each worker has its own namespaces and engine.
# An engine with its images takes gigabytes, so a large machine gets no more than nine.
WORKERS ?= $(shell echo $$(($$(nproc) < 4 ? 2 * $$(nproc) + 1 : 9)))
IN_PARALLEL = GANGWAY_BUILD=$(BUILD) $(PYTHON) -B -m pytest -c tests/pytest.ini --dist load \
	--tx '$(WORKERS)*popen//python=tests/isolate $(FIXED_LAYOUT) $(PYTHON)'
JOBS = -j$(shell nproc)
SANITIZE = -DGANGWAY_INSTRUMENTED -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

.PHONY: demo unit e2e test-threads test test-programs releases test-sanitized test-package
.PHONY: test-clients test-slurm test-vm test-vm-short bench fuzz coverage lint lint-tools
demo:
	@tests/install-packages $(ENGINE_PACKAGES) curl
	@$(MAKE) -s $(JOBS) all
	@$(ISOLATED) tests/demo.py

unit:
	@tests/install-packages $(BUILD_PACKAGES) libcmocka-dev
	@$(MAKE) -s $(JOBS) $(UNIT_TESTS) $(ALSO)
	@$(FIXED_LAYOUT) tests/unit/run $(UNIT_TESTS)

test: unit e2e

e2e:
	@tests/install-packages $(TEST_PACKAGES)
	@$(MAKE) -s $(JOBS) test-programs
	@$(IN_PARALLEL) tests/e2e tests/compat $(PYTEST_ARGS)

test-programs: all $(PROBES) $(DEBIAN_IMAGE) $(NETWORK_IMAGE) $(PROMTOOL) releases

# A source archive has no history. tests/compat then says so, and skips.
releases:
	@for commit in $(RELEASES); do tests/compat/build-release $$commit build/cache/release-$$commit || exit; done

test-sanitized:
	@$(MAKE) -s test BUILD=build/sanitized FORTIFY= INSTRUMENT='$(SANITIZE)' \
		INSTRUMENT_GUEST='-fsanitize=undefined -fsanitize-undefined-trap-on-error'

# The tests in which the broker's threads meet. ThreadSanitizer needs the address space unshuffled,
# and starts a thread after each fork, which the helpers' filters forbid: only the broker gets it.
THREADED = (race or load or flood or overlap or reload or restart or stalled or log_disk or wedging \
	or kill_at) and not trace and not preload and not large_requests
THREADS = FORTIFY= FIXED_LAYOUT='setarch -R'
test-threads:
	@$(MAKE) -s unit $(THREADS) BUILD=build/tsan INSTRUMENT='-DGANGWAY_INSTRUMENTED -fsanitize=thread' \
		ALSO=build/tsan/gangwayd
	@$(MAKE) -s $(JOBS) all $(THREADS) BUILD=build/threads INSTRUMENT=-DGANGWAY_INSTRUMENTED
	@cp -f build/tsan/gangwayd build/threads/
	@$(MAKE) -s e2e $(THREADS) BUILD=build/threads INSTRUMENT=-DGANGWAY_INSTRUMENTED \
		PYTEST_ARGS='-k "$(THREADED)"'

test-clients: $(NODE_MODULES) $(if $(shell command -v micromamba),$(AGENTS)/node_modules $(DOCKER_CLIENTS)/node_modules \
		$(SERVICES_FOR_TESTS))
	@tests/install-packages $(TEST_PACKAGES) cwltool python3-docker podman skopeo
	@$(MAKE) -s $(JOBS) all $(PROBES) $(DEBIAN_IMAGE) $(NETWORK_IMAGE) $(DATABASE_IMAGE)
	@$(ISOLATED) -m pytest -c tests/pytest.ini tests/clients $(PYTEST_ARGS)

test-slurm: $(SLURM)
	@tests/install-packages $(TEST_PACKAGES)
	@$(MAKE) -s $(JOBS) all $(PROBES)
	@$(ISOLATED) -m pytest -c tests/pytest.ini tests/cluster $(PYTEST_ARGS)

test-package:
	@tests/install-packages $(TEST_PACKAGES) git build-essential debhelper lintian systemd zsh
	@$(MAKE) -s $(JOBS) all $(DEBIAN_IMAGE) $(if $(shell command -v micromamba),$(OLD_GLIBC))
	@$(ISOLATED) -m pytest -c tests/pytest.ini tests/package $(PYTEST_ARGS)

# VM_SUITES is the current Debian and the next. The short form is what CI has time for.
VM_SUITES ?= trixie forky
VM_TESTS ?= tests/vm
test-vm:
	@tests/install-packages $(IMAGE_PACKAGES) git python3-pytest python3-jsonschema e2fsprogs \
		qemu-system-x86
	@$(AS_ROOT) env VM_SUITES='$(VM_SUITES)' PATH="$$PATH:/usr/sbin:/sbin" $(PYTHON) -B -m pytest \
		-c tests/pytest.ini $(VM_TESTS) $(PYTEST_ARGS)

test-vm-short:
	@$(MAKE) -s test-vm VM_SUITES=trixie PYTEST_ARGS='-k "not slow"' \
		VM_TESTS='tests/vm/test_host.py tests/vm/test_proxy.py tests/vm/test_own_engine.py'

bench:
	@tests/install-packages $(ENGINE_PACKAGES) $(IMAGE_PACKAGES) git jq time mitmproxy curl bubblewrap
	@$(MAKE) -s $(JOBS) all $(PROBES) $(DEBIAN_IMAGE) $(NETWORK_IMAGE)
	@cd tests && GANGWAY_BUILD=$(abspath $(BUILD)) ./isolate $(PYTHON) -m bench $(BENCH_ARGS)

FUZZ_SECONDS ?= 300
FUZZ_JOBS ?= $(shell nproc)
fuzz:
	@tests/install-packages $(BUILD_PACKAGES) python3 clang libclang-rt-dev
	@$(MAKE) -s $(JOBS) build/fuzz/fuzzer BUILD=build/fuzz CC=clang FORTIFY= WARNINGS=-w \
		INSTRUMENT='$(SANITIZE) -fsanitize=fuzzer-no-link -Dexit=fuzz_exit'
	@$(PYTHON) -B tests/fuzz/run.py build/fuzz/fuzzer $(FUZZ_SECONDS) $(FUZZ_JOBS) $(FUZZ_TARGETS)

$(BUILD)/fuzzer: $(wildcard tests/fuzz/*.c) $(call objects,guest/shell/reader.c guest/shell/items.c) \
		$(addprefix $(BUILD)/obj/,api.a launcher.a broker.a helpers.a proxy.a shared.a)
	$(CC) -std=gnu11 -D_GNU_SOURCE -I. $(CFLAGS) $(SANITIZE) -fsanitize=fuzzer $^ $(LIBS) \
		-lmicrohttpd -larchive -lcrypto -lz -o $@

# Many uids add to the same counts, so those files are made first, open to all.
COVERED = BUILD=build/coverage CFLAGS='-O0 -g' FORTIFY= \
	INSTRUMENT='--coverage -fprofile-update=atomic -DGANGWAY_INSTRUMENTED -include tests/probes/coverage.h'
coverage:
	@tests/install-packages $(BUILD_PACKAGES) gcovr
	@$(MAKE) -s $(JOBS) all $(COVERED)
	@for notes in $$(find build/coverage/obj -name '*.gcno'); do \
		install -m 666 /dev/null $${notes%no}da; done
	-@$(MAKE) -s test $(COVERED)
	@for folder in broker helpers audit policy ipc model seccomp common; do printf '%-10s' $$folder/; \
		gcovr -r . build/coverage/obj -f $$folder/ --gcov-ignore-parse-errors -s \
			-o build/coverage/$$folder.txt 2>build/coverage/gcovr.log | grep ^lines; done

TEST_C = $(wildcard tests/*/*.c)
lint-tools: $(NODE_MODULES)
	@tests/install-packages $(LINT_PACKAGES)

lint: lint-tools
	clang-format --dry-run --Werror $(SOURCES) $(TEST_C) $(wildcard $(addsuffix *.h,$(sort $(dir $(SOURCES) $(TEST_C)))))
	$(MAKE) -s $(JOBS) size BUILD=build/strict CFLAGS='-O2 -Werror'
	echo $(SOURCES) | xargs -n 8 -P $$(nproc) sh -c 'clang-tidy --quiet "$$@" -- $(SOURCE_FLAGS)' sh
	clang-tidy --quiet '--checks=-clang-analyzer-*' $(TEST_C) -- -std=gnu11 -D_GNU_SOURCE -I.
	shellcheck .ci/run tests/isolate tests/install-packages tests/compat/build-release \
		tests/unit/run tests/vm/agent tests/vm/build-* debian/gangway-engine \
		debian/gangway.post* tests/app/run tests/app/entry tests/app/visit slurm/* \
		tests/clients/scripts/cli.sh docs/examples/*.sh docs/completion/gangway.bash
	mandoc -T lint -W warning docs/man/*
	$(NODE_MODULES)/.bin/eslint -c tests/node/eslint.config.mjs tests/*/*.mjs tests/*/*/*.mjs
	cat $(addprefix launcher/audit/report/,search.js page.js) | \
		$(NODE_MODULES)/.bin/eslint -c tests/node/eslint.config.mjs --stdin --stdin-filename report.js
	$(PYTHON) -m flake8 --max-line-length 100 tests docs mint/*
	$(PYTHON) -m mypy --strict --cache-dir build/mypy tests/demo.py tests/size.py tests/bench docs/examples/*.py
	$(PYTHON) -m mypy --strict --cache-dir build/mypy --scripts-are-modules mint/*

$(NODE_MODULES): tests/node/package.json tests/node/package-lock.json
	@command -v npm >/dev/null || tests/install-packages nodejs npm
	@echo "Installing with npm, into $(@D): the clients that the tests use, and eslint." >&2
	@mkdir -p $(@D) && cp $^ $(@D) && cd $(@D) && npm ci --silent --ignore-scripts
	@touch $@

# Apart from the rest, since they are large and OpenClaw needs a newer Node than Debian has.
# It and Claude Code do not start until their own install scripts have run.
$(AGENTS)/node_modules: tests/node/agents/package.json tests/node/agents/package-lock.json
	@echo "Installing with micromamba and npm, into $(@D): Node and the agents." >&2
	@rm -rf $(@D) && micromamba create -y -q -p $(CURDIR)/$(@D)/node -c conda-forge nodejs=24.16.0
	@cp $^ $(@D) && cd $(@D) && export PATH="$$PWD/node/bin:$$PATH" && \
		npm ci --silent --ignore-scripts && npm rebuild --silent openclaw @anthropic-ai/claude-code
	@touch $@

# Debian 12 has the old command line and docker-py, and no Compose 2.
$(DOCKER_CLIENTS)/node_modules: tests/node/docker/package.json tests/node/docker/package-lock.json
	@echo "Installing with micromamba and npm, into $(@D): Docker's clients." >&2
	@rm -rf $(@D) && micromamba create -y -q -p $(CURDIR)/$(@D)/new -c conda-forge docker-cli=29.5.2 \
		docker-compose=5.5.1 docker-py=7.1.0 python=3.12 nodejs=24.16.0 openssh=10.5p1
	@micromamba create -y -q -p $(CURDIR)/$(@D)/old -c conda-forge docker-compose=2.40.1
	@cp $^ $(@D) && cd $(@D) && PATH="$$PWD/new/bin:$$PATH" npm ci --silent --ignore-scripts
	@touch $@

$(SERVICES_FOR_TESTS):
	@echo "Installing with micromamba, into $@: Vault and SeaweedFS." >&2
	@micromamba create -y -q -p $(CURDIR)/$@ -c conda-forge vault=2.0.1 seaweedfs=4.18

$(OLD_GLIBC):
	micromamba create -y -q -p $(CURDIR)/$@ -c conda-forge sysroot_linux-64=2.34

# Unpacked, since installing Debian 12's package would start a server on this machine.
$(PROMTOOL):
	@rm -rf $@.new && mkdir -p $@.new
	@cd $@.new && fetch() { apt-get -qq download promtool 2>/dev/null || apt-get -qq download prometheus; } && \
		{ fetch || { $(AS_ROOT) apt-get update -qq && fetch; }; } && dpkg-deb -x ./*.deb .
	@mv $@.new/usr/bin/promtool $@ && rm -rf $@.new

# The same, with whatever they need that this machine lacks.
SLURM_PACKAGES = slurmctld slurmd slurm-client munge
$(SLURM):
	@rm -rf $@.new && mkdir -p $@.new && $(AS_ROOT) apt-get update -qq
	@cd $@.new && apt-get -qq download $(SLURM_PACKAGES) $$(apt-get -s install --no-install-recommends \
		$(SLURM_PACKAGES) | awk '/^Inst/ { print $$2 }') 2>/dev/null && \
		for package in *.deb; do dpkg-deb -x $$package . && rm $$package; done
	@mv $@.new $@

# The servers are in an image too, so that installing them starts no service on this machine.
$(DEBIAN_IMAGE): INCLUDED = git python3-pip strace
$(NETWORK_IMAGE): INCLUDED = curl wget git openssh-client python3-pip python3-requests \
	python3-websockets nodejs npm nghttp2-client nginx-light fcgiwrap openssh-server rsync squid \
	git-lfs python3-boto3
$(DATABASE_IMAGE): INCLUDED = postgresql redis-server nginx-light busybox-static
$(DEBIAN_IMAGE) $(NETWORK_IMAGE) $(DATABASE_IMAGE):
	@echo "Making $(@F), a Debian image for the tests; this happens once." >&2
	@mkdir -p $(@D)
	$(AS_ROOT) mmdebstrap --quiet --format=tar --variant=apt --include='$(INCLUDED)' \
		--dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/doc/*' \
		--dpkgopt='path-exclude=/usr/share/locale/*' bookworm $@.new
	@mv -f $@.new $@

$(BUILD)/obj/api.a: $(call objects,$(filter-out %/main.c,$(API)))
$(BUILD)/obj/broker.a: $(call objects,$(filter-out %/main.c,$(BROKER)))
$(BUILD)/obj/helpers.a: $(call objects,$(filter-out %/main.c,$(LOGGER) $(PROXY_LINK) $(call sources,helpers/config helpers/images minter)))
$(BUILD)/obj/proxy.a: $(call objects,$(call sources,proxy/parse proxy/channel proxy/dialer))
$(BUILD)/unit/%: tests/unit/%.c tests/unit/unit.h $(addprefix $(BUILD)/obj/,launcher.a broker.a helpers.a proxy.a shared.a)
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -D_GNU_SOURCE -I. $(CFLAGS) $(INSTRUMENT) -pthread $(filter-out %.h,$^) $(LIBS) -lcrypto -lz -lcmocka -o $@

$(BUILD)/probes/probe: tests/probes/probe.c
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -O1 -static -pthread $< -o $@

# Only x86-64 has a compiler for its 32-bit twin at hand; elsewhere this is a native program.
$(BUILD)/probes/probe32: tests/probes/probe32.c
	@mkdir -p $(@D)
	$(CC) $(if $(filter x86_64,$(shell uname -m)),-m32 -nostdlib -fno-pie) -O1 -static $< -o $@

$(BUILD)/probes/rogue-guest: tests/probes/rogue_guest.c $(BUILD)/static/shared.a
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -I. -O1 -static $^ -o $@

$(BUILD)/probes/preload.so: tests/probes/preload.c
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -O1 -shared -fPIC $< -o $@

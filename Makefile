# `make` builds into $(BUILD); see docs/contributing.md for the other targets.
BUILD ?= build
CFLAGS ?= -O2 -g
PYTHON ?= /usr/bin/python3

WARNINGS = -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
	-Wvla -Wno-missing-field-initializers
# A new identity, network or kind of variable must not compile until every switch has a case for it.
SOURCE_FLAGS = -std=gnu11 -D_GNU_SOURCE -I. $(WARNINGS) -Werror=switch
FORTIFY ?= -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
COMPILE = $(CC) $(SOURCE_FLAGS) $(CPPFLAGS) $(FORTIFY) -fPIE -fstack-protector-strong \
	-fstack-clash-protection -ffunction-sections -fdata-sections -MMD -MP $(CFLAGS)
LINK = $(CC) $(CFLAGS) -Wl,-z,relro,-z,now,-z,noexecstack,--gc-sections,--as-needed $(LDFLAGS)

sources = $(sort $(wildcard $(addsuffix /*.c,$(1))))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
SHARED = $(call sources,common model ipc transfer policy policy/* audit/redact seccomp helpers)
ARCHIVE = $(call sources,launcher/archive)
API = $(call sources,launcher/api) $(filter-out %/main.c,$(ARCHIVE))
LAUNCHER = $(filter-out $(API) $(ARCHIVE),$(call sources,launcher launcher/* launcher/*/*))
BROKER = $(call sources,broker broker/*)
HELPER_NAMES = setup mounter storage networks accounts config images
LOGGER = $(call sources,audit/log audit/format)
PROXY_LINK = $(call sources,proxy/link)
PROXY = $(filter-out $(PROXY_LINK),$(call sources,proxy proxy/*))
MINTER = $(call sources,minter)
GUEST = $(call sources,guest/*)
SOURCES = $(SHARED) $(LAUNCHER) $(sort $(API) $(ARCHIVE)) $(BROKER) $(call sources,helpers/*) $(LOGGER) $(PROXY_LINK) $(GUEST) $(PROXY) $(MINTER)
LIBS = -ljson-c -lyaml -lsodium -lseccomp -lcap-ng
HELPERS = gangway-init gangway-logger gangway-proxy-link $(addprefix gangway-,$(HELPER_NAMES))
# For --docker, the API's server runs inside a sandbox, whose image may have no library. Where a
# system lacks one of these as an archive, all else still builds, and --docker is refused.
STATIC_API_LIBS = microhttpd archive z bz2 lzma zstd acl json-c yaml sodium
archive_of = $(filter /%,$(shell $(CC) -print-file-name=lib$(1).a))
STATIC_API := $(if $(strip $(foreach name,$(STATIC_API_LIBS),$(if $(call archive_of,$(name)),,lacks))),,gangway-api-static)

.PHONY: all clean size
all: $(addprefix $(BUILD)/,gangway gangway-api gangway-archive gangway-docker docker-bin/docker gangwayd gangway-proxy gangway-minter $(HELPERS) $(STATIC_API))

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) $(INSTRUMENT) -c $< -o $@

$(BUILD)/obj/launcher/audit/report/page.o: $(addprefix launcher/audit/report/,page.html page.css search.js page.js)
$(BUILD)/obj/launcher/agents/description.o: $(wildcard launcher/agents/shipped/*.yaml)
$(BUILD)/obj/launcher/mcp/tools.o: launcher/mcp/tools.json

# AddressSanitizer cannot be linked statically, so the guest has objects of its own.
$(BUILD)/static/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) $(INSTRUMENT_GUEST) -c $< -o $@

# Archives, so that a program gets only the files that it calls.
$(BUILD)/obj/shared.a: $(call objects,$(SHARED))
$(BUILD)/static/shared.a: $(SHARED:%.c=$(BUILD)/static/%.o)
%.a:
	@rm -f $@
	$(AR) rcs --thin $@ $^

$(BUILD)/gangway: $(call objects,$(LAUNCHER)) $(BUILD)/obj/shared.a
# Loading each of these would add a twentieth to every command's time. Not every system has them static.
$(BUILD)/gangway: LIBS = $(foreach name,json-c yaml sodium,$(if $(call archive_of,$(name)),-l:lib$(name).a,-l$(name)))
$(BUILD)/obj/launcher.a: $(call objects,$(filter-out %/main.c,$(LAUNCHER)))
$(BUILD)/gangway-api: $(call objects,$(API)) $(BUILD)/obj/launcher.a $(BUILD)/obj/shared.a
$(BUILD)/gangway-api: LIBS += -lmicrohttpd -larchive -lz
$(BUILD)/gangway-archive: $(call objects,$(ARCHIVE)) $(BUILD)/obj/launcher.a $(BUILD)/obj/shared.a
$(BUILD)/gangway-archive: LIBS += -larchive -lz
$(BUILD)/gangwayd: $(call objects,$(BROKER)) $(BUILD)/obj/shared.a
$(BUILD)/gangway-logger: $(call objects,$(LOGGER)) $(BUILD)/obj/shared.a
$(BUILD)/gangway-proxy-link: $(call objects,$(PROXY_LINK)) $(BUILD)/obj/shared.a
$(BUILD)/gangway-proxy: $(call objects,$(PROXY)) $(BUILD)/obj/shared.a
$(BUILD)/gangway-proxy: LIBS += -lssl -lcrypto -lz
$(BUILD)/gangway-minter: $(call objects,$(MINTER)) $(BUILD)/obj/shared.a
$(BUILD)/gangway-networks: LIBS += -lmnl
$(foreach name,$(HELPER_NAMES),$(eval $(BUILD)/gangway-$(name): \
	$(call objects,$(call sources,helpers/$(name))) $(BUILD)/obj/shared.a))
$(addprefix $(BUILD)/,gangway gangway-api gangway-archive gangwayd gangway-proxy gangway-minter $(filter-out gangway-init,$(HELPERS))):
	$(LINK) $(INSTRUMENT) -pie -pthread $^ $(LIBS) -o $@

$(BUILD)/gangway-init: $(GUEST:%.c=$(BUILD)/static/%.o) $(BUILD)/static/shared.a
	$(LINK) -static-pie $^ -lseccomp -o $@

# It serves no TLS and asks for no account, so whatever would call those aborts, and is left out.
TLS_SETUP = gnutls_global_init gnutls_global_deinit
UNUSED_CALLS = $(filter-out $(TLS_SETUP),$(sort $(shell nm -u --quiet $(call archive_of,microhttpd) | grep -o 'gnutls_\w*'))) \
	getpwuid getpwnam getgrgid getgrnam getgrouplist getpwent setpwent endpwent
$(BUILD)/gangway-api-static: $(call objects,$(API)) $(BUILD)/obj/launcher.a $(BUILD)/obj/shared.a
ifdef INSTRUMENT # which cannot be linked statically either
	env -i PATH="$$PATH" $(MAKE) -s -j$$(nproc) build/$(@F) && cp -f build/$(@F) $@
else
	$(LINK) -static-pie -pthread $(UNUSED_CALLS:%=-Wl,--defsym=%=abort) \
		$(TLS_SETUP:%=-Wl,--defsym=%=connection_skip_tls) $^ $(STATIC_API_LIBS:%=-l%) -o $@
endif

$(BUILD)/gangway-docker: | $(BUILD)/gangway
	ln -sf gangway $@

# A directory of its own, so that only those who put it on PATH get this `docker`.
$(BUILD)/docker-bin/docker: | $(BUILD)/gangway
	@mkdir -p $(@D)
	ln -sf ../gangway $@

size: all
	@$(PYTHON) -B tests/size.py $(BUILD)

clean:
	rm -rf $(filter-out $(BUILD)/cache,$(wildcard $(BUILD)/*))

-include tests/targets.mk debian/install.mk
-include $(SOURCES:%.c=$(BUILD)/obj/%.d) $(SOURCES:%.c=$(BUILD)/static/%.d)

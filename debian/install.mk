# install, uninstall and deb.
PREFIX ?= /usr/local
SYSCONFDIR ?= /etc
PRIVATE = $(PREFIX)/libexec/gangway
MAN_PAGES = $(wildcard docs/man/*)
SERVICES = gangway.service gangway-proxy.service gangway-minter.service gangway-engine.service

# SOURCE:DESTINATION. gangwayd finds its helpers beside itself.
PROGRAM_FILES = $(foreach name,gangway gangway-api gangway-archive,$(BUILD)/$(name):$(PREFIX)/bin/$(name)) \
	debian/gangway-engine:$(PREFIX)/sbin/gangway-engine \
	$(foreach name,$(wildcard mint/*),$(name):$(PREFIX)/share/gangway/$(name)) \
	$(foreach name,prolog epilog,slurm/$(name):$(PREFIX)/share/gangway/slurm/$(name)) \
	$(foreach name,gangwayd gangway-proxy gangway-minter $(HELPERS) $(STATIC_API),$(BUILD)/$(name):$(PRIVATE)/$(name))
DATA_FILES = $(foreach page,$(MAN_PAGES),$(page):$(PREFIX)/share/man/man$(subst .,,$(suffix $(page)))/$(notdir $(page))) \
	$(foreach doc,README.md SECURITY.md CHANGELOG.md $(wildcard docs/*.md docs/*.json docs/examples/*.*),$(doc):$(PREFIX)/share/doc/gangway/$(doc)) \
	docs/completion/gangway.bash:$(PREFIX)/share/bash-completion/completions/gangway \
	docs/completion/gangway.zsh:$(ZSH_DIR)/_gangway \
	$(foreach name,$(SERVICES),$(BUILD)/$(name):$(UNIT_DIR)/$(name)) \
	$(foreach name,gangway.socket gangway-engine.socket,debian/units/$(name):$(UNIT_DIR)/$(name)) \
	debian/units/sysusers.conf:$(PREFIX)/lib/sysusers.d/gangway.conf \
	debian/units/tmpfiles.conf:$(PREFIX)/lib/tmpfiles.d/gangway.conf \
	debian/policy.yaml:$(PREFIX)/share/gangway/policy.yaml \
	debian/units/docker-gangway-root.conf:$(PREFIX)/share/gangway/docker-gangway-root.conf
LINKS = gangway:$(PREFIX)/bin/gangway-docker ../libexec/gangway/gangwayd:$(PREFIX)/sbin/gangwayd \
	../libexec/gangway/gangway-proxy:$(PREFIX)/sbin/gangway-proxy \
	../libexec/gangway/gangway-minter:$(PREFIX)/sbin/gangway-minter \
	../../../bin/gangway:$(PRIVATE)/docker-bin/docker \
	docs/examples:$(PREFIX)/share/doc/gangway/examples
UNIT_DIR ?= $(PREFIX)/lib/systemd/system
ZSH_DIR ?= $(PREFIX)/share/zsh/site-functions
# Never overwritten, since the administrator edits them.
SETTINGS = $(foreach name,policy.yaml engine.json,debian/$(name):$(SYSCONFDIR)/gangway/$(name))

each = set -e; for pair in $(1); do from=$${pair%%:*} to="$(DESTDIR)$${pair\#*:}"; $(2); done

.PHONY: install uninstall deb
install: all
	for unit in $(SERVICES); do \
		sed 's|@PREFIX@|$(PREFIX)|; s|@SYSCONFDIR@|$(SYSCONFDIR)|' debian/units/$$unit >$(BUILD)/$$unit; done
	@$(call each,$(PROGRAM_FILES),install -D -m 755 $$from "$$to")
	@$(call each,$(DATA_FILES),install -D -m 644 $$from "$$to")
	@$(call each,$(LINKS),install -d "$${to%/*}"; ln -sfn $$from "$$to")
	@$(call each,$(SETTINGS),test -e "$$to" || install -D -m 644 $$from "$$to")

# The settings, the keys and the audit log stay.
uninstall:
	@$(call each,$(PROGRAM_FILES) $(DATA_FILES) $(LINKS),rm -f "$$to")
	@for folder in $(PRIVATE) $(PREFIX)/share/doc/gangway $(PREFIX)/share/gangway; do \
		test ! -d "$(DESTDIR)$$folder" || find "$(DESTDIR)$$folder" -type d -empty -delete; done

# In a copy, because dpkg-buildpackage cleans its tree and writes beside it.
deb:
	@tests/install-packages $(BUILD_PACKAGES) build-essential debhelper
	rm -rf $(BUILD)/deb && mkdir -p $(BUILD)/deb/gangway
	tar -c --exclude=./build --exclude=./.git . | tar -x -C $(BUILD)/deb/gangway
	cd $(BUILD)/deb/gangway && env -u MAKEFLAGS -u BUILD dpkg-buildpackage -b -uc -us
	cp $(BUILD)/deb/gangway_*.deb $(BUILD)/

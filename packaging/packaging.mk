# make install        into PREFIX, and beneath DESTDIR if that is set; docs/install.md has the other folders
# make uninstall      removes what that put there
# make dist           the sources, as a tarball under BUILD
# make deb            Debian packages under BUILD; DEBFULLNAME and DEBEMAIL name their maintainer
# make wheel          a manylinux wheel under BUILD; PYTHON names the interpreter

.PHONY: install uninstall dist deb wheel

VERSION := $(shell sed -n 's/^.define SCAND_VERSION "\(.*\)"$$/\1/p' include/scand.h)

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
PKGCONFIGDIR ?= $(LIBDIR)/pkgconfig
CMAKEDIR ?= $(LIBDIR)/cmake/scand
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/scand
COMPLETIONDIR ?= $(DATADIR)/bash-completion/completions
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d
UNITDIR ?= $(PREFIX)/lib/systemd/system
# systemd looks here under ~/.local too, which is not so of lib/.
USERUNITDIR ?= $(DATADIR)/systemd/user
LDCONFIG ?= ldconfig

FOLDERS := PREFIX BINDIR LIBDIR INCLUDEDIR DATADIR PKGCONFIGDIR CMAKEDIR MANDIR DOCDIR COMPLETIONDIR \
    SYSUSERSDIR UNITDIR USERUNITDIR

# settings NAMES: those variables, as the environment of a command.
settings = $(foreach name,$(1),$(name)='$(subst ','\'',$($(name)))')
STATIC_LIBS = $(filter -l%,$(PROTOBUF_LIBS)) -pthread -ldl

# The page that is written last stands for them all.
all: $(BUILD)/man/man3/libscand-mpi.3
$(BUILD)/man/man3/libscand-mpi.3: $(BUILD)/bin/scand $(BUILD)/bin/scanctl include/scand.h include/scand_mpi.h \
    $(wildcard packaging/man/*)
	@echo "  MAN $(BUILD)/man"
	@packaging/man/build $(BUILD)/bin $(BUILD)/man $(VERSION)

$(BUILD)/NOTICES: packaging/notices $(DEPS)/deps.mk
	$(call say,GEN)
	@packaging/notices $(UV_LIBS) $(PROTOBUF_LIBS) $(UTF8PROC_LIBS) >$@

install: all $(BUILD)/NOTICES
	@$(call settings,FOLDERS $(FOLDERS) DESTDIR LDCONFIG BUILD VERSION STATIC_LIBS) packaging/install

uninstall:
	@$(call settings,FOLDERS $(FOLDERS) DESTDIR LDCONFIG) packaging/uninstall

# git stash create makes a commit of the files as they stand, if they differ from the last one, and changes nothing.
dist:
	@[ -e .git ] || { echo "make dist: only git knows which files are sources, so run this in a clone" >&2 && false; }
	@mkdir -p $(BUILD)
	@changed=$$(git stash create); git -c tar.umask=022 archive -9 --prefix=scand-$(VERSION)/ \
	    -o $(BUILD)/scand-$(VERSION).tar.gz $${changed:-HEAD}
	@echo "Made $(BUILD)/scand-$(VERSION).tar.gz"

# In a tarball, every file has the time of the commit.
SOURCE_DATE_EPOCH ?= $(shell [ -e .git ] && git log -1 --format=%ct || stat -c %Y Makefile)

deb: all $(BUILD)/NOTICES
	@command -v dh >/dev/null || { echo "make deb needs the package debhelper." >&2 && false; }
	@rm -rf $(BUILD)/deb && mkdir $(BUILD)/deb && cp -R packaging/debian $(BUILD)/deb
	@$(MAKE) install DESTDIR=$(BUILD)/deb/debian/scand PREFIX=/usr USERUNITDIR=/usr/lib/systemd/user \
	    LIBDIR=/usr/lib/$$(dpkg-architecture -q DEB_HOST_MULTIARCH)
	@cd $(BUILD)/deb && SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) debian/build $(VERSION)

# pip's wheel claims nothing but this machine. auditwheel gives it the oldest glibc that its symbols allow.
wheel:
	@rm -rf $(BUILD)/wheel $(BUILD)/scand-*.whl
	@python=$$(tools/python-with "$(PYTHON)" pip auditwheel) && \
	    "$$python" -m pip install --quiet --disable-pip-version-check --target $(BUILD)/wheel/tools patchelf && \
	    "$$python" -m pip wheel --quiet --disable-pip-version-check --no-deps -w $(BUILD)/wheel ./client/python && \
	    PATH="$(abspath $(BUILD))/wheel/tools/bin:$$PATH" "$$python" -m auditwheel repair -w $(BUILD) $(BUILD)/wheel/*.whl

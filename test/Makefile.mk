# The tests use Oriel as its users do, so `make check` installs it into a staging folder first.
check-local: all
	@test '$(libdir) $(call installed_name,mpicc)' = '$(prefix)/lib mpicc' || { echo 'make check needs the' \
		'libraries in PREFIX/lib, and commands with their plain names; configure another folder for it' >&2; false; }
	$(MAKE) $(AM_MAKEFLAGS) install DESTDIR='$(abs_builddir)/test/stage' >/dev/null
	$(PYTHON) -B $(srcdir)/test/harness/run.py --prefix 'test/stage$(prefix)' --work tests $(TESTFLAGS)
clean-local:
	rm -rf test/stage tests

EXTRA_DIST += dev $(wildcard $(addprefix $(srcdir)/,README.md CHANGELOG.md docs/*.md docs/*.png docs/*.svg examples/*.* test/*/*.* test/*/*/*.*))
EXTRA_DIST += test/harness/aarch64-host test/harness/conda-toolchain
EXTRA_DIST += test/harness/nfs-hosts test/harness/soft-roce test/harness/two-hosts test/lint/run test/release/rebuild

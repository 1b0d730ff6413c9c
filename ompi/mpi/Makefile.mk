# The generator rewrites only the files whose text changes, so editing a table rebuilds one topic.
api_inputs = $(wildcard $(addprefix $(srcdir)/,ompi/mpi/api/*.api ompi/mpi/api/*.txt ompi/mpi/generate/*.py \
	ompi/mpi/fortran/*.inc include/mpi.h))
ompi/mpi/generated.stamp: $(api_inputs)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(PYTHON) -B $(srcdir)/ompi/mpi/generate $(srcdir) . && touch $@
include/mpi-calls.h: ompi/mpi/generated.stamp
	@:
BUILT_SOURCES += ompi/mpi/generated.stamp
nodist_include_HEADERS = include/mpi-calls.h
CLEANFILES += ompi/mpi/generated.stamp ompi/mpi/c/*.gen.h include/mpi-calls.h
EXTRA_DIST += $(api_inputs) ompi/mpi/api/README.md

lib_LTLIBRARIES += libmpi_cxx.la
libmpi_cxx_la_SOURCES = ompi/mpi/cxx/compatibility.c
libmpi_cxx_la_LDFLAGS = $(call sibling_flags,mpi)
$(libmpi_cxx_la_OBJECTS): | libmpi.la

# One line a topic.
libmpi_la_SOURCES += ompi/mpi/c/attribute.c
libmpi_la_SOURCES += ompi/mpi/c/buffer.c
libmpi_la_SOURCES += ompi/mpi/c/call.c
libmpi_la_SOURCES += ompi/mpi/c/coll.c
libmpi_la_SOURCES += ompi/mpi/c/comm.c
libmpi_la_SOURCES += ompi/mpi/c/environment.c
libmpi_la_SOURCES += ompi/mpi/c/error.c
libmpi_la_SOURCES += ompi/mpi/c/file.c
libmpi_la_SOURCES += ompi/mpi/c/file_access.c
libmpi_la_SOURCES += ompi/mpi/c/group.c
libmpi_la_SOURCES += ompi/mpi/c/info.c
libmpi_la_SOURCES += ompi/mpi/c/op.c
libmpi_la_SOURCES += ompi/mpi/c/p2p.c
libmpi_la_SOURCES += ompi/mpi/c/pack.c
libmpi_la_SOURCES += ompi/mpi/c/removed.c
libmpi_la_SOURCES += ompi/mpi/c/request.c
libmpi_la_SOURCES += ompi/mpi/c/rma.c
libmpi_la_SOURCES += ompi/mpi/c/sections.c
libmpi_la_SOURCES += ompi/mpi/c/sentinels.c
libmpi_la_SOURCES += ompi/mpi/c/status.c
libmpi_la_SOURCES += ompi/mpi/c/topo.c
libmpi_la_SOURCES += ompi/mpi/c/type_create.c
libmpi_la_SOURCES += ompi/mpi/c/type_query.c
libmpi_la_SOURCES += ompi/mpi/c/unsupported.c
libmpi_la_SOURCES += ompi/mpi/c/win.c
libmpi_la_SOURCES += ompi/mpi/c/win_sync.c

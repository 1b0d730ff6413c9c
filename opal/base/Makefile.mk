libmpi_la_SOURCES += opal/base/fatal.c opal/base/handles.c opal/base/module.c
opal/base/module.lo: AM_CPPFLAGS += -DOPAL_MODULE_DIR='"$(moduledir)"'

libmpi_la_SOURCES += opal/param/param.c opal/param/selection.c
opal/param/param.lo: AM_CPPFLAGS += -DOPAL_SYSCONF_DIR='"$(sysconfdir)"'

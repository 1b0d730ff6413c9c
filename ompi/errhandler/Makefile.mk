libmpi_la_SOURCES += ompi/errhandler/codes.c ompi/errhandler/errhandler.c ompi/errhandler/lenient.c ompi/errhandler/once.c

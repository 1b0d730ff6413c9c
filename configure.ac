AC_INIT([Oriel], [0.1.0], [], [oriel])
AC_CONFIG_SRCDIR([include/mpi.h])
AC_CONFIG_AUX_DIR([config])
AC_CONFIG_MACRO_DIRS([config])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_CHECK_TOOLS([CXX], [g++ c++ clang++], [c++])
AC_ARG_ENABLE([fortran], [AS_HELP_STRING([--disable-fortran], [leave out the Fortran interfaces])])
AC_PROG_FC([gfortran])
AS_IF([test "$enable_fortran" != no && test "$ac_cv_fc_compiler_gnu" != yes],
    [AC_MSG_ERROR([the Fortran interfaces need gfortran; install it, or pass --disable-fortran])])
AM_CONDITIONAL([WITH_FORTRAN], [test "$enable_fortran" != no])
AC_CHECK_PROGS([PYTHON], [python3])
AS_IF([test -z "$PYTHON"], [AC_MSG_ERROR([python3 is needed to generate the bindings])])
PKG_PROG_PKG_CONFIG
dnl libmpi.a is archived from the shared library's objects, so that each file is compiled once.
LT_INIT([disable-static])

PKG_CHECK_MODULES([EVENT], [libevent_core])
PKG_CHECK_MODULES([EVENT_THREADS], [libevent_core libevent_pthreads])
PKG_CHECK_MODULES([DW], [libdw])
PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.1])

AC_ARG_WITH([pmix], [AS_HELP_STRING([--without-pmix], [leave out PMIx, keeping mpirun and PMI-1])])
AS_IF([test "$with_pmix" != no], [PKG_CHECK_MODULES([PMIX], [pmix >= 3])])
AM_CONDITIONAL([WITH_PMIX], [test "$with_pmix" != no])

dnl libucp is loaded on demand, so only its headers are needed here.
AC_ARG_WITH([ucx], [AS_HELP_STRING([--with-ucx@<:@=PREFIX@:>@], [use the UCX installed there; --without-ucx leaves it out])],
    [], [with_ucx=yes])
AS_CASE([$with_ucx],
    [no], [],
    [yes], [PKG_CHECK_MODULES([UCX], [ucx >= 1.13]); ucx_library=libucp.so.0],
    [AS_IF([test -f "$with_ucx/include/ucp/api/ucp.h"], [], [AC_MSG_ERROR([$with_ucx has no include/ucp/api/ucp.h])])
     with_ucx=$(cd "$with_ucx" && pwd)
     UCX_CFLAGS="-isystem $with_ucx/include"
     AC_MSG_CHECKING([for libucp.so.0])
     ucx_library=no
     for folder in "lib/$($CC -print-multiarch 2>/dev/null)" lib64 lib; do
         AS_IF([test -f "$with_ucx/$folder/libucp.so.0"], [ucx_library=$(cd "$with_ucx/$folder" && pwd)/libucp.so.0; break])
     done
     AC_MSG_RESULT([$ucx_library])
     AS_IF([test "$ucx_library" = no],
         [AC_MSG_ERROR([$with_ucx has no libucp.so.0 in lib, lib64 or a multiarch folder])])])
AC_SUBST([UCX_LIBRARY], [$ucx_library])
AM_CONDITIONAL([WITH_UCX], [test "$with_ucx" != no])

AC_ARG_WITH([mpi-param-check],
    [AS_HELP_STRING([--with-mpi-param-check=WHEN], [check the arguments of MPI calls: runtime (default) or never])],
    [], [with_mpi_param_check=runtime])
AS_CASE([$with_mpi_param_check],
    [runtime|always|yes], [param_check=1],
    [never|no], [param_check=0],
    [AC_MSG_ERROR([--with-mpi-param-check takes runtime or never, not $with_mpi_param_check])])
AC_SUBST([PARAM_CHECK], [$param_check])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make compiler warnings errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_ARG_ENABLE([debug], [AS_HELP_STRING([--enable-debug], [check the library's own invariants as it runs])])
AS_IF([test "$enable_debug" = yes], [debug=1], [debug=0])
AC_SUBST([DEBUG], [$debug])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

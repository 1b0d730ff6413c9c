AC_INIT([Oriel], [0.1.0], [], [oriel])
AC_CONFIG_SRCDIR([include/mpi.h])
AC_CONFIG_AUX_DIR([config])
AC_CONFIG_MACRO_DIRS([config])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

dnl ORIEL_MISSING(WHAT, DEBIAN PACKAGE, RHEL PACKAGE) adds to the list with which configure stops.
AC_DEFUN([ORIEL_MISSING], [{
missing="$missing
  - $1"
debian_packages="$debian_packages $2" rhel_packages="$rhel_packages $3"; }])
missing= debian_packages= rhel_packages=

dnl ORIEL_LEAVE_OUT(OPTION'S VARIABLE, WHAT, DEBIAN PACKAGE, RHEL PACKAGE) is for an optional part whose needs
dnl are not met. That is an error only if the part was asked for.
AC_DEFUN([ORIEL_LEAVE_OUT], [AS_IF([test "$$1" = yes], [ORIEL_MISSING([$2], [$3], [$4])])
$1=no summary_$1="no: needs $2 (Debian: $3, RHEL: $4)"])

dnl ORIEL_OPTIONAL_LIBRARY(OPTION'S VARIABLE, PREFIX OF FLAGS, MODULE, LEAST VERSION, DEBIAN PACKAGE, RHEL PACKAGE)
AC_DEFUN([ORIEL_OPTIONAL_LIBRARY], [summary_$1="no, as asked"
AS_IF([test "$$1" != no],
    [PKG_CHECK_MODULES([$2], [$3 >= $4], [summary_$1="yes $($PKG_CONFIG --modversion $3 2>/dev/null)"],
        [ORIEL_LEAVE_OUT([$1], [$3 $4 or later], [$5], [$6])])])])

dnl ORIEL_LOADED_LIBRARY(THE SAME SIX, HEADER, FILE) is for one that is loaded on demand, and may be given by its
dnl prefix. Only its headers are needed here.
AC_DEFUN([ORIEL_LOADED_LIBRARY], [AS_CASE([$$1],
    [yes|no|""], [ORIEL_OPTIONAL_LIBRARY([$1], [$2], [$3], [$4], [$5], [$6])
     library=$8],
    [AS_IF([test -f "$$1/include/$7"], [], [AC_MSG_ERROR([$$1 has no include/$7])])
     $1=$(cd "$$1" && pwd)
     $2_CFLAGS="-isystem $$1/include"
     AC_MSG_CHECKING([for $8])
     library=no
     for folder in "lib/$($CC -print-multiarch 2>/dev/null)" lib64 lib; do
         AS_IF([test -f "$$1/$folder/$8"], [library=$(cd "$$1/$folder" && pwd)/$8; break])
     done
     AC_MSG_RESULT([$library])
     summary_$1="yes, from $$1"
     AS_IF([test "$library" = no], [AC_MSG_ERROR([$$1 has no $8 in lib, lib64 or a multiarch folder])])])
AC_SUBST([$2_LIBRARY], [$library])])

dnl ORIEL_YES_OR_NO(OPTION, OPTION'S VARIABLE)
AC_DEFUN([ORIEL_YES_OR_NO], [AS_CASE([$$2], [yes|no|""], [],
    [AC_MSG_ERROR([$1 takes no folder; add the library's pkgconfig folder to PKG_CONFIG_PATH])])])

dnl The compiler wrappers tell their language from the name that they are run by.
AS_CASE([$(echo mpicxx | sed "$program_transform_name")], [*mpicxx*], [],
    [AC_MSG_ERROR([--program-transform-name may add to the names of the commands, but not change them])])

AC_PROG_CC
AC_MSG_CHECKING([whether $CC is Clang, or GCC 8 or later])
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
#if __GNUC__ < 8 && !defined __clang__
#error too old
#endif]])], [is_recent=yes], [is_recent=no])
AC_MSG_RESULT([$is_recent])
AS_IF([test $is_recent = no], [ORIEL_MISSING([GCC 8 or later, or Clang], [gcc], [gcc])])
AC_CHECK_FUNC([statx], [], [ORIEL_MISSING([glibc 2.28 or later], [libc6-dev], [glibc-devel])])
dnl Before glibc 2.34, these have libraries of their own.
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([openpty], [util])
AC_CHECK_TOOLS([CXX], [g++ c++ clang++], [c++])
AC_CHECK_PROGS([MAKE_PROGRAM], [gmake make])
AS_IF([test -z "$MAKE_PROGRAM"], [ORIEL_MISSING([GNU Make], [make], [make])])

AC_ARG_ENABLE([fortran], [AS_HELP_STRING([--disable-fortran], [leave out the Fortran interfaces])])
AC_PROG_FC([gfortran])
summary_enable_fortran="no, as asked"
AS_IF([test "$enable_fortran" = no], [],
    [test "$ac_cv_fc_compiler_gnu" = yes && test "$($FC -dumpversion | cut -d. -f1)" -ge 8],
    [summary_enable_fortran="yes, for $FC $($FC -dumpfullversion)"],
    [ORIEL_LEAVE_OUT([enable_fortran], [gfortran 8 or later], [gfortran], [gcc-gfortran])])
AM_CONDITIONAL([WITH_FORTRAN], [test "$enable_fortran" != no])

dnl RHEL 8's python3 is 3.6, and newer ones lie beside it under longer names.
AC_ARG_VAR([PYTHON], [Python 3.9 or later, which generates the bindings])
AC_MSG_CHECKING([for Python 3.9 or later])
found=no
for candidate in ${PYTHON:-python3 python3.13 python3.12 python3.11 python3.10 python3.9}; do
    AS_IF([$candidate -c 'import sys; sys.exit(sys.version_info < (3, 9))' 2>/dev/null], [found=$candidate; break])
done
AC_MSG_RESULT([$found])
PYTHON=$found
AS_IF([test "$PYTHON" = no], [ORIEL_MISSING([Python 3.9 or later], [python3], [python3.11])])

dnl libmpi.a is archived from the shared library's objects, so that each file is compiled once.
LT_INIT([disable-static])

PKG_PROG_PKG_CONFIG([], [:])
AS_IF([test -z "$PKG_CONFIG"], [ORIEL_MISSING([pkg-config, which finds the libraries], [pkg-config], [pkgconf-pkg-config])])
PKG_CHECK_MODULES([EVENT], [libevent_core], [], [:])
PKG_CHECK_MODULES([EVENT_THREADS], [libevent_core >= 2.1 libevent_pthreads], [],
    [ORIEL_MISSING([libevent 2.1 or later], [libevent-dev], [libevent-devel])])
PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.1], [], [ORIEL_MISSING([hwloc 2.1 or later], [libhwloc-dev], [hwloc-devel])])

AC_ARG_WITH([libdw], [AS_HELP_STRING([--without-libdw], [leave out libdw, which finds the source lines for reports])])
ORIEL_YES_OR_NO([--with-libdw], [with_libdw])
ORIEL_OPTIONAL_LIBRARY([with_libdw], [DW], [libdw], [0.158], [libdw-dev], [elfutils-devel])
AM_CONDITIONAL([WITH_LIBDW], [test "$with_libdw" != no])

AC_ARG_WITH([pmix], [AS_HELP_STRING([--without-pmix], [leave out PMIx, keeping mpirun and PMI-1])])
ORIEL_YES_OR_NO([--with-pmix], [with_pmix])
dnl PMIx 2.2, which RHEL 8 has, comes without a pkg-config file.
AS_IF([test "$with_pmix" != no && test -z "$PMIX_LIBS" && ! $PKG_CONFIG --exists pmix 2>/dev/null],
    [AC_CHECK_HEADER([pmix_version.h], [AC_CHECK_LIB([pmix], [PMIx_Init], [PMIX_CFLAGS=" " PMIX_LIBS=-lpmix])])])
ORIEL_OPTIONAL_LIBRARY([with_pmix], [PMIX], [pmix], [2.2], [libpmix-dev], [pmix-devel])
AM_CONDITIONAL([WITH_PMIX], [test "$with_pmix" != no])

AC_ARG_WITH([ucx], [AS_HELP_STRING([--with-ucx@<:@=PREFIX@:>@], [use the UCX installed there; --without-ucx leaves it out])])
ORIEL_LOADED_LIBRARY([with_ucx], [UCX], [ucx], [1.13], [libucx-dev], [ucx-devel], [ucp/api/ucp.h], [libucp.so.0])
AM_CONDITIONAL([WITH_UCX], [test "$with_ucx" != no])

AC_ARG_WITH([ofi],
    [AS_HELP_STRING([--with-ofi@<:@=PREFIX@:>@], [use the libfabric installed there; --without-ofi leaves it out])])
ORIEL_LOADED_LIBRARY([with_ofi], [OFI], [libfabric], [1.15], [libfabric-dev], [libfabric-devel], [rdma/fabric.h],
    [libfabric.so.1])
AM_CONDITIONAL([WITH_OFI], [test "$with_ofi" != no])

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

AS_IF([test -n "$missing"], [AC_MSG_ERROR([Oriel cannot be built without:$missing
On Debian and Ubuntu: apt-get install$debian_packages
On RHEL and its kin:  dnf install$rhel_packages
For a library that is installed elsewhere, add its pkgconfig folder to PKG_CONFIG_PATH.
What pkg-config said of each library is in config.log.])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

eval "eval libraries=\\\"$libdir\\\""
AS_IF([test "$silent" != yes], [cat <<END

Oriel $PACKAGE_VERSION will be built like this:
  prefix:                       $prefix
  libraries:                    $libraries
  C compiler:                   $CC $CFLAGS
  Fortran interfaces:           $summary_enable_fortran
  UCX, for RDMA networks:       $summary_with_ucx
  libfabric, for other fabrics: $summary_with_ofi
  PMIx, for srun and others:    $summary_with_pmix
  libdw, for lines in reports:  $summary_with_libdw
  checks of arguments:          $with_mpi_param_check
END
])

AC_INIT([nearslice], [0.1.0])
AC_CONFIG_SRCDIR([elements/cachedirector.hh])

: "${CXXFLAGS=-O3 -g1}"
AC_PROG_CXX
AC_LANG([C++])

AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#ifndef __x86_64__
#error
#endif]])], [], [AC_MSG_ERROR([nearslice runs on x86-64 only])])

AC_ARG_WITH([dpdk],
    [AS_HELP_STRING([--without-dpdk], [build only the allocator library])], [], [with_dpdk=yes])
AS_IF([test "$with_dpdk" = no], [with_click=no with_metron=no])

AC_ARG_ENABLE([sanitizers],
    [AS_HELP_STRING([--enable-sanitizers], [build everything with ASan and UBSan, for tests])])
AS_IF([test "$enable_sanitizers" = yes], [
    CXXFLAGS="$CXXFLAGS -fsanitize=address,undefined -fno-sanitize-recover=all"
    AC_SUBST([SANITIZED], [yes])])

dnl Python. The first on PATH is often a private one without the system's packages.

AC_ARG_VAR([PYTHON], [Python 3.11 or later, with the packages that the command imports])
AC_MSG_CHECKING([for Python 3.11 with argcomplete, argparse-manpage, jinja2, matplotlib, rich, scipy and tornado])
candidates=${PYTHON:-/usr/bin/python3 python3}
PYTHON=
for candidate in $candidates; do
    if "$candidate" -c 'import argcomplete, build_manpages, jinja2, matplotlib, rich, scipy, tomllib, tornado' 2>/dev/null; then
        PYTHON=$("$candidate" -c 'import sys; print(sys.executable)')
        break
    fi
done
AS_IF([test -n "$PYTHON"], [AC_MSG_RESULT([$PYTHON])],
      [test "$with_dpdk" = no], [AC_MSG_RESULT([no])],
      [AC_MSG_ERROR([none found: install python3-argcomplete, python3-argparse-manpage, python3-jinja2,
python3-matplotlib, python3-rich, python3-scipy and python3-tornado, or set PYTHON])])

dnl FastClick.

AC_ARG_WITH([click],
    [AS_HELP_STRING([--with-click=DIR], [FastClick is installed under DIR @<:@default: where click is on PATH@:>@])
AS_HELP_STRING([--without-click], [build only the embedded host])],
    [], [with_click=check])

AC_MSG_CHECKING([for FastClick])
AS_CASE([$with_click],
    [no], [CLICK_PREFIX=],
    [yes | check], [
        CLICK_PREFIX=
        dnl Python's click package has no program, but other programs of that name exist.
        if buildtool=$(command -v click-buildtool); then
            CLICK_PREFIX=$(dirname "$(dirname "$(readlink -f "$buildtool")")")
        elif test "$with_click" = yes; then
            AC_MSG_ERROR([FastClick is not on PATH: give --with-click=DIR])
        fi],
    [CLICK_PREFIX=$(readlink -m "$with_click")])
AC_MSG_RESULT([${CLICK_PREFIX:-no}])
AC_SUBST([CLICK_PREFIX])

dnl CLICK_FEATURE(name, preprocessor condition, remedy)
AC_DEFUN([CLICK_FEATURE], [
    AC_MSG_CHECKING([whether FastClick has $1])
    AC_PREPROC_IFELSE([AC_LANG_SOURCE([[#include "$CLICK_PREFIX/include/click/config.h"
#if !($2)
#error
#endif]])], [AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])
    lacking="$lacking
  $1 ($3)"])])

AS_IF([test -n "$CLICK_PREFIX"], [
    for file in bin/click include/click/config.h share/click/pkg-config.mk; do
        AS_IF([test ! -r "$CLICK_PREFIX/$file"],
              [AC_MSG_ERROR([$CLICK_PREFIX/$file is missing: give --with-click the prefix that FastClick was installed under])])
    done
    saved_cppflags=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS -DCLICK_USERLEVEL -I$CLICK_PREFIX/include"
    lacking=
    CLICK_FEATURE([DPDK], [HAVE_DPDK], [add --enable-dpdk])
    CLICK_FEATURE([batching], [HAVE_BATCH], [leave out --disable-batch])
    CLICK_FEATURE([threads], [HAVE_USER_MULTITHREAD], [add --enable-user-multithread])
    CLICK_FEATURE([dynamic linking], [HAVE_DYNAMIC_LINKING], [leave out --disable-dynamic-linking])
    CLICK_FEATURE([zero copy], [HAVE_ZEROCOPY], [leave out --disable-zerocopy])
    CPPFLAGS=$saved_cppflags
    AS_IF([test -n "$lacking"], [AC_MSG_ERROR([the FastClick under $CLICK_PREFIX lacks:$lacking
Configure and install it again, or give --without-click to use the embedded host.])])
])

dnl Metron: another FastClick, and so another build of the package.

AC_ARG_WITH([metron],
    [AS_HELP_STRING([--with-metron=DIR], [also build the package for the Metron agent under DIR @<:@default: the first on PATH@:>@])],
    [], [with_metron=check])

has_agent() {
    grep -qs 'entry name="Metron"' "$[]1/share/click/elementmap.xml"
}

AC_MSG_CHECKING([for a Metron agent])
METRON_PREFIX=
AS_CASE([$with_metron],
    [no], [],
    [yes | check], [
        for folder in $(echo "$PATH" | tr : ' '); do
            prefix_there=$(dirname "$(dirname "$(readlink -m "$folder/click")")")
            AS_IF([test -z "$METRON_PREFIX" && has_agent "$prefix_there"], [METRON_PREFIX=$prefix_there])
        done
        AS_IF([test -z "$METRON_PREFIX" && test "$with_metron" = yes],
              [AC_MSG_ERROR([no click on PATH has the Metron element: give --with-metron=DIR])])],
    [METRON_PREFIX=$(readlink -m "$with_metron")
     AS_IF([! has_agent "$METRON_PREFIX"],
           [AC_MSG_ERROR([the FastClick under $METRON_PREFIX has no Metron element: give the prefix of its metron branch])])])
AC_MSG_RESULT([${METRON_PREFIX:-no}])
AC_SUBST([METRON_PREFIX])

dnl Libraries.

AC_PATH_PROG([PKG_CONFIG], [pkg-config])
AS_IF([test -z "$PKG_CONFIG"], [AC_MSG_ERROR([pkg-config is missing: install it, or run ./dev build])])

dnl NEED_LIBRARY(pkg-config module, Debian package)
AC_DEFUN([NEED_LIBRARY], [
    AC_MSG_CHECKING([for $1])
    AS_IF([$PKG_CONFIG --exists "$1"], [AC_MSG_RESULT([yes])],
          [AC_MSG_ERROR([$1 is missing: install $2, or run ./dev build])])])

NEED_LIBRARY([zlib], [zlib1g-dev])
NEED_LIBRARY([libzstd], [libzstd-dev])
NEED_LIBRARY([liblzma], [liblzma-dev])
NEED_LIBRARY([libarchive >= 3.3.3], [libarchive-dev])
NEED_LIBRARY([nlohmann_json], [nlohmann-json3-dev])
modules="zlib libzstd liblzma libarchive nlohmann_json"
AS_IF([test "$with_dpdk" != no], [
    NEED_LIBRARY([libcrypto], [libssl-dev])
    NEED_LIBRARY([tomlplusplus], [libtomlplusplus-dev])
    modules="$modules libcrypto tomlplusplus"
    TOOL_LIBS=$($PKG_CONFIG --libs libcrypto tomlplusplus)])

dnl A package must use its FastClick's DPDK. One from DPDK's make system has no pkg-config file.
dpdk_build=
AS_IF([test -n "$CLICK_PREFIX"], [
    for folder in $(sed -n '/^CLICKINCLUDES/s/-I//gp' "$CLICK_PREFIX/share/click/pkg-config.mk"); do
        AS_IF([test -r "$folder/../.config" && test -r "$folder/rte_version.h"],
              [dpdk_build=$(readlink -f "$folder/..")])
    done])
AS_IF([test -n "$dpdk_build"], [
    AS_IF([test ! -r "$dpdk_build/lib/librte_fib.so"],
          [AC_MSG_ERROR([FastClick's DPDK in $dpdk_build has no shared librte_fib: a package needs DPDK's shared libraries])])
    DPDK_VERSION=$(awk '/^.define RTE_VER_(YEAR|MONTH) / { printf "%s%02d", dot, $[]3; dot = "." }' \
        "$dpdk_build/include/rte_version.h" "$dpdk_build/include/rte_config.h")
    dpdk_cflags="-I$dpdk_build/include -include rte_config.h -march=native"
    dpdk_libs="-L$dpdk_build/lib -Wl,-rpath,$dpdk_build/lib $(printf ' -lrte_%s' fib rib ethdev net mbuf mempool ring eal)"
], [test "$with_dpdk" != no], [
    NEED_LIBRARY([libdpdk >= 20.02], [libdpdk-dev])
    DPDK_VERSION=$($PKG_CONFIG --modversion libdpdk)
    dpdk_cflags=$($PKG_CONFIG --cflags libdpdk)
    dpdk_libs=$($PKG_CONFIG --libs libdpdk)
])

AC_SUBST([DPDK_VERSION])
AC_SUBST([DEPENDENCY_CFLAGS], ["$dpdk_cflags $($PKG_CONFIG --cflags $modules)"])
AC_SUBST([DPDK_LIBS], ["$dpdk_libs"])
AC_SUBST([COMPRESSION_LIBS], [$($PKG_CONFIG --libs zlib libzstd liblzma libarchive)])
AC_SUBST([TOOL_LIBS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AS_IF([test -z "$CLICK_PREFIX" && test "$with_dpdk" != no],
      [AC_MSG_NOTICE([without FastClick, the elements are skipped and runs use the embedded host])])

/* What the redirector and the tools that turn it on must agree on. */
#pragma once

/* How its entry in LD_AUDIT ends. What comes before that is the folder of Oriel's libraries. */
#define REDIRECT_MODULE "oriel/redirect.so"

/* The libraries for which a program gets Oriel's. */
#define REDIRECT_LIBRARIES                                                                                   \
    "libmpi.so.40", "libmpi_mpifh.so.40", "libmpi_usempi_ignore_tkr.so.40", "libmpi_usempif08.so.40",        \
        "libmpi_cxx.so.40", "libmpi_abi.so.1"

#define REDIRECT_TLS_ROOM "glibc.rtld.optional_static_tls="

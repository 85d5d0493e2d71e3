/* Linked into the static binary. To look up a user or a host, glibc would load the modules that
 * /etc/nsswitch.conf names. Those are built for the machine's own glibc, and can crash another. */

#include <nss.h>

__attribute__((constructor)) static void use_built_in_lookups(void) {
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("hosts", "files dns");
}

/* A name server that never answers, through LD_PRELOAD. It says when it is asked. */
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
                struct addrinfo **pai)
{
    (void)service, (void)req, (void)pai;
    dprintf(STDERR_FILENO, "looking up %s\n", name);
    for (;;)
        pause();
}

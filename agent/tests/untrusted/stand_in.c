/* A process that is no JVM, and has two threads. Its arguments are pairs of a verb and a path. */
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void *rest(void *unused) {
    pause();
    return unused;
}

static void map(const char *path, int times) {
    int file = open(path, O_RDONLY | O_CREAT, 0600);
    while (times-- > 0)
        if (mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, file, 0) == MAP_FAILED) err(1, "map %s", path);
}

/* Whoever opens the file then waits for 45 s. */
static void lease(const char *path) {
    signal(SIGIO, SIG_IGN);
    if (fcntl(open(path, O_RDONLY), F_SETLEASE, F_WRLCK) != 0) err(1, "lease %s", path);
}

/* Makes /proc/PID/maps some gigabytes long. */
static void bury(const char *folder) {
    char name[256] = {0};
    memset(name, 'x', 255);
    if (chdir(folder) != 0) err(1, "enter %s", folder);
    for (int depth = 0; depth < 400; depth++)
        if (mkdir(name, 0700) != 0 || chdir(name) != 0) err(1, "bury");
    map("file", 60000);
}

int main(int count, char **words) {
    for (int at = 1; at + 1 < count; at += 2) {
        if (strcmp(words[at], "map") == 0) map(words[at + 1], 1);
        if (strcmp(words[at], "lease") == 0) lease(words[at + 1]);
        if (strcmp(words[at], "bury") == 0) bury(words[at + 1]);
    }
    pthread_t second;
    pthread_create(&second, NULL, rest, NULL);
    puts("ready");
    fflush(stdout);
    rest(NULL);
}

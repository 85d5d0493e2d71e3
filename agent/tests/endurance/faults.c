/* Preloaded into the agent. Once the file FAULT_TRIGGER exists, the next FAULT_CALL on a thread
 * whose name starts with FAULT_THREAD gives a result that cannot be, and the caller panics. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define TOO_MANY_BYTES (1 << 30)

static int is_due(const char *call) {
    const char *wanted = getenv("FAULT_THREAD");
    char thread[16] = "";
    int before = errno;
    int due = strcmp(call, getenv("FAULT_CALL")) == 0 && prctl(PR_GET_NAME, thread) == 0 &&
              strncmp(thread, wanted, strlen(wanted)) == 0 && unlink(getenv("FAULT_TRIGGER")) == 0;
    errno = due ? EINVAL : before;
    return due;
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    return is_due("clock") ? -1 : syscall(SYS_clock_gettime, clock, time);
}

int nanosleep(const struct timespec *time, struct timespec *left) {
    return is_due("sleep") ? -1 : syscall(SYS_nanosleep, time, left);
}

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left) {
    return is_due("sleep") || syscall(SYS_clock_nanosleep, clock, flags, time, left) ? errno : 0;
}

ssize_t write(int file, const void *bytes, size_t count) {
    return is_due("write") ? TOO_MANY_BYTES : syscall(SYS_write, file, bytes, count);
}

ssize_t writev(int file, const struct iovec *parts, int count) {
    return is_due("writev") ? TOO_MANY_BYTES : syscall(SYS_writev, file, parts, count);
}

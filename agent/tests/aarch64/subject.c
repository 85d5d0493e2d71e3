/* Passes known values through probes, arguments and getters. Where a test has planted a
   breakpoint, it writes out its registers and then answers reads of its memory, as a probe would. */
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/sdt.h>
#include <unistd.h>

#define APART __attribute__((noipa))

struct space {
    uint64_t bottom, top;
    uint32_t log2_unit;
    uint64_t used[2];
};

struct space space = {1000, 1700, 3, {11, 22}};
uint64_t answers[16];

static void send(const void *bytes, size_t length) {
    if (write(STDOUT_FILENO, bytes, length) != (ssize_t)length) _exit(1);
}

static void stopped(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info;
    /* A signal's frame has the registers in the order of user_pt_regs. */
    send(((ucontext_t *)context)->uc_mcontext.regs, 32 * 8);
    for (void *address; read(STDIN_FILENO, &address, 8) == 8;) send(address, 8);
    _exit(0);
}

APART void six(long a, long b, long c, long d, long e, long f) {
    STAP_PROBE6(test, registers, a, b, c, d, e, f);
}

APART void narrow(int8_t a, uint16_t b, int32_t c) {
    STAP_PROBE6(test, narrow, a, b, c, 5, -7L, 0L);
}

APART void fields(struct space *of) {
    STAP_PROBE3(test, fields, of->bottom, of->top, of->log2_unit);
}

APART void spilled(void) {
    volatile long first = 41, second = 42;
    STAP_PROBE2(test, spilled, first, second);
}

APART static uint64_t units(struct space *of) { return of->top - of->bottom; }
APART uint64_t bytes(struct space *of) { return units(of) << of->log2_unit; }
APART uint64_t used(unsigned kind) { return kind < 2 ? 8 * space.used[kind] : 0; }

APART uint64_t choice(unsigned kind) {
    switch (kind) {
    case 0: return space.top;
    case 1: return space.bottom + space.used[0];
    case 2: return units(&space) + 1;
    case 3: return 4 * space.used[1];
    case 4: return space.top - space.used[1];
    case 5: return bytes(&space);
    case 6: return space.log2_unit;
    default: return 9;
    }
}

/* Neither can be followed. */
APART uint64_t writes(struct space *of) { return ++of->top; }
APART uint64_t halves(struct space *of) { return of->top / 2; }

int main(void) {
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = stopped, .sa_flags = SA_SIGINFO}, NULL);
    for (unsigned kind = 0; kind < 8; kind++) {
        answers[kind] = choice(kind);
        answers[8 + kind] = used(kind);
    }
    six(1L << 40, 2, 3, 4, 5, -6);
    narrow(-1, 2, -3);
    fields(&space);
    spilled();
    return EXIT_FAILURE;
}

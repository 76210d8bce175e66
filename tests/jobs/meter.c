/* Jobs that keep their own account in FILE, as 64-bit counters that outlast a SIGKILL.
 * `meter FILE in-a-row|at-once N MS`: N children spin for MS each, and note their CPU nanoseconds.
 * `meter FILE alloc MIB`: touches that much memory at full speed, and notes the bytes. */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MIB = 1 << 20, PAGE = 4096 };

static void note_cpu(volatile int64_t *counter) {
    struct timespec now;
    /* Under RLIMIT_CPU, the clock of a whole process moves only at ticks. */
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    *counter = now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void spin(volatile int64_t *counter, int64_t millis) {
    while (*counter < millis * 1000000) {
        for (volatile int turn = 0; turn < 20000; turn++) {}
        note_cpu(counter);
    }
    _exit(0);
}

int main(int argc, char **argv) {
    int fd = argc < 4 ? -1 : open(argv[1], O_RDWR | O_CREAT | O_TRUNC, 0666);
    if (ftruncate(fd, PAGE)) return 99;
    volatile int64_t *counters = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    int64_t count = atol(argv[3]);

    if (!strcmp(argv[2], "alloc")) {
        while (count--) {
            volatile char *block = malloc(MIB);
            if (!block) return 99;
            for (int at = 0; at < MIB; at += PAGE) block[at] = 1;
            *counters += MIB;
        }
        return 0;
    }
    for (int child = 1; child <= count; child++) {
        if (!fork()) spin(counters + child, atol(argv[4]));
        if (!strcmp(argv[2], "in-a-row")) wait(NULL);
        note_cpu(counters);
    }
    while (wait(NULL) > 0) {}
    note_cpu(counters);
}

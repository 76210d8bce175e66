/* `hopper plain|sessions COMMAND...` leaves a re-forker behind, and execs the command.
 * The re-forker ignores SIGTERM. It comes to rest after HOPS, because on a busy machine the zombies
 * of many endless ones could take every pid. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { HOPS = 300, LIFE = 60 };

int main(int argc, char **argv) {
    pid_t child = argc < 3 ? -1 : fork();
    if (child > 0) execvp(argv[2], argv + 2);
    if (child) return 99;

    signal(SIGTERM, SIG_IGN);
    for (int hops = 0; hops < HOPS; hops++) {
        if (fork() > 0) _exit(0);
        if (!strcmp(argv[1], "sessions")) setsid();
    }
    sleep(LIFE);
}

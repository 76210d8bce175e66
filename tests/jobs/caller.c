/* An awkward caller or host: takes its steps, and then execs the command after `--`.
 * `caller ignore 13 close 0 deny landlock EPERM -- supervisor -- true` */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define ANY 0xffffffffu

/* A mechanism is one or more calls, perhaps only with a certain first argument. */
static const struct {
    const char *name;
    unsigned call, first;
} mechanisms[] = {
    {"pidfd", SYS_pidfd_open, ANY},
    {"pidfd", SYS_pidfd_send_signal, ANY},
    {"subreaper", SYS_prctl, PR_SET_CHILD_SUBREAPER},
    {"close_range", SYS_close_range, ANY},
    {"landlock", SYS_landlock_create_ruleset, ANY},
    {"landlock", SYS_landlock_restrict_self, ANY},
    {"landlock_restrict", SYS_landlock_restrict_self, ANY},
    {"seccomp", SYS_prctl, PR_SET_SECCOMP},
    {"seccomp", SYS_seccomp, ANY},
    {"kcmp", SYS_kcmp, ANY},
    {"nowait", SYS_pwritev2, ANY},
    {"splice", SYS_splice, ANY},
    {"kill", SYS_kill, ANY},
    {"kill", SYS_pidfd_send_signal, ANY},
};

static char **next;

static void check(int ok) {
    if (!ok) {
        perror("caller");
        _exit(98);
    }
}

static int step(const char *name) { return *next && !strcmp(*next, name) && next++; }

static char *word(void) {
    check(*next != NULL);
    return *next++;
}

static int number(void) { return atoi(word()); }

static void deny(void) {
    const char *name = word();
    unsigned error = strcmp(word(), "EPERM") ? ENOSYS : EPERM;
    int found = 0;
    for (size_t row = 0; row < sizeof mechanisms / sizeof *mechanisms; row++) {
        if (strcmp(name, mechanisms[row].name)) continue;
        struct sock_filter filter[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, mechanisms[row].call, 0, 3),
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, mechanisms[row].first, 0, mechanisms[row].first != ANY),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        };
        struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
        check(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
        check(!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program));
        found = 1;
    }
    check(found);
}

/* The child goes on, and this process exits as it does. */
static void hand_over(void) {
    int status;
    pid_t child = fork();
    check(child >= 0);
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        return;
    }
    while (wait(&status) != child) {}
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

/* The next steps run as PID 1 of a new PID namespace, with its own /proc. It takes root. */
static void isolate(void) {
    check(!unshare(CLONE_NEWPID | CLONE_NEWNS));
    hand_over();
    check(!mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
    check(!mount("proc", "/proc", "proc", 0, NULL));
}

static void become(int id) {
    check(!syscall(SYS_setgroups, 0, NULL) && !setgid(id) && !setuid(id));
}

static void limit(void) {
    int resource = number();
    rlim_t value = number();
    check(!setrlimit(resource, &(struct rlimit){value, value}));
}

static void *spawn_command(void *unused) {
    char byte;
    if (!fork()) check(!execvp(*next, next));
    check(read(0, &byte, 1) == 1);
    return unused;
}

/* A thread spawns the command, and ends at the first byte of stdin; the process, at its end. */
static void spawn_from_thread(void) {
    pthread_t thread;
    char byte;
    next++;
    check(!pthread_create(&thread, NULL, spawn_command, NULL) && !pthread_join(thread, NULL));
    dprintf(1, "thread ended\n");
    _exit(read(0, &byte, 1));
}

int main(int argc, char **argv) {
    next = argv + (argc > 0);
    while (!step("--")) {
        sigset_t all;
        if (step("ignore")) signal(number(), SIG_IGN);
        else if (step("block-all")) sigfillset(&all), sigprocmask(SIG_SETMASK, &all, NULL);
        else if (step("close")) close(number());
        else if (step("dup")) check(dup2(2, number()) >= 0);
        else if (step("nonblock")) check(!fcntl(number(), F_SETFL, O_NONBLOCK));
        else if (step("setsid")) check(setsid() > 0);
        else if (step("terminal")) check(setsid() > 0 && !ioctl(0, TIOCSCTTY, 0));
        else if (step("alarm")) alarm(number());
        else if (step("limit")) limit();
        else if (step("deny")) deny();
        else if (step("isolate")) isolate();
        else if (step("init")) hand_over();
        else if (step("chroot")) check(!chroot(word()) && !chdir("/"));
        else if (step("uid")) become(number());
        else if (step("thread")) spawn_from_thread();
        else errno = EINVAL, check(0);
    }
    check(!execvp(*next, next));
}

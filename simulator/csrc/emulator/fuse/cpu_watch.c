#include "simulator/csrc/emulator/fuse/cpu_watch.h"

#include "common/csrc/clock.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_THREADS_WATCHED = 32, CORE_FIELD = 39 };

/* The start of a file of a thread in /proc, or no text. */
static void read_of_thread(pid_t thread, const char *name, char *text, size_t room_bytes) {
    snprintf(text, room_bytes, "/proc/%d/%s", thread, name);
    int descriptor = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t size_bytes = descriptor < 0 ? 0 : read(descriptor, text, room_bytes - 1);
    text[MAX(size_bytes, 0)] = '\0';
    if (descriptor >= 0)
        close(descriptor);
}

static pid_t process_of(pid_t thread) {
    char text[512];
    read_of_thread(thread, "status", text, sizeof text);
    const char *line = strstr(text, "\nTgid:");
    return line ? (pid_t)strtol(line + strlen("\nTgid:"), NULL, 10) : 0;
}

void cpu_watch_sample(cpu_watch *self, int64_t span_ns) {
    pid_t process = self->thread == self->sampled ? self->process : process_of(self->thread);
    clockid_t clock = 0;
    struct timespec used = {0};
    bool is_known = process && !clock_getcpuclockid(process, &clock) && !clock_gettime(clock, &used);
    int64_t cpu_ns = used.tv_sec * NS_PER_S + used.tv_nsec;
    bool is_computing = is_known && process == self->process && cpu_ns - self->cpu_ns > span_ns / 2;
    *self = (cpu_watch){self->thread, self->thread, process, cpu_ns, is_computing};
}

bool cpu_watch_is_throttled(const cpu_watch *self) {
    char text[64];
    snprintf(text, sizeof text, "/proc/%d/task", self->process);
    DIR *threads = self->is_computing ? NULL : opendir(text);
    if (!threads)
        return false;
    bool is_throttled = false;
    const struct dirent *each = NULL;
    for (int count = 0; count < MOST_THREADS_WATCHED && !is_throttled && (each = readdir(threads)); count++) {
        read_of_thread((pid_t)strtol(each->d_name, NULL, 10), "wchan", text, sizeof text);
        is_throttled = strstr(text, "balance_dirty_pages");
    }
    closedir(threads);
    return is_throttled;
}

int core_of_thread(pid_t thread) {
    char text[1024];
    read_of_thread(thread, "stat", text, sizeof text);
    const char *field = strrchr(text, ')');
    for (int number = 2; field && number < CORE_FIELD; number++)
        field = strchr(field + 1, ' ');
    return field ? (int)strtol(field, NULL, 10) : -1;
}

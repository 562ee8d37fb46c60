#include "common/csrc/fail.h"
#include "simulator/csrc/emulator/fuse/serving.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Less write-back than this is over too soon for the program's use of the CPU to say whether it waits. */
enum { BULK_BYTES = 256 << 10 };

/* The kernel appends and syncs by itself, and reads through a writer's handle to fill a page. */
int real_flags(int flags) {
    return ((flags & O_ACCMODE) == O_RDONLY ? O_RDONLY : O_RDWR) | (flags & O_EXCL) | O_CLOEXEC;
}

int handle_open(folder_server *server, node *subject, int descriptor, lf_file *file) {
    handle *self = allocate(1, sizeof *self, &server->error);
    if (!self) {
        close(descriptor);
        return ENOMEM;
    }
    *self = (handle){.descriptor = descriptor,
                     .writes = (file->flags & O_ACCMODE) != O_RDONLY,
                     .is_direct = file->flags & O_DIRECT};
    if (self->writes && !self->is_direct && !server->cached_writers++)
        eventfd_write(server->writers_descriptor, 1);
    LIST_INSERT_HEAD(&server->handles, self, of_all);
    server->handle_count++;
    subject->handles++;
    file->handle = (uintptr_t)self;
    file->keeps_cache = true;
    return 0;
}

void handle_close(handle *self) {
    LIST_REMOVE(self, of_all);
    if (self->listing)
        closedir(self->listing);
    else
        close(self->descriptor);
    free(self);
}

static void on_open(lf_request *request, uint64_t id, lf_file *file) {
    folder_server *server = server_of(request);
    node *subject = node_of(server, id);
    int descriptor = can_open_more(server) ? open(path_of(subject).text, real_flags(file->flags)) : -1;
    int failure = descriptor < 0 ? errno : handle_open(server, subject, descriptor, file);
    if (failure)
        libfuse.reply_err(request, failure);
    else
        libfuse.reply_open(request, file);
}

static void on_release(lf_request *request, uint64_t id, lf_file *file) {
    folder_server *server = server_of(request);
    node *subject = node_of(server, id);
    server->holds_program = false;
    if (handle_of(file)->writes && !handle_of(file)->is_direct && !--server->cached_writers)
        eventfd_read(server->writers_descriptor, &(eventfd_t){0});
    handle_close(handle_of(file));
    server->handle_count--;
    if (!--subject->handles) {
        subject->refused_bytes = subject->free_at_refusal = 0;
        if (subject->is_unlinked && !subject->file->is_removed)
            file_remove(&server->model, subject->file);
        node_forget(server, subject, 0);
    }
    libfuse.reply_err(request, 0);
}

static void on_read(lf_request *request, uint64_t id, size_t size_bytes, off_t offset_bytes, lf_file *file) {
    folder_server *server = server_of(request);
    node *subject = node_of(server, id);
    uint64_t left_bytes = subject->file->size_bytes - MIN(subject->file->size_bytes, (uint64_t)offset_bytes);
    uint32_t data_bytes = (uint32_t)MIN(size_bytes, left_bytes);
    if (!data_bytes) {
        libfuse.reply_buf(request, NULL, 0);
        return;
    }
    exchange *self = pace_begin_exchange(request, EXCHANGE_READ, subject, data_bytes);
    if (!self)
        return;
    self->job.action = BACKING_READ_SOME;
    self->job.descriptor = handle_of(file)->descriptor;
    self->job.offset_bytes = self->operation.offset_bytes = (uint64_t)offset_bytes;
    self->job.size_bytes = self->timing.read_bytes = data_bytes;
    self->operation.size_bytes = MIN(size_bytes, round_up(data_bytes, BLOCK_BYTES));
    timekeeper_expect_read(&server->keeper, data_bytes);
    file_system_read(&server->model, &self->operation, file->flags & O_DIRECT);
    pace_start_exchange(server, self);
}

static int make_room(folder_server *server, node *subject, off_t offset_bytes, uint64_t size_bytes) {
    if ((uint64_t)offset_bytes + size_bytes > MAX_FILE_BYTES)
        return EFBIG;
    if (file_reserve(&server->model, subject->file, (uint64_t)offset_bytes, size_bytes))
        return 0;
    server->status.refused_writes++;
    return ENOSPC;
}

/* The kernel lets one blocking direct write into a FUSE file at a time, where ext4 lets in several. */
static void watch_for_turns(folder_server *server, node *subject, pid_t writer) {
    server->status.writes_in_turn +=
        !subject->direct_writes && subject->direct_writer && subject->direct_writer != writer &&
        server->arrival_ns - subject->direct_write_ended_ns < server->settings.timing.round_trip_ns;
    subject->direct_writer = writer;
    subject->direct_writes++;
}

static void on_write(lf_request *request, uint64_t id, const char *data, size_t size_bytes,
                     off_t offset_bytes, lf_file *file) {
    folder_server *server = server_of(request);
    node *subject = node_of(server, id);
    /* A later piece of write-back that fits must not leave a hole where an earlier one did not. */
    bool would_leave_hole = file->is_write_back &&
                            server->model.space.free_count < subject->free_at_refusal &&
                            (uint64_t)offset_bytes > subject->file->size_bytes;
    int descriptor = handle_of(file)->descriptor,
        failure = would_leave_hole ? ENOSPC : make_room(server, subject, offset_bytes, size_bytes);
    if (!failure &&
        (failure = backing_write(descriptor, (const uint8_t *)data, size_bytes, (uint64_t)offset_bytes)))
        note_folder_failure(server, failure);
    if (failure) {
        if (failure == ENOSPC && file->is_write_back)
            node_note_refused(server, subject, size_bytes);
        libfuse.reply_err(request, failure);
        return;
    }
    exchange *self = pace_begin_exchange(request, EXCHANGE_WRITE, subject, 0);
    if (!self)
        return;
    write_mode mode = file->is_write_back || !(file->flags & O_DIRECT) ? WRITE_CACHED
                      : file->flags & O_DSYNC                          ? WRITE_DIRECT_DURABLY
                                                                       : WRITE_DIRECT;
    if (mode != WRITE_CACHED) {
        self->direct_target = subject;
        watch_for_turns(server, subject, libfuse.req_ctx(request)->thread);
    }
    if (file->is_write_back && size_bytes >= BULK_BYTES && server->program.is_computing)
        server->holds_program = false;
    server->status.syncs += mode == WRITE_DIRECT_DURABLY;
    self->job.descriptor = descriptor;
    self->job.is_durable = mode == WRITE_DIRECT_DURABLY && server->settings.syncs;
    self->operation.offset_bytes = (uint64_t)offset_bytes;
    self->operation.size_bytes = size_bytes;
    file_system_write(&server->model, &self->operation, mode);
    pace_start_exchange(server, self);
}

static void sync_file(lf_request *request, uint64_t id, bool only_data, bool is_directory,
                      const lf_file *file) {
    folder_server *server = server_of(request);
    exchange *self = pace_begin_exchange(request, EXCHANGE_SYNC, node_of(server, id), 0);
    if (!self)
        return;
    server->status.syncs++;
    self->job.descriptor = handle_of(file)->descriptor;
    self->job.is_durable = server->settings.syncs;
    self->job.syncs_metadata = !only_data;
    self->operation.syncs_only_data = only_data;
    file_system_sync(&server->model, &self->operation, is_directory);
    pace_start_exchange(server, self);
}

static void on_fsync(lf_request *request, uint64_t id, int only_data, lf_file *file) {
    sync_file(request, id, only_data, false, file);
}

static void on_fsyncdir(lf_request *request, uint64_t id, int only_data, lf_file *file) {
    sync_file(request, id, only_data, true, file);
}

static int change_space(folder_server *server, node *subject, int descriptor, int mode, off_t offset_bytes,
                        off_t size_bytes) {
    bool punches = mode & FALLOC_FL_PUNCH_HOLE;
    uint64_t end_bytes = (uint64_t)offset_bytes + (uint64_t)size_bytes;
    if (mode & ~(FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE))
        return EOPNOTSUPP;
    int failure = punches ? 0 : make_room(server, subject, offset_bytes, (uint64_t)size_bytes);
    if (failure || fallocate(descriptor, mode, offset_bytes, size_bytes))
        return failure ? failure : errno;
    if (punches)
        file_punch(&server->model, subject->file, (uint64_t)offset_bytes, MIN(end_bytes, MAX_FILE_BYTES));
    else
        file_note_preallocated(&server->model, subject->file, (uint64_t)offset_bytes, (uint64_t)size_bytes);
    if (!(mode & FALLOC_FL_KEEP_SIZE))
        file_note_size(&server->model, subject->file, MAX(subject->file->size_bytes, end_bytes));
    return 0;
}

static void on_fallocate(lf_request *request, uint64_t id, int mode, off_t offset_bytes, off_t size_bytes,
                         lf_file *file) {
    folder_server *server = server_of(request);
    int descriptor = handle_of(file)->descriptor;
    libfuse.reply_err(request,
                      change_space(server, node_of(server, id), descriptor, mode, offset_bytes, size_bytes));
}

void add_data_operations(lf_operations *operations) {
    operations->open = operations->opendir = on_open;
    operations->release = operations->releasedir = on_release;
    operations->read = on_read;
    operations->write = on_write;
    operations->fsync = on_fsync;
    operations->fsyncdir = on_fsyncdir;
    operations->fallocate = on_fallocate;
}

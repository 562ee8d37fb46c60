#include "common/csrc/fail.h"
#include "common/csrc/random.h"
#include "simulator/csrc/emulator/fuse/serving.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A program that writes less than this between syncs learns of a full drive from the sync alone. */
enum { REFUSED_BYTES_TO_TELL = 1 << 20, LARGE_FILE_BYTES = 1 << 20 };

descriptor_path path_of(const node *self) {
    descriptor_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", self->descriptor);
    return path;
}

uint64_t key_of(uint64_t device_number, uint64_t inode) {
    return mix_bits(device_number) ^ inode;
}

node *node_of(folder_server *server, uint64_t id) {
    return id == LF_ROOT ? server->root : (node *)(uintptr_t)id; // NOLINT(performance-no-int-to-ptr)
}

static uint64_t id_of(const folder_server *server, const node *self) {
    return self == server->root ? LF_ROOT : (uintptr_t)self;
}

node *node_find(const folder_server *server, const struct stat *attributes) {
    keyed_link *link = keyed_set_find(&server->nodes, key_of(attributes->st_dev, attributes->st_ino));
    return KEYED_RECORD(link, node, by_key);
}

/* The kernel keeps a file's count of blocks until its writer closes it, and `tar --sparse` takes a file with
 * none to be all zeros. */
static int read_attributes(int descriptor, struct stat *attributes) {
    if (fstatat(descriptor, "", attributes, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW))
        return errno;
    attributes->st_blocks = MAX(attributes->st_blocks, (blkcnt_t)S_ISREG(attributes->st_mode));
    return 0;
}

bool can_open_more(folder_server *server) {
    if (server->nodes.count + server->handle_count < server->settings.most_descriptors)
        return true;
    server->status.refused_opens++;
    errno = EMFILE;
    return false;
}

static node *add_node(folder_server *server, int descriptor, const struct stat *attributes) {
    uint64_t key = key_of(attributes->st_dev, attributes->st_ino);
    modelled_file *file = file_hold(&server->model, key);
    node *self = file ? allocate(1, sizeof *self, &server->error) : NULL;
    if (!self) {
        close(descriptor);
        return NULL;
    }
    *self = (node){.by_key.key = key, .descriptor = descriptor, .file = file};
    LIST_INSERT_HEAD(&server->all_nodes, self, of_all);
    if (!file->dirty_count && !file->writer)
        file->journalled_size_bytes = (uint64_t)attributes->st_size;
    file->size_bytes = (uint64_t)attributes->st_size;
    return keyed_set_add(&server->nodes, &self->by_key, &server->error) ? self : NULL;
}

int node_look_up(folder_server *server, int directory, const char *name, lf_entry *entry) {
    *entry = (lf_entry){.attributes_valid_s = VALID_S, .name_valid_s = VALID_S};
    int descriptor = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0)
        return errno;
    int failure = read_attributes(descriptor, &entry->attributes);
    node *self = failure ? NULL : node_find(server, &entry->attributes);
    if (failure || self)
        close(descriptor);
    else
        self = add_node(server, descriptor, &entry->attributes);
    if (!self)
        return failure ? failure : ENOMEM;
    self->lookups++;
    entry->node = id_of(server, self);
    return 0;
}

/* The last descriptor of a deleted file frees its pages, which would hold up other replies. */
static void close_descriptor(folder_server *server, const node *self) {
    exchange *closing = self->is_unlinked && self->file->size_bytes > LARGE_FILE_BYTES
                            ? slab_take(&server->exchanges, &server->error)
                            : NULL;
    if (!closing) {
        close(self->descriptor);
        return;
    }
    *closing =
        (exchange){.kind = EXCHANGE_CLOSE, .job = {.action = BACKING_CLOSE, .descriptor = self->descriptor}};
    backing_start(server->disk, &closing->job);
}

void node_forget(folder_server *server, node *self, uint64_t lookups) {
    self->lookups -= lookups;
    if (self->lookups || self->handles || self == server->root)
        return;
    close_descriptor(server, self);
    file_let_go(&server->model, self->file);
    keyed_set_remove(&server->nodes, &self->by_key);
    LIST_REMOVE(self, of_all);
    free(self);
}

void nodes_close(folder_server *server) {
    for (node *self = LIST_FIRST(&server->all_nodes), *next; self; self = next) {
        next = LIST_NEXT(self, of_all);
        close(self->descriptor);
        free(self);
    }
    keyed_set_free(&server->nodes);
}

/* The kernel accepts cached writes without asking. But it asks for attributes that have expired, through the
 * writer's handle, and gives the writer any error. */
void node_note_refused(folder_server *server, node *self, uint64_t size_bytes) {
    self->refused_bytes += size_bytes;
    self->free_at_refusal = server->model.space.free_count + 1;
    if (self->refused_bytes >= REFUSED_BYTES_TO_TELL)
        libfuse.lowlevel_notify_inval_inode(server->session, id_of(server, self), -1, 0);
}

static void on_forget(lf_request *request, uint64_t id, uint64_t lookups) {
    folder_server *server = server_of(request);
    server->holds_program = false;
    node_forget(server, node_of(server, id), lookups);
    libfuse.reply_none(request);
}

static void reply_with_attributes(lf_request *request, const node *self) {
    struct stat attributes;
    int failure = read_attributes(self->descriptor, &attributes);
    if (failure)
        libfuse.reply_err(request, failure);
    else
        libfuse.reply_attr(request, &attributes, self->refused_bytes < REFUSED_BYTES_TO_TELL ? VALID_S : 0);
}

static void on_getattr(lf_request *request, uint64_t id, lf_file *file) {
    node *self = node_of(server_of(request), id);
    if (file && self->refused_bytes >= REFUSED_BYTES_TO_TELL && handle_of(file)->writes) {
        self->refused_bytes = 0;
        libfuse.reply_err(request, ENOSPC);
    } else {
        reply_with_attributes(request, self);
    }
}

static int resize(folder_server *server, node *self, const lf_file *file, off_t size_bytes) {
    if ((uint64_t)size_bytes > MAX_FILE_BYTES)
        return EFBIG;
    if (file ? ftruncate(handle_of(file)->descriptor, size_bytes) : truncate(path_of(self).text, size_bytes))
        return errno;
    if ((uint64_t)size_bytes <= self->file->size_bytes)
        file_punch(&server->model, self->file, (uint64_t)size_bytes, MAX_FILE_BYTES);
    file_note_size(&server->model, self->file, (uint64_t)size_bytes);
    self->refused_bytes = self->free_at_refusal = 0;
    return 0;
}

static struct timespec wanted_time(struct timespec given, int is_given, int is_now) {
    return is_now     ? (struct timespec){.tv_nsec = UTIME_NOW}
           : is_given ? given
                      : (struct timespec){.tv_nsec = UTIME_OMIT};
}

static int set_attributes(folder_server *server, node *self, const struct stat *values, int wanted,
                          const lf_file *file) {
    descriptor_path path = path_of(self);
    uid_t user = wanted & LF_SET_UID ? values->st_uid : (uid_t)-1;
    gid_t group = wanted & LF_SET_GID ? values->st_gid : (gid_t)-1;
    if ((wanted & (LF_SET_UID | LF_SET_GID) &&
         fchownat(self->descriptor, "", user, group, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW)) ||
        (wanted & LF_SET_MODE && chmod(path.text, values->st_mode & ALLPERMS)))
        return errno;
    int failure = wanted & LF_SET_SIZE ? resize(server, self, file, values->st_size) : 0;
    if (failure)
        return failure;
    struct timespec times[] = {
        wanted_time(values->st_atim, wanted & LF_SET_ATIME, wanted & LF_SET_ATIME_NOW),
        wanted_time(values->st_mtim, wanted & LF_SET_MTIME, wanted & LF_SET_MTIME_NOW)};
    /* The kernel passes on the time of a write in this way, though only the file's owner may set one. */
    if (wanted & (LF_SET_ATIME | LF_SET_MTIME) && utimensat(AT_FDCWD, path.text, times, 0) &&
        (errno != EPERM || wanted & LF_SET_ATIME))
        return errno;
    file_note_attributes(&server->model, self->file);
    return 0;
}

static void on_setattr(lf_request *request, uint64_t id, struct stat *values, int wanted, lf_file *file) {
    folder_server *server = server_of(request);
    int failure = set_attributes(server, node_of(server, id), values, wanted, file);
    if (failure)
        libfuse.reply_err(request, failure);
    else
        reply_with_attributes(request, node_of(server, id));
}

static void on_access(lf_request *request, uint64_t id, int mask) {
    libfuse.reply_err(request, access(path_of(node_of(server_of(request), id)).text, mask) ? errno : 0);
}

static void on_readlink(lf_request *request, uint64_t id) {
    char target[PATH_MAX + 1] = "";
    if (readlinkat(node_of(server_of(request), id)->descriptor, "", target, PATH_MAX) < 0)
        libfuse.reply_err(request, errno);
    else
        libfuse.reply_readlink(request, target);
}

static void on_statfs(lf_request *request, uint64_t id) {
    (void)id;
    const free_space *space = &server_of(request)->model.space;
    libfuse.reply_statfs(request, &(struct statvfs){.f_bsize = BLOCK_BYTES,
                                                    .f_frsize = BLOCK_BYTES,
                                                    .f_blocks = (space->end - space->first) * CLUSTER_BLOCKS,
                                                    .f_bfree = space->free_count * CLUSTER_BLOCKS,
                                                    .f_bavail = space->free_count * CLUSTER_BLOCKS,
                                                    .f_files = space->end - space->first,
                                                    .f_ffree = space->free_count,
                                                    .f_namemax = NAME_MAX});
}

void add_node_operations(lf_operations *operations) {
    operations->forget = on_forget;
    operations->getattr = on_getattr;
    operations->setattr = on_setattr;
    operations->access = on_access;
    operations->readlink = on_readlink;
    operations->statfs = on_statfs;
}

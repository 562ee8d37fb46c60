#include "simulator/csrc/emulator/fuse/serving.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static void on_lookup(lf_request *request, uint64_t parent, const char *name) {
    folder_server *server = server_of(request);
    lf_entry entry;
    int failure = can_open_more(server)
                      ? node_look_up(server, node_of(server, parent)->descriptor, name, &entry)
                      : EMFILE;
    /* An entry with no node lets the kernel remember that the name is absent. */
    if (failure && failure != ENOENT)
        libfuse.reply_err(request, failure);
    else if (libfuse.reply_entry(request, &entry) && !failure)
        node_forget(server, node_of(server, entry.node), 1);
}

static int note_new_name(folder_server *server, node *directory, const char *name, lf_entry *entry) {
    int failure = node_look_up(server, directory->descriptor, name, entry);
    if (!failure) {
        modelled_file *file = node_of(server, entry->node)->file;
        file_note_name(&server->model, directory->file, file);
        file_note_made(&server->model, file);
    }
    return failure;
}

/* `result` is that of the system call that made it. */
static void reply_with_new_name(lf_request *request, node *directory, const char *name, int result) {
    lf_entry entry;
    int failure = result ? errno : note_new_name(server_of(request), directory, name, &entry);
    if (failure)
        libfuse.reply_err(request, failure);
    else
        libfuse.reply_entry(request, &entry);
}

static void on_mknod(lf_request *request, uint64_t parent, const char *name, mode_t mode, dev_t number) {
    node *directory = node_of(server_of(request), parent);
    reply_with_new_name(request, directory, name,
                        !can_open_more(server_of(request)) ||
                            mknodat(directory->descriptor, name, mode, number));
}

static void on_mkdir(lf_request *request, uint64_t parent, const char *name, mode_t mode) {
    node *directory = node_of(server_of(request), parent);
    reply_with_new_name(request, directory, name,
                        !can_open_more(server_of(request)) || mkdirat(directory->descriptor, name, mode));
}

static void on_symlink(lf_request *request, const char *target, uint64_t parent, const char *name) {
    node *directory = node_of(server_of(request), parent);
    reply_with_new_name(request, directory, name,
                        !can_open_more(server_of(request)) || symlinkat(target, directory->descriptor, name));
}

static void on_link(lf_request *request, uint64_t id, uint64_t parent, const char *name) {
    node *directory = node_of(server_of(request), parent);
    descriptor_path source = path_of(node_of(server_of(request), id));
    reply_with_new_name(request, directory, name,
                        linkat(AT_FDCWD, source.text, directory->descriptor, name, AT_SYMLINK_FOLLOW));
}

static void on_create(lf_request *request, uint64_t parent, const char *name, mode_t mode, lf_file *file) {
    folder_server *server = server_of(request);
    node *directory = node_of(server, parent);
    lf_entry entry = {0};
    int descriptor = can_open_more(server) ? openat(directory->descriptor, name,
                                                    real_flags(file->flags) | O_CREAT | O_NOFOLLOW, mode)
                                           : -1;
    int failure = descriptor < 0 ? errno : note_new_name(server, directory, name, &entry);
    if (failure && descriptor >= 0)
        close(descriptor);
    failure = failure ? failure : handle_open(server, node_of(server, entry.node), descriptor, file);
    if (failure)
        libfuse.reply_err(request, failure);
    else
        libfuse.reply_create(request, &entry, file);
}

/* The kernel has looked up any name that it changes, so a name that exists has a node. */
static node *node_named(const folder_server *server, const node *directory, const char *name,
                        struct stat *attributes) {
    return fstatat(directory->descriptor, name, attributes, AT_SYMLINK_NOFOLLOW)
               ? NULL
               : node_find(server, attributes);
}

/* `before` has the attributes that it had with that name. */
static void note_name_gone(folder_server *server, node *directory, node *subject, const struct stat *before) {
    file_note_name(&server->model, directory->file, subject->file);
    subject->is_unlinked = S_ISDIR(before->st_mode) || before->st_nlink == 1;
    if (subject->is_unlinked && !subject->handles)
        file_remove(&server->model, subject->file);
}

static void remove_name(lf_request *request, uint64_t parent, const char *name, int flags) {
    folder_server *server = server_of(request);
    struct stat before;
    node *directory = node_of(server, parent), *subject = node_named(server, directory, name, &before);
    int failure = unlinkat(directory->descriptor, name, flags) ? errno : 0;
    if (!failure && subject)
        note_name_gone(server, directory, subject, &before);
    libfuse.reply_err(request, failure);
}

static void on_unlink(lf_request *request, uint64_t parent, const char *name) {
    remove_name(request, parent, name, 0);
}

static void on_rmdir(lf_request *request, uint64_t parent, const char *name) {
    remove_name(request, parent, name, AT_REMOVEDIR);
}

static void on_rename(lf_request *request, uint64_t parent, const char *name, uint64_t new_parent,
                      const char *new_name, unsigned flags) {
    folder_server *server = server_of(request);
    node *from = node_of(server, parent), *to = node_of(server, new_parent);
    struct stat of_moved, of_replaced;
    node *moved = node_named(server, from, name, &of_moved),
         *replaced = node_named(server, to, new_name, &of_replaced);
    int failure = renameat2(from->descriptor, name, to->descriptor, new_name, flags) ? errno : 0;
    if (!failure && moved) {
        file_note_name(&server->model, from->file, moved->file);
        file_note_name(&server->model, to->file, moved->file);
        if (replaced && replaced != moved && !(flags & RENAME_EXCHANGE))
            note_name_gone(server, to, replaced, &of_replaced);
    }
    libfuse.reply_err(request, failure);
}

/* Returns how many bytes of entries it wrote, or -1. An entry that does not fit is sought again next time. */
static ssize_t list_entries(lf_request *request, handle *self, off_t offset, char *entries,
                            size_t room_bytes) {
    if (!self->listing && !(self->listing = fdopendir(self->descriptor)))
        return -1;
    if (offset != self->listed_to || !offset)
        seekdir(self->listing, offset);
    self->listed_to = offset;
    for (size_t used_bytes = 0;;) {
        errno = 0;
        const struct dirent *next = readdir(self->listing);
        if (!next)
            return errno && !used_bytes ? -1 : (ssize_t)used_bytes;
        struct stat attributes = {.st_ino = next->d_ino, .st_mode = DTTOIF(next->d_type)};
        size_t size_bytes = libfuse.add_direntry(request, entries + used_bytes, room_bytes - used_bytes,
                                                 next->d_name, &attributes, next->d_off);
        if (size_bytes > room_bytes - used_bytes) {
            self->listed_to = -1;
            return (ssize_t)used_bytes;
        }
        used_bytes += size_bytes;
        self->listed_to = next->d_off;
    }
}

static void on_readdir(lf_request *request, uint64_t id, size_t size_bytes, off_t offset, lf_file *file) {
    (void)id;
    char entries[8 * BLOCK_BYTES];
    ssize_t used_bytes =
        list_entries(request, handle_of(file), offset, entries, MIN(size_bytes, sizeof entries));
    if (used_bytes < 0)
        libfuse.reply_err(request, errno);
    else
        libfuse.reply_buf(request, entries, (size_t)used_bytes);
}

void add_name_operations(lf_operations *operations) {
    operations->lookup = on_lookup;
    operations->mknod = on_mknod;
    operations->mkdir = on_mkdir;
    operations->symlink = on_symlink;
    operations->link = on_link;
    operations->create = on_create;
    operations->unlink = on_unlink;
    operations->rmdir = on_rmdir;
    operations->rename = on_rename;
    operations->readdir = on_readdir;
}

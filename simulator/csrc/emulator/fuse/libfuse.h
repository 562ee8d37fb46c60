/*
 * The part of libfuse 3's low-level interface that the server uses. The library is loaded when it is first
 * needed, so building needs none of its files. tests/test_exec_mounts.py checks these layouts against its
 * headers.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/types.h>

typedef struct lf_session lf_session;
typedef struct lf_request lf_request;

enum { LF_ROOT = 1 };
enum {
    LF_CAP_ASYNC_READ = 1,
    LF_CAP_ASYNC_DIO = 1 << 15,
    LF_CAP_WRITEBACK_CACHE = 1 << 16,
    LF_CAP_PARALLEL_DIROPS = 1 << 18,
    LF_CAP_CACHE_SYMLINKS = 1 << 23
};
enum {
    LF_SET_MODE = 1,
    LF_SET_UID = 2,
    LF_SET_GID = 4,
    LF_SET_SIZE = 8,
    LF_SET_ATIME = 16,
    LF_SET_MTIME = 32,
    LF_SET_ATIME_NOW = 128,
    LF_SET_MTIME_NOW = 256
};

/* Of a structure that the library makes, only the start is declared. */

typedef struct {
    int count;
    char **words;
    int is_allocated;
} lf_arguments;

typedef struct {
    unsigned major, minor, max_write, max_read, max_readahead, capable, want;
    unsigned max_background, congestion_threshold;
} lf_connection;

/* Only the first three bits have had one meaning in every version. */
typedef struct {
    int flags;
    unsigned is_write_back : 1, bypasses_cache : 1, keeps_cache : 1, other_bits : 29;
    unsigned more_bits;
    uint64_t handle;
} lf_file;

typedef struct {
    uint64_t node, generation;
    struct stat attributes;
    double attributes_valid_s, name_valid_s;
} lf_entry;

typedef struct {
    size_t size_bytes;
    int flags;
    void *data;
    uint64_t unused[4];
} lf_buffer;

typedef struct {
    uid_t user;
    gid_t group;
    pid_t thread;
} lf_context;

typedef void (*lf_unused)(void);

typedef struct {
    void (*init)(void *server, lf_connection *);
    lf_unused destroy;
    void (*lookup)(lf_request *, uint64_t parent, const char *name);
    void (*forget)(lf_request *, uint64_t node, uint64_t lookups);
    void (*getattr)(lf_request *, uint64_t node, lf_file *);
    void (*setattr)(lf_request *, uint64_t node, struct stat *, int wanted, lf_file *);
    void (*readlink)(lf_request *, uint64_t node);
    void (*mknod)(lf_request *, uint64_t parent, const char *name, mode_t, dev_t);
    void (*mkdir)(lf_request *, uint64_t parent, const char *name, mode_t);
    void (*unlink)(lf_request *, uint64_t parent, const char *name);
    void (*rmdir)(lf_request *, uint64_t parent, const char *name);
    void (*symlink)(lf_request *, const char *target, uint64_t parent, const char *name);
    void (*rename)(lf_request *, uint64_t parent, const char *name, uint64_t new_parent, const char *new_name,
                   unsigned flags);
    void (*link)(lf_request *, uint64_t node, uint64_t parent, const char *name);
    void (*open)(lf_request *, uint64_t node, lf_file *);
    void (*read)(lf_request *, uint64_t node, size_t, off_t, lf_file *);
    void (*write)(lf_request *, uint64_t node, const char *data, size_t, off_t, lf_file *);
    lf_unused flush;
    void (*release)(lf_request *, uint64_t node, lf_file *);
    void (*fsync)(lf_request *, uint64_t node, int only_data, lf_file *);
    void (*opendir)(lf_request *, uint64_t node, lf_file *);
    void (*readdir)(lf_request *, uint64_t node, size_t, off_t, lf_file *);
    void (*releasedir)(lf_request *, uint64_t node, lf_file *);
    void (*fsyncdir)(lf_request *, uint64_t node, int only_data, lf_file *);
    void (*statfs)(lf_request *, uint64_t node);
    lf_unused extended_attributes[4];
    void (*access)(lf_request *, uint64_t node, int mask);
    void (*create)(lf_request *, uint64_t parent, const char *name, mode_t, lf_file *);
    lf_unused locks_and_others[9];
    void (*fallocate)(lf_request *, uint64_t node, int mode, off_t offset, off_t size, lf_file *);
} lf_operations;

/* Each has the name of the library's function, without its `fuse_`. */
#define LIBFUSE_FUNCTIONS(X)                                                                                 \
    X(lf_session *, session_new, lf_arguments *, const lf_operations *, size_t, void *)                      \
    X(int, session_mount, lf_session *, const char *)                                                        \
    X(int, session_fd, lf_session *)                                                                         \
    X(void, session_process_buf, lf_session *, const lf_buffer *)                                            \
    X(void, session_exit, lf_session *)                                                                      \
    X(void, session_unmount, lf_session *)                                                                   \
    X(void, session_destroy, lf_session *)                                                                   \
    X(void, opt_free_args, lf_arguments *)                                                                   \
    X(void *, req_userdata, lf_request *)                                                                    \
    X(const lf_context *, req_ctx, lf_request *)                                                             \
    X(void, reply_none, lf_request *)                                                                        \
    X(int, reply_err, lf_request *, int)                                                                     \
    X(int, reply_entry, lf_request *, const lf_entry *)                                                      \
    X(int, reply_create, lf_request *, const lf_entry *, const lf_file *)                                    \
    X(int, reply_attr, lf_request *, const struct stat *, double)                                            \
    X(int, reply_readlink, lf_request *, const char *)                                                       \
    X(int, reply_open, lf_request *, const lf_file *)                                                        \
    X(int, reply_write, lf_request *, size_t)                                                                \
    X(int, reply_buf, lf_request *, const void *, size_t)                                                    \
    X(int, reply_statfs, lf_request *, const struct statvfs *)                                               \
    X(size_t, add_direntry, lf_request *, char *, size_t, const char *, const struct stat *, off_t)          \
    X(int, lowlevel_notify_inval_inode, lf_session *, uint64_t, off_t, off_t)

#define LIBFUSE_FIELD(result, name, ...) result (*name)(__VA_ARGS__); // NOLINT(bugprone-macro-parentheses)

/* Constant once `libfuse_load` has succeeded, as if the library had been linked. */
extern struct libfuse_functions { LIBFUSE_FUNCTIONS(LIBFUSE_FIELD) } libfuse;

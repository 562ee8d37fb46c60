#include "common/csrc/file_flags.h"

#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

bool file_is_on_btrfs(int descriptor) {
    struct statfs file_system;
    return !fstatfs(descriptor, &file_system) && file_system.f_type == BTRFS_SUPER_MAGIC;
}

void file_keep_in_place(int descriptor) {
    int flags = 0;
    if (!file_is_on_btrfs(descriptor) || ioctl(descriptor, FS_IOC_GETFLAGS, &flags))
        return;
    /* Btrfs refuses a change that has, or starts from, both a flag of compression and NOCOW. */
    flags &= ~(FS_COMPR_FL | FS_NOCOMP_FL);
    ioctl(descriptor, FS_IOC_SETFLAGS, &flags);
    flags |= FS_NOCOW_FL;
    ioctl(descriptor, FS_IOC_SETFLAGS, &flags);
}

/* A file's flags, as chattr sets them. */
#pragma once

#include <stdbool.h>

bool file_is_on_btrfs(int descriptor);
/* Call while the file is empty. Btrfs then neither compresses it nor copies it on write, either of which
 * sends direct I/O through the page cache. Other file systems need nothing. */
void file_keep_in_place(int descriptor);

/* How the lines of a table hold requests. Python works it out from the start of the file. */
#pragma once

typedef struct {
    const char *name; /* of the format */
} line_layout;

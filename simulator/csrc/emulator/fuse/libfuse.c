#include "simulator/csrc/emulator/fuse/libfuse.h"

#include "simulator/csrc/emulator/fuse/folder_server.h"

#include <dlfcn.h>
#include <pthread.h>

struct libfuse_functions libfuse;
static bool is_loaded;

static void load(void) {
    /* From version 3.17, libfuse 3 has the second name. */
    void *library = dlopen("libfuse3.so.3", RTLD_NOW);
    library = library ? library : dlopen("libfuse3.so.4", RTLD_NOW);
    is_loaded = library;
#define FIND(result, name, ...)                                                                              \
    is_loaded = is_loaded && (*(void **)&libfuse.name = dlsym(library, "fuse_" #name));
    LIBFUSE_FUNCTIONS(FIND)
}

bool libfuse_load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return is_loaded;
}

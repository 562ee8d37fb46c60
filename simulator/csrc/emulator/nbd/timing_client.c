#include "simulator/csrc/emulator/nbd/timing_client.h"

#include "common/csrc/clock.h"
#include "common/csrc/fail.h"
#include "simulator/csrc/emulator/nbd/nbd_protocol.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

enum { REPLY_TIMEOUT_MS = 30000 };

static bool ask(int descriptor, uint32_t size_bytes) {
    uint8_t header[NBD_REQUEST_BYTES], *out = header;
    nbd_put(&out, 4, NBD_REQUEST_MAGIC);
    nbd_put(&out, 2, 0);
    nbd_put(&out, 2, NBD_CMD_READ);
    nbd_put(&out, 8, 0);
    nbd_put(&out, 8, 0);
    nbd_put(&out, 4, size_bytes);
    return send(descriptor, header, sizeof header, MSG_NOSIGNAL) == sizeof header;
}

static bool receive(int descriptor, uint8_t *data, size_t size_bytes, bool sleeps_first) {
    for (bool sleeps = sleeps_first; size_bytes; sleeps = true) {
        if (sleeps && !poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, REPLY_TIMEOUT_MS))
            return false;
        ssize_t received = recv(descriptor, data, size_bytes, MSG_DONTWAIT);
        if (!received || (received < 0 && errno != EAGAIN && errno != EINTR))
            return false;
        data += received > 0 ? received : 0;
        size_bytes -= received > 0 ? (size_t)received : 0;
    }
    return true;
}

bool time_nbd_reads(int descriptor, uint32_t size_bytes, uint32_t depth, uint32_t count, int64_t *arrived_ns,
                    error_report *error) {
    uint8_t header[NBD_REPLY_BYTES], *data = allocate(1, size_bytes, error);
    bool ok = data != NULL;
    for (uint32_t asked = 0, done = 0; ok && done < count; done++) {
        for (; ok && asked < count && asked < done + depth; asked++)
            ok = ask(descriptor, size_bytes);
        const uint8_t *failure = header + 4;
        ok = ok && receive(descriptor, header, sizeof header, true) && !nbd_take(&failure, 4) &&
             receive(descriptor, data, size_bytes, false);
        arrived_ns[done] = monotonic_ns();
    }
    free(data);
    return ok || FAIL(error, ERROR_SYSTEM, "the socket's round trip could not be measured");
}

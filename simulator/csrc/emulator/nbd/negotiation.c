/* Fixed newstyle negotiation. There is one export, which answers to any name. */
#include "simulator/csrc/emulator/nbd/serving.h"

#include <string.h>

/* It holds an option's data, and then the replies to it. */
enum { OPTION_BUFFER_BYTES = 8192 };
enum { OLD_PADDING_BYTES = 124 };

static void reply_with(exchange *option, const uint8_t *end) {
    option->reply_payload_bytes = (uint32_t)(end - option->payload);
    exchange_reply(option);
}

void greet(connection *client) {
    exchange *greeting = exchange_begin(client, OPTION_BUFFER_BYTES);
    if (!greeting)
        return;
    uint8_t *out = greeting->payload;
    nbd_put(&out, 8, NBD_GREETING_MAGIC);
    nbd_put(&out, 8, NBD_OPTION_MAGIC);
    nbd_put(&out, 2, NBD_FIXED_NEWSTYLE | NBD_NO_ZEROES);
    reply_with(greeting, out);
}

bool take_client_flags(connection *client, const uint8_t *header) {
    uint64_t flags = nbd_take(&header, 4);
    client->wants_padding = !(flags & NBD_NO_ZEROES);
    client->phase = PHASE_OPTIONS;
    if (flags & ~(uint64_t)(NBD_FIXED_NEWSTYLE | NBD_NO_ZEROES))
        connection_drop_as_garbled(client);
    return true;
}

bool take_option(connection *client, const uint8_t *header) {
    if (nbd_take(&header, 8) != NBD_OPTION_MAGIC) {
        connection_drop_as_garbled(client);
        return true;
    }
    exchange *option = exchange_begin(client, OPTION_BUFFER_BYTES);
    if (!option)
        return false;
    option->kind = (uint32_t)nbd_take(&header, 4);
    exchange_expect(option, (uint32_t)nbd_take(&header, 4));
    return true;
}

static void put_reply_header(uint8_t **out, const exchange *option, uint32_t type, size_t size_bytes) {
    nbd_put(out, 8, NBD_OPTION_REPLY_MAGIC);
    nbd_put(out, 4, option->kind);
    nbd_put(out, 4, type);
    nbd_put(out, 4, size_bytes);
}

static void put_export(uint8_t **out, const nbd_settings *settings) {
    nbd_put(out, 8, settings->size_bytes);
    nbd_put(out, 2,
            NBD_HAS_FLAGS | NBD_SEND_FLUSH | NBD_SEND_FUA | NBD_SEND_TRIM | NBD_SEND_WRITE_ZEROES |
                NBD_CAN_MULTI_CONN | (settings->is_rotational ? NBD_ROTATIONAL : 0));
}

/* A client ignores what it did not ask for, so all are told everything. */
static void put_information(uint8_t **out, const exchange *option) {
    const nbd_settings *settings = &option->client->server->settings;
    put_reply_header(out, option, NBD_REP_INFO, 12);
    nbd_put(out, 2, NBD_INFO_EXPORT);
    put_export(out, settings);
    put_reply_header(out, option, NBD_REP_INFO, 14);
    nbd_put(out, 2, NBD_INFO_BLOCK_SIZE);
    nbd_put(out, 4, 1);
    nbd_put(out, 4, settings->preferred_block_bytes);
    nbd_put(out, 4, MAX_PAYLOAD_BYTES);
    size_t text_bytes = strnlen(settings->description, MAX_DESCRIPTION_BYTES);
    put_reply_header(out, option, NBD_REP_INFO, 2 + text_bytes);
    nbd_put(out, 2, NBD_INFO_DESCRIPTION);
    *out = mempcpy(*out, settings->description, text_bytes);
}

/* A name with its length, and a list of numbers with theirs. */
static bool is_request_for_information(const uint8_t *data, uint32_t size_bytes) {
    uint64_t name_bytes = size_bytes < 6 ? 0 : nbd_take(&data, 4);
    if (name_bytes + 6 > size_bytes)
        return false;
    data += name_bytes;
    return name_bytes + 6 + 2 * nbd_take(&data, 2) == size_bytes;
}

static uint32_t refusal_of(const exchange *option, uint32_t size_bytes) {
    if (option->kind == NBD_OPT_ABORT)
        return 0;
    if (option->client->server->is_stopping)
        return NBD_ERR_SHUTDOWN;
    if (option->kind == NBD_OPT_LIST)
        return size_bytes ? NBD_ERR_INVALID : 0;
    if (option->kind != NBD_OPT_INFO && option->kind != NBD_OPT_GO)
        return NBD_ERR_UNSUPPORTED;
    if (size_bytes > OPTION_BUFFER_BYTES)
        return NBD_ERR_TOO_BIG;
    return is_request_for_information(option->payload, size_bytes) ? 0 : NBD_ERR_INVALID;
}

void on_option_received(exchange *option, uint32_t size_bytes) {
    connection *client = option->client;
    uint8_t *out = option->payload;
    uint32_t kind = option->kind, refusal = kind == NBD_OPT_EXPORT_NAME ? 0 : refusal_of(option, size_bytes);
    if (refusal) {
        put_reply_header(&out, option, NBD_OPTION_ERROR(refusal), 0);
    } else if (kind == NBD_OPT_EXPORT_NAME) {
        put_export(&out, &client->server->settings);
        memset(out, 0, OLD_PADDING_BYTES);
        out += client->wants_padding ? OLD_PADDING_BYTES : 0;
    } else {
        if (kind == NBD_OPT_LIST) {
            put_reply_header(&out, option, NBD_REP_SERVER, 4);
            nbd_put(&out, 4, 0);
        } else if (kind != NBD_OPT_ABORT) {
            put_information(&out, option);
        }
        put_reply_header(&out, option, NBD_REP_ACK, 0);
    }
    reply_with(option, out);
    if (kind == NBD_OPT_ABORT)
        connection_end(client);
    else if (!refusal && (kind == NBD_OPT_GO || kind == NBD_OPT_EXPORT_NAME))
        client->phase = PHASE_REQUESTS;
}

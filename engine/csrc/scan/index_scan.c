/*
 * The bitmap index scan, a section of the table at a time, so that its memory is fixed.
 *
 * For each index, the fences say which groups of sorted entries may match, and those entries give a bitmap of
 * rows. The bitmaps are ANDed, and the table's pages that still have a bit are then read in order. Their rows
 * are tested again, as in PostgreSQL.
 */
#include "engine/csrc/bits.h"
#include "engine/csrc/scan/cursor.h"
#include "engine/csrc/scan/scan.h"

#include <string.h>

/* Sets `span` bits for each number that it is given. */
typedef struct {
    consumer base;
    uint64_t *bits;
    uint64_t first_number, span, bit_count, given;
} bit_setter;

typedef struct {
    const running_scan *scan;
    worker *who;
    cursor *cursors; /* the table's, and then each index's fences and entries */
    uint64_t *matches, *candidates, *wanted_entries;
} index_worker;

static bool set_bits(consumer *base, worker *who, const batch *rows) {
    bit_setter *self = (bit_setter *)base;
    const uint64_t *numbers = (const uint64_t *)rows->columns[0];
    for (uint32_t row = 0; row < rows->rows; row++) {
        uint64_t first = (numbers[row] - self->first_number) * self->span;
        bits_fill(self->bits, first, MIN(first + self->span, self->bit_count), true);
    }
    self->given += rows->rows;
    seam_charge(who->run->io, WORK_COMPARISON, rows->rows);
    return true;
}

static bool mark(cursor *reading, strided_rows rows, bit_setter *setter) {
    setter->base.consume = set_bits;
    memset(setter->bits, 0, bits_words(setter->bit_count) * sizeof(uint64_t));
    return cursor_scan(reading, &rows.base, &setter->base);
}

static bool probe_index(const index_worker *self, uint32_t number, row_range section, uint64_t *matches) {
    const index_probe *probe = &self->scan->plan->probes[number];
    seam *io = self->who->run->io;
    operator_stats *stats = &self->who->run->stats[probe->entries.stats_index],
                   *caller = work_for(self->who, stats);
    uint64_t rows = section.end - section.first;
    row_range fences = {section.first / probe->entries_per_fence,
                        divide_up(section.end, probe->entries_per_fence)};
    bit_setter entries = {.bits = self->wanted_entries,
                          .first_number = fences.first,
                          .span = probe->entries_per_fence,
                          .bit_count = rows};
    bit_setter matching = {.bits = matches, .span = 1, .bit_count = rows};
    int64_t started_ns = seam_now_ns(io);
    bool ok = mark(&self->cursors[1 + 2 * number], rows_in_range(fences, NULL), &entries) &&
              mark(&self->cursors[2 + 2 * number], rows_in_range(section, self->wanted_entries), &matching);
    ADD_TO_STAT(stats->rows, matching.given);
    /* An index works in turns, so its span is the time of those turns, for the average worker. */
    ADD_TO_STAT(stats->elapsed_ns, (seam_now_ns(io) - started_ns) / self->scan->plan->workers);
    work_for(self->who, caller);
    return ok;
}

static bool scan_section(const index_worker *self, row_range section) {
    uint64_t rows = section.end - section.first;
    if (!probe_index(self, 0, section, self->matches))
        return false;
    for (uint32_t number = 1;
         number < self->scan->plan->probe_count && bits_find(self->matches, 0, rows, true) < rows; number++) {
        if (!probe_index(self, number, section, self->candidates))
            return false;
        for (uint64_t word = 0; word < bits_words(rows); word++)
            self->matches[word] &= self->candidates[word];
        seam_charge(self->who->run->io, WORK_COMPARISON, bits_words(rows));
    }
    strided_rows matching = rows_in_range(section, self->matches);
    note_rows_scanned(self->who->run, rows);
    return cursor_scan(self->cursors, &matching.base, self->scan->output);
}

bool scan_by_index(void *scan, worker *who) {
    index_worker self = {.scan = scan, .who = who};
    const scan_plan *plan = self.scan->plan;
    uint64_t rows = plan->rows.table->row_count, words = bits_words(MIN(rows, INDEX_SECTION_ROWS));
    arena memory = arena_of(who);
    uint32_t opened = 0, count = 1 + 2 * plan->probe_count;
    self.cursors = arena_allocate(&memory, count, sizeof *self.cursors, who->error);
    self.matches = arena_allocate(&memory, words, sizeof(uint64_t), who->error);
    self.candidates =
        arena_allocate(&memory, plan->probe_count > 1 ? words : 0, sizeof(uint64_t), who->error);
    self.wanted_entries = arena_allocate(&memory, words, sizeof(uint64_t), who->error);
    /* Only one cursor at a time holds frames of a shared pool. */
    buffer_share share = {.cursors = plan->workers * (who->run->settings->pool_bytes ? 1 : count)};
    bool ok = self.cursors && self.matches && self.candidates && self.wanted_entries &&
              cursor_open(&self.cursors[opened++], who, &plan->rows, self.scan->dictionaries, share);
    for (const index_probe *probe = plan->probes; ok && opened < count; probe++)
        ok = cursor_open(&self.cursors[opened++], who, &probe->fences, NULL, share) &&
             cursor_open(&self.cursors[opened++], who, &probe->entries, NULL, share);
    for (uint64_t first = (uint64_t)who->number * INDEX_SECTION_ROWS;
         ok && first < rows && !who->run->settings->is_dry_run && !who->run->stopping;
         first += (uint64_t)plan->workers * INDEX_SECTION_ROWS)
        ok = scan_section(&self, (row_range){first, MIN(first + INDEX_SECTION_ROWS, rows)});
    while (opened)
        cursor_close(&self.cursors[--opened]);
    arena_free(&memory);
    return ok;
}

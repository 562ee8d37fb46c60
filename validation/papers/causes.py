"""Why a claim can miss on the paper's own drives. The numbers here are from the default scale."""

_CHEAP_SPILLS = (
    "Our spills are packed rows at the rates of the paper's Table 1, and PostgreSQL's must have cost several times as "
    "much. With writes slowed to 15 MB/s"
)
_EXTRA_VISITS = (
    "Each fetch visits nearly every page again, which costs more than the cheap spills that it saves. That is so on a "
    "host of today too"
)
_SHARED_DISK = (
    "At depth 32 the disk reorders what the host sends, and keeps to one scan for megabytes, so the scheduler hardly "
    "matters and a scan's share is partly chance. With --drive-depth 8, fair queueing is 17% slower than FIFO."
)

CAUSES = {
    "F2": "On the fitted host, copying all of a row out of NSM takes a little longer than reading it, and PAX needs "
    "no copy. At depth 1, or on a host of today, they are equal.",
    "F5": "The fit puts most of the host's time on requests. At 4% HPAX gets the key and its neighbour in one, and "
    "FlashJoin needs two. And hashing doubles the time of a narrow scan, where the paper's 3× implies that it "
    "is free.",
    "F6": f"{_CHEAP_SPILLS}, the best ratio is 6.3. At 100% the fetch spills as many bytes as HPAX, "
    "after the kernel's own spill.",
    "F7": f"{_CHEAP_SPILLS}, the first ratio is 2.0. The rest is unexplained.",
    "F8": f"{_CHEAP_SPILLS}, the first ratio is 2.4.",
    "F9": f"{_EXTRA_VISITS}. In 1 GB, HPAX hardly spills.",
    "F10": f"{_EXTRA_VISITS}. The paper gives no join order; with the selective join last, FlashJoin leads HPAX by 1.2 "
    "to 1.3.",
    "F11": "Our planner builds on the smaller sides, which fit in 100 MB, so FlashJoin saves no spill and only adds "
    "its fetches. In orders that take two passes, as the paper's did, HPAX still leads by 6 to 16%.",
    "N1": "The Vertex 3's read times do not follow a latency and a rate: 720 KB reads take 11% longer than 856 KB "
    "ones.",
    "N2": "N-Hash's 540,000 writes on the ioDrive wait for the host, whose cost for a request was measured on a "
    "virtual machine. That total is 25% over, so the verdict turns on the last digit.",
    "N4": "Reads of one page at a time take most of our total. The paper does not say how it read; with 512 of them "
    "outstanding, the ratios are 3.2, 1.4 and 1.9.",
    "N5": "On the P300 the paper's time rises by 1% and ours falls by 5%. Its small writes rest on one sentence of "
    "section 2.4, and the verdict turns on the last digit.",
    "P3": "On the fitted host one thread reads a little more slowly than the disk turns, and 20 modelled threads stay "
    "in step, as real ones may not. With 4 or 10 the disk seeks, and is many times slower.",
    "P6": "Joins of whole rows partition all of ORDERS at any selectivity, and we discard the result. If selectivity "
    "is a condition on ORDERS instead, they slow by 8 to 9%, but then P5 fails.",
    "D3": "The input buffers of nested loops and of hybrid are counted in pages, so smaller pages mean more requests.",
    "R4": "Our encodings make 10 bytes of the 32, not 12. And our column scan decodes whole batches at no more cost "
    "than a row scan, so rows win only by the time to fill the columns' first buffers.",
    "R5": "6 MB is 24 times 256 KB. The draft's 182 seeks in 2 GB mean bursts of 11 MB, which it does not explain.",
    "R7": _SHARED_DISK,
    "R8": _SHARED_DISK,
    "R9": "Our row scan checks and copies every byte, as our column scan does. The draft's copies none, and its "
    "column scan goes value by value. One factor cannot give both.",
}

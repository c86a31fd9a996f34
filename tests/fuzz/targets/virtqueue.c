/* One queue, anywhere in memory, over rings that change between any two of the device's calls.
 *
 * Covers: devices/virtqueue.c devices/span.c */
#include <string.h>

#include "devices/virtqueue.h"
#include "tests/fuzz/machine.h"

static bool lies_in(const struct guest_region *region, const struct iovec *part)
{
    uint64_t offset = (uintptr_t)part->iov_base - (uintptr_t)region->host;
    return offset < region->size && part->iov_len <= region->size - offset;
}

static void check_span(const struct guest_memory *memory, const struct span *span)
{
    size_t length = 0;
    for (const struct iovec *part = span->parts; part < span->parts + span->count; part++) {
        CHECK(part->iov_len > 0);
        CHECK(lies_in(&memory->regions[0], part) || lies_in(&memory->regions[1], part));
        length += part->iov_len;
    }
    CHECK(length == span->length);
}

static void serve_chain(const struct guest_memory *memory, struct chain *chain, struct input *input)
{
    uint8_t bytes[UINT8_MAX] = {0};
    struct iovec parts[UINT8_MAX];
    CHECK(chain->readable.count + chain->writable.count <= VIRTQUEUE_MAX_SIZE);
    check_span(memory, &chain->readable);
    check_span(memory, &chain->writable);

    size_t length = take_byte(input);
    size_t expected = MIN(length, chain->readable.length);
    CHECK(span_read(&chain->readable, bytes, length) == expected);
    span_skip(&chain->readable, length);
    struct span front = span_split(&chain->writable, length, parts);
    span_truncate(&chain->writable, take_byte(input));
    check_span(memory, &front);
    span_write(&front, bytes, length);
    check_span(memory, &chain->readable);
    check_span(memory, &chain->writable);
}

static void scribble(const struct guest_memory *memory, struct input *input)
{
    uint64_t address = take_number(input, 2);
    struct input bytes = take_counted(input);
    memcpy(guest_memory_at(memory, address, bytes.length), bytes.data, bytes.length);
}

static void take_turn(struct virtqueue *queue, const struct guest_memory *memory,
                      struct input *input)
{
    struct chain chain;
    size_t taken = 0;
    virtqueue_begin_turn(queue, take_byte(input) & 1);
    while (virtqueue_take(queue, &chain)) {
        CHECK(queue->ready && !queue->fault && ++taken <= VIRTQUEUE_MAX_SIZE);
        scribble(memory, input);
        serve_chain(memory, &chain, input);
        virtqueue_finish(queue, &chain, 0);
        if (take_byte(input) == 1)
            virtqueue_put_back(queue, 1);
    }
    bool interrupts = virtqueue_end_turn(queue);
    CHECK(taken > 0 || (!interrupts && !virtqueue_wants_turn(queue)));
}

void fuzz_one(struct input input)
{
    const struct guest_memory *memory = machine_memory();
    struct virtqueue queue = {.size = take_number(&input, 4)};
    queue.descriptors_address = take_number(&input, 8);
    queue.available_address = take_number(&input, 8);
    queue.used_address = take_number(&input, 8);
    queue.next = take_number(&input, 2);
    virtqueue_enable(&queue, memory);
    CHECK(queue.ready == !queue.fault);
    for (int turns = 0; input.length > 0 && turns < 8;) {
        if (take_byte(&input) & 1) {
            scribble(memory, &input);
        } else {
            take_turn(&queue, memory, &input);
            turns++;
        }
    }
}

/* How libFuzzer changes a packet. Most changes to its bytes leave no message at all, so three times in four
 * this changes fields of a job instead. It finds them by protobuf-c's descriptors, new ones included. */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "proto/scand.pb-c.h"
#include "scand.h"

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t max_size, unsigned seed);

static unsigned below(unsigned limit, unsigned *seed)
{
    return (unsigned)rand_r(seed) % limit;
}

static void change_number(void *place, size_t size, unsigned *seed)
{
    uint64_t number = 0;
    memcpy(&number, place, size);
    uint64_t small = below(17, seed), power = (uint64_t)1 << below(8 * (unsigned)size, seed);
    const uint64_t choices[] = {small,      small,      small % 4,         number + small - 8, number * small,
                                number / 2, 0 - number, power - small % 2, number ^ power};
    memcpy(place, &choices[below(sizeof choices / sizeof *choices, seed)], size);
}

/* Extents or strides. */
static void change_list(uint64_t **list, size_t *count, unsigned *seed)
{
    if (*count == 0 || below(4, seed) == 0) {
        size_t new_count = below(SCAND_MAX_RANK + 2, seed);
        *list = realloc(*list, (new_count + 1) * sizeof **list);
        for (size_t i = *count; i < new_count; i++)
            (*list)[i] = 1;
        *count = new_count;
    } else {
        change_number(&(*list)[below((unsigned)*count, seed)], sizeof **list, seed);
    }
}

static void change_bytes(ProtobufCBinaryData *bytes, unsigned *seed)
{
    bytes->len = (size_t)1 << below(6, seed);
    bytes->data = realloc(bytes->data, bytes->len);
    for (size_t i = 0; i < bytes->len; i++)
        bytes->data[i] = (uint8_t)rand_r(seed);
}

static void change_field(ProtobufCMessage *message, unsigned *seed);

/* With its first field, which is required: an array's buffer, or a field's array. */
static ProtobufCMessage *create_message(const ProtobufCMessageDescriptor *type, unsigned *seed)
{
    ProtobufCMessage *message = malloc(type->sizeof_message);
    protobuf_c_message_init(type, message);
    void *first = (char *)message + type->fields[0].offset;
    if (type->fields[0].type == PROTOBUF_C_TYPE_MESSAGE)
        *(ProtobufCMessage **)first = create_message(type->fields[0].descriptor, seed);
    else
        change_number(first, sizeof(uint32_t), seed);
    return message;
}

/* A list of fields. */
static void change_messages(ProtobufCMessage ***list, size_t *count, const ProtobufCMessageDescriptor *type,
                            unsigned *seed)
{
    if (*count == 0 || below(8, seed) == 0) {
        *list = realloc(*list, (*count + 1) * sizeof(ProtobufCMessage *));
        (*list)[(*count)++] = create_message(type, seed);
    } else if (below(8, seed) == 0) {
        protobuf_c_message_free_unpacked((*list)[--*count], NULL);
    } else {
        change_field((*list)[below((unsigned)*count, seed)], seed);
    }
}

static void change_message(ProtobufCMessage **message, const ProtobufCFieldDescriptor *field, unsigned *seed)
{
    if (!*message) {
        *message = create_message(field->descriptor, seed);
    } else if (field->label == PROTOBUF_C_LABEL_OPTIONAL && below(8, seed) == 0) {
        protobuf_c_message_free_unpacked(*message, NULL);
        *message = NULL;
        return;
    }
    change_field(*message, seed);
}

static void change_field(ProtobufCMessage *message, unsigned *seed)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;
    const ProtobufCFieldDescriptor *field = &type->fields[below(type->n_fields, seed)];
    void *value = (char *)message + field->offset, *quantifier = (char *)message + field->quantifier_offset;
    if (field->label == PROTOBUF_C_LABEL_REPEATED && field->type == PROTOBUF_C_TYPE_MESSAGE)
        change_messages(value, quantifier, field->descriptor, seed);
    else if (field->label == PROTOBUF_C_LABEL_REPEATED)
        change_list(value, quantifier, seed);
    else if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        change_message(value, field, seed);
    else if (field->type == PROTOBUF_C_TYPE_BYTES)
        change_bytes(value, seed);
    else
        change_number(value, field->type == PROTOBUF_C_TYPE_UINT64 ? 8 : 4, seed);

    if (field->label == PROTOBUF_C_LABEL_OPTIONAL && field->type != PROTOBUF_C_TYPE_MESSAGE)
        *(protobuf_c_boolean *)quantifier = below(8, seed) != 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t max_size, unsigned seed)
{
    Wire__Request *request = below(4, &seed) ? wire__request__unpack(NULL, size, bytes) : NULL;
    bool is_changed = request && request->n_jobs > 0;
    if (is_changed) {
        change_field(&request->jobs[below((unsigned)request->n_jobs, &seed)]->base, &seed);
        is_changed = wire__request__get_packed_size(request) <= max_size;
    }
    size = is_changed ? wire__request__pack(request, bytes) : LLVMFuzzerMutate(bytes, size, max_size);
    if (request)
        wire__request__free_unpacked(request, NULL);
    return size;
}

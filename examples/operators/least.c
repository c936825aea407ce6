/* The item with the least value; among equals, the one with the least id. */
#include <stdint.h>

typedef struct {
    int32_t id, value;
} item;

item combine(item a, item b)
{
    if (a.value != b.value)
        return a.value < b.value ? a : b;
    return a.id < b.id ? a : b;
}

item identity(void)
{
    return (item){.id = INT32_MAX, .value = INT32_MAX};
}

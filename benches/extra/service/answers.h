// Checks the service's JSON: an array of the orders of Order.cs.
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    uint32_t id, version;
} Order;

// Reads on to the end of the next order. Returns NULL if there is none, or if its values do not hash to its
// seal.
static const char *read_order(const char *at, Order *order) {
    uint32_t hash = 0;
    int numbers = 0;
    bool is_seal = false;
    while (*at) {
        if (*at == '"') {
            const char *start = at + 1, *end = strchr(start, '"');
            if (!end) return NULL;
            if (end[1] == ':')
                is_seal = !strncmp(start, "Seal\"", 5);
            else
                while (start < end) hash = hash * 31 + (uint8_t)*start++;
            at = end + 1;
        } else if (*at >= '0' && *at <= '9') {
            uint32_t number = 0;
            while (*at >= '0' && *at <= '9') number = number * 10 + (uint32_t)(*at++ - '0');
            if (is_seal) return numbers >= 2 && number == hash ? at : NULL;
            if (numbers == 0) order->id = number;
            if (numbers == 1) order->version = number;
            numbers++;
            hash = hash * 31 + number;
        } else {
            at++;
        }
    }
    return NULL;
}

// Each order must be whole, and no older than the one wanted. `newest` is the highest version seen of each
// id.
static bool is_right(const char *body, const Order *wanted, int count, uint32_t *newest) {
    for (int i = 0; i < count; i++) {
        Order order = {0};
        body = read_order(body, &order);
        if (!body || order.id != wanted[i].id || order.version < wanted[i].version) return false;
        if (order.version > newest[order.id]) newest[order.id] = order.version;
    }
    return !strcmp(body, "}]");
}

// Makes and reads items. An item is a head, whose `left` and `right` are its shape's and whose `data` is its
// body: a tree or a list of nodes, a payload of bytes, or the first with the second in its root.
#pragma once

#include <algorithm>
#include <cstring>
#include <utility>

#include "dice.hpp"
#include "rooted.hpp"

namespace cliffs {

class Items {
  public:
    // Every node with nothing else in its `data` refers to `sharedClass`, which may be NULL.
    Items(Thread &thread, const Phase &phase, Dice &dice, const Rooted<Node> &sharedClass)
        : thread(thread), phase(phase), dice(dice), sharedClass(sharedClass) {}

    Node *make(uint64_t id, bool bornPinned) {
        Rooted<void> body(thread, makeBody(id));
        Node *head = thread.newHead(bornPinned);
        head->data = body;
        head->id = id;
        return head;
    }

    void *makeBody(uint64_t id) {
        void *data = phase.payload.most ? makePayload(id) : static_cast<void *>(sharedClass);
        if (phase.nodes == 1) return data;
        Rooted<void> kept(thread, data);
        Node *root = phase.body == Body::tree ? makeTree(phase.nodes - 1, id) : makeList(phase.nodes - 1, id);
        root->data = kept; // the newest object needs no barrier
        return root;
    }

    Node *makeNode(uint64_t id) {
        Node *node = thread.newNode();
        node->data = sharedClass;
        node->id = id;
        return node;
    }

    // A sum over the head, the root of the body and both ends of the payload.
    uint64_t glance(const Node *head) const {
        uint64_t sum = head->id;
        void *data = head->data;
        if (phase.nodes > 1) {
            sum += static_cast<Node *>(data)->id;
            data = static_cast<Node *>(data)->data;
        }
        if (!phase.payload.most) return sum + (data == sharedClass);
        auto *payload = static_cast<Bytes *>(data);
        return sum + payload->used + payload->elements()[0] + payload->elements()[payload->used - 1];
    }

    // The same, with every node of the body.
    uint64_t read(const Node *head) const {
        return glance(head) + (phase.nodes > 1 ? sumOfIds(static_cast<Node *>(head->data)) : 0);
    }

    // Leaves the head with a pointer to what has been freed.
    void freeBody(Node *head) {
        void *data = phase.nodes > 1 ? static_cast<Node *>(head->data)->data : head->data;
        if (phase.payload.most) thread.free(data);
        if (phase.nodes > 1) freeNodes(static_cast<Node *>(head->data));
    }

  private:
    void *makePayload(uint64_t id) {
        size_t length = phase.payload.least + dice.below(phase.payload.most - phase.payload.least + 1);
        size_t step = phase.appendBytes ? phase.appendBytes : length;
        Bytes *payload = nullptr;
        for (size_t used = 0; used < length; used += step) {
            size_t end = std::min(used + step, length);
            payload = payload ? thread.growBytes(payload, end) : thread.newBytes(end);
            std::memset(payload->elements() + used, int(id), end - used);
        }
        payload->used = length;
        return payload;
    }

    Node *makeTree(size_t nodes, uint64_t id) {
        if (nodes <= 1) return nodes ? makeNode(id) : nullptr;
        Rooted<Node> left(thread, makeTree(nodes / 2, id + 1));
        Rooted<Node> right(thread, makeTree((nodes - 1) / 2, id + 2));
        Node *root = makeNode(id);
        root->left = left;
        root->right = right;
        return root;
    }

    Node *makeList(size_t nodes, uint64_t id) {
        Rooted<Node> list(thread, nullptr);
        for (size_t index = 0; index < nodes; index++) {
            Node *cell = makeNode(id + index);
            cell->left = list;
            list = cell;
        }
        return list;
    }

    void freeNodes(Node *node) {
        while (node) {
            freeNodes(node->right);
            thread.free(std::exchange(node, node->left));
        }
    }

    static uint64_t sumOfIds(const Node *node) {
        uint64_t sum = 0;
        for (; node; node = node->left) sum += node->id + sumOfIds(node->right);
        return sum;
    }

    Thread &thread;
    const Phase phase;
    Dice &dice;
    const Rooted<Node> &sharedClass;
};

} // namespace cliffs

#include "shapes.hpp"

#include <optional>

namespace cliffs {
namespace {

struct Parts : Structure {
    Parts(Thread &thread, Life life, Places &places, Dice &dice)
        : thread(thread), life(life), places(places), dice(dice) {}

    Thread &thread;
    const Life life;
    Places &places;
    Dice &dice;
};

// An item in each place.
class Table : public Parts {
  public:
    using Parts::Parts;

    void insert(Node *item) override {
        places.set(vacancy ? *vacancy : count++, item);
        vacancy.reset();
    }

    Node *remove() override {
        if (life != Life::lifo) return places.get(vacancy.emplace(victim()));
        Node *item = places.get(--count);
        places.set(count, nullptr);
        return item;
    }

    Node *pick() override { return places.get(dice.below(count)); }

    void forEach(const std::function<void(Node *)> &visit) override {
        for (size_t index = 0; index < count; index++) visit(places.get(index));
    }

  protected:
    size_t count = 0;

  private:
    size_t victim() {
        if (life == Life::fifo) return oldest = oldest + 1 < count ? oldest + 1 : 0;
        bool hot = life == Life::skewed && dice.below(10);
        return dice.below(hot ? count / 10 : count);
    }

    size_t oldest = SIZE_MAX;
    std::optional<size_t> vacancy;
};

// A table whose items each refer to two others.
class Graph : public Table {
  public:
    using Table::Table;

    void insert(Node *item) override {
        Table::insert(item);
        thread.store(item, item->left, pick());
        thread.store(item, item->right, pick());
    }

    // Its neighbours keep its head alive, but through that nothing else.
    void retire(Node *item) override {
        item->left = item->right = nullptr;
        item->data = nullptr;
    }
};

// One list, from its first item to its last by `left`.
struct Linked : Parts {
    using Parts::Parts;
    static constexpr size_t first = 0, last = 1;

    Node *remove() override {
        Node *item = places.get(first);
        places.set(first, item->left);
        return item;
    }

    Node *pick() override { return places.get(first); }

    void forEach(const std::function<void(Node *)> &visit) override {
        for (Node *item = places.get(first); item; item = item->left) visit(item);
    }
};

// The oldest item dies first, and keeps its link to the next.
struct Queue : Linked {
    using Linked::Linked;

    void insert(Node *item) override {
        if (places.get(first)) {
            Node *before = places.get(last);
            thread.store(before, before->left, item);
        } else {
            places.set(first, item);
        }
        places.set(last, item);
    }
};

// The newest item dies first.
struct Chain : Linked {
    using Linked::Linked;

    void insert(Node *item) override {
        thread.store(item, item->left, places.get(first));
        places.set(first, item);
    }
};

// A search tree in which every operation rewrites the links of old items. Any item may die next.
class Splay : public Parts {
  public:
    using Parts::Parts;

    void insert(Node *item) override {
        if (Node *near = splay(places.get(0), keyOf(item))) {
            bool above = keyOf(item) > keyOf(near);
            link(item, above, child(near, above));
            link(near, above, nullptr);
            link(item, !above, near);
        }
        places.set(0, item);
    }

    Node *remove() override {
        Node *item = pick(), *root = splay(item->left, keyOf(item));
        if (root) link(root, true, item->right);
        places.set(0, root ? root : item->right);
        return item;
    }

    Node *pick() override {
        Node *root = splay(places.get(0), dice.below(UINT32_MAX));
        places.set(0, root);
        return root;
    }

    void forEach(const std::function<void(Node *)> &visit) override {
        for (std::vector<Node *> waiting{places.get(0)}; !waiting.empty();) {
            Node *item = waiting.back();
            waiting.pop_back();
            if (!item) continue;
            visit(item);
            waiting.insert(waiting.end(), {item->left, item->right});
        }
    }

    void retire(Node *item) override { item->left = item->right = nullptr; }

  private:
    // Scatters the ids, and gives no two the same key.
    static uint32_t keyOf(const Node *item) {
        uint32_t key = item->id * 0x9E3779B1;
        return (key ^ key >> 15) * 0x85EBCA6B;
    }

    static Node *&child(Node *item, bool above) { return above ? item->right : item->left; }
    void link(Node *item, bool above, Node *other) { thread.store(item, child(item, above), other); }

    // Top-down: returns the new root, which has `key` or one next to it.
    Node *splay(Node *root, uint32_t key) {
        if (!root) return nullptr;
        Node sides{}, *edge[2] = {&sides, &sides};
        while (key != keyOf(root)) {
            bool above = key > keyOf(root);
            Node *next = child(root, above);
            if (next && key != keyOf(next) && (key > keyOf(next)) == above) {
                link(root, above, child(next, !above));
                link(next, !above, root);
                root = next;
                next = child(root, above);
            }
            if (!next) break;
            link(edge[above], above, root);
            edge[above] = root;
            root = next;
        }
        for (bool above : {false, true}) link(edge[above], above, child(root, !above));
        for (bool above : {false, true}) link(root, !above, child(&sides, above));
        return root;
    }
};

} // namespace

std::unique_ptr<Structure> makeStructure(Thread &thread, const Phase &phase, Places &places, Dice &dice) {
    switch (phase.shape) {
    case Shape::graph: return std::make_unique<Graph>(thread, phase.life, places, dice);
    case Shape::queue: return std::make_unique<Queue>(thread, phase.life, places, dice);
    case Shape::chain: return std::make_unique<Chain>(thread, phase.life, places, dice);
    case Shape::splay: return std::make_unique<Splay>(thread, phase.life, places, dice);
    default: return std::make_unique<Table>(thread, phase.life, places, dice);
    }
}

} // namespace cliffs

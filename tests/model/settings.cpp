#include "settings.hpp"

namespace model {

namespace {

constexpr size_t KIB = 1024, MIB = KIB * KIB;

ClrValueEncoding randomEncoding(Dice &dice) {
    constexpr uint64_t nan = 0xFFF8ull << 48;
    return dice.among<ClrValueEncoding>({
        {0, 0, 0, 0},
        {1, 0, 0, 0},
        {3, 1, 0, 0},
        {0, 0, WORD - 1, 1 | 1 << WORD / 2},
        {nan, nan, 0, 0},
        {nan, nan, 7ull << 48, 0b10110},
        {1, 0, 63ull << 58, 0x0123456789ABCDEF},
    });
}

} // namespace

Settings Settings::random(Dice &dice) {
    Settings settings;
    auto set = [&](const char *key, size_t value) {
        settings.keys.push_back(key + ("=" + std::to_string(value)));
    };
    if (dice.oneIn(4)) settings.flags &= ~CLR_HEAP_EXACT_ROOTS;
    if (dice.oneIn(12)) settings.flags |= CLR_HEAP_NO_BARRIERS;
    if (dice.oneIn(8)) settings.flags |= CLR_HEAP_NEVER_MOVE;
    if (dice.oneIn(7)) settings.flags = dice.oneIn(8) ? settings.flags | FOR_BLOCKS : FOR_BLOCKS;
    if (!settings.has(CLR_HEAP_EXACT_ROOTS) && dice.oneIn(4)) settings.flags |= CLR_HEAP_STACKS_ONLY_PIN;
    if (dice.oneIn(3)) settings.flags |= CLR_HEAP_NO_THREADS;
    settings.values = randomEncoding(dice);

    bool isSmall = !dice.oneIn(4), isHuge = !isSmall && dice.oneIn(10);
    settings.bulk = isSmall ? SMALL_BULK : isHuge ? 60000 : 2000;
    settings.churn = isHuge ? 200000 : 20000;
    if (!isHuge && dice.oneIn(5)) {
        size_t period = isSmall ? dice.among({1, 7, 50}) : 1000;
        set("GCStress", period);
        settings.churn = 4 * period;
        settings.isStressed = true;
    }
    // The verifier may report a fault first, but it also changes what the collector does. With it, there are
    // as many workers as are asked for, however few the CPUs.
    bool isVerified = dice.oneIn(3);
    if (isVerified) set("HeapVerify", 1);
    set("GCHeapCount", isVerified ? dice.among({1, 2, 4, 8, 8, 8}) : dice.among({1, 2, 2, 4}));
    if (dice.oneIn(2)) set("GCgen0size", (isHuge ? 16 : 1) * dice.among({64 * KIB, 256 * KIB, MIB}));
    if (dice.oneIn(8)) set("gcConcurrent", 0);
    if (dice.oneIn(8)) set("GCConserveMemory", 1 + dice.below(9));
    if (dice.oneIn(8)) set("GCRetainVM", 1);
    if (dice.oneIn(16)) set("GCHighMemPercent", 1);
    if (dice.oneIn(8)) set("GCLOHThreshold", settings.lohThreshold = 200000);
    if (dice.oneIn(3)) {
        settings.hardLimit = (isHuge ? 4 : 1) * dice.among({2 * MIB, 3 * MIB, 6 * MIB, 16 * MIB});
        set("GCHeapHardLimit", settings.hardLimit);
    } else if (dice.oneIn(12)) {
        settings.hasSplitLimits = true;
        for (const char *key : {"GCHeapHardLimitSOH", "GCHeapHardLimitLOH", "GCHeapHardLimitPOH"})
            set(key, (isHuge ? 8 : 1) * dice.among({MIB, 4 * MIB}));
    }
    return settings;
}

ClrHeap *Settings::createHeap() const {
    std::vector<const char *> texts;
    for (const std::string &key : keys) texts.push_back(key.c_str());
    texts.push_back(nullptr);
    ClrHeapOptions options{sizeof options, flags | CLR_HEAP_NO_ENVIRONMENT, texts.data(), nullptr, values};
    ClrHeap *heap = ClrCreateHeap(&options);
    EXPECT(heap, "%s", ClrLastErrorMessage());
    return heap;
}

bool Settings::isReference(uint64_t value) const {
    if ((value & values.matchMask) != values.matchBits) return false;
    return !values.tagMask ||
           (values.referenceTags >> ((value & values.tagMask) >> __builtin_ctzll(values.tagMask)) & 1);
}

uint64_t Settings::decoration(Dice &dice, bool asReference) const {
    uint64_t mask = values.matchMask | values.tagMask;
    while (mask) {
        uint64_t bits = dice.word() & mask;
        if (asReference || dice.oneIn(2)) bits = (bits & ~values.matchMask) | values.matchBits;
        if (isReference(bits) == asReference) return bits;
    }
    return 0;
}

} // namespace model

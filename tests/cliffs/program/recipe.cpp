#include "recipe.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <sstream>
#include <string>

#include "outcome.hpp"

namespace cliffs {
namespace {

using Word = const std::string &;

[[noreturn]] void refuse(Word key, Word value) { stop(Exit::badRecipe, "cannot use " + key + "=" + value); }

double number(Word key, Word value, double least = 0) {
    char *end;
    double result = std::strtod(value.c_str(), &end);
    if (value.empty() || *end || !(result >= least && result < 1e9)) refuse(key, value);
    return result;
}

// `names` are in the order of the enumeration.
template <class Enum> Enum named(Word key, Word value, Word names) {
    std::istringstream words(names);
    int index = 0;
    for (std::string name; words >> name; index++)
        if (name == value) return Enum(index);
    refuse(key, value);
}

Range payload(Word key, Word value) {
    static const std::map<std::string, Range> ranges = {{"tiny", {0, 0}},
                                                        {"small", {16, 256}},
                                                        {"medium", {KB, 16 * KB}},
                                                        {"large", {16 * KB, 200 * KB}},
                                                        {"huge", {MB, 2 * MB}}};
    if (ranges.count(value)) return ranges.at(value);
    size_t exact = number(key, value, 1);
    return {exact, exact};
}

void set(Phase &phase, Word key, Word value) {
    // clang-format off
    if (key == "life") phase.life = named<Life>(key, value, "random brief fifo skewed lifo grow");
    else if (key == "shape") phase.shape = named<Shape>(key, value, "table graph queue chain splay");
    else if (key == "body") phase.body = named<Body>(key, value, "tree list");
    else if (key == "nodes") phase.nodes = number(key, value, 1);
    else if (key == "size") phase.payload = payload(key, value);
    else if (key == "garbage") phase.garbage = number(key, value);
    else if (key == "mutate") phase.mutatePercent = std::min(number(key, value), 100.0);
    else if (key == "swaps") phase.swaps = number(key, value);
    else if (key == "append") phase.appendBytes = number(key, value);
    else if (key == "free") phase.freePercent = number(key, value);
    else refuse(key, value);
    // clang-format on
}

// Gives each phase its own of the values between commas. The last value also serves the phases after it.
void setPhases(std::vector<Phase> &phases, Word key, Word values) {
    std::istringstream parts(values);
    std::string value;
    for (Phase &phase : phases) {
        if (!parts.eof()) std::getline(parts, value, ',');
        set(phase, key, value);
    }
}

void set(Recipe &recipe, Word key, Word value) {
    const char *holds =
        "array tagged tagbyte interior traced vector vectors stacks pins ephemerons dependents "
        "locals globals block singles conservative hook fibers handles pinned";
    const char *weaks = "none slots longslots hashed ephemerons entries short long dependent intern";
    const char *types = "plain traced release finalizer aligned weakfield tagbyte own";
    const char *pins = "none locals handles call heap undone";
    const char *steps = "moving full inplace exact blocks mixed anchored";
    // clang-format off
    if (key == "live") recipe.liveMb = number(key, value);
    else if (key == "alloc") recipe.allocMb = number(key, value, 1);
    else if (key == "limit") recipe.limit = number(key, value, 1);
    else if (key == "nulls") recipe.nullsMb = number(key, value);
    else if (key == "hold") recipe.hold = named<Hold>(key, value, holds);
    else if (key == "weak") recipe.weak = named<Weak>(key, value, weaks);
    else if (key == "type") recipe.type = named<Type>(key, value, types);
    else if (key == "class") recipe.classPin = named<Pin>(key, value, pins);
    else if (key == "pin") recipe.pin = named<Pin>(key, value, pins);
    else if (key == "step") recipe.step = named<Step>(key, value, steps);
    else if (key == "depth") recipe.depth = number(key, value);
    else if (key == "threads") recipe.threads = number(key, value, 1);
    else if (key == "side") recipe.sideBytes = number(key, value);
    else if (key == "tenths") recipe.tenths = number(key, value, 1);
    else if (key == "maxwork") recipe.maxWork = number(key, value);
    else if (key == "patience") recipe.patienceMb = number(key, value);
    else if (key == "rest") recipe.restMb = number(key, value);
    else setPhases(recipe.phases, key, value);
    // clang-format on
}

} // namespace

Recipe parseRecipe(int count, char **words) {
    std::map<std::string, std::string> values;
    size_t commas = 0;
    for (int index = 0; index < count; index++) {
        std::istringstream parts(words[index]);
        for (std::string word; parts >> word;) {
            size_t equals = word.find('=');
            if (equals == word.npos) stop(Exit::badRecipe, "expected key=value, but got " + word);
            values[word.substr(0, equals)] = word.substr(equals + 1);
            commas = std::max<size_t>(commas, std::count(word.begin(), word.end(), ','));
        }
    }
    Recipe recipe;
    recipe.phases.resize(commas + 1);
    for (auto &[key, value] : values) set(recipe, key, value);
    for (Phase &phase : recipe.phases)
        if ((phase.mutatePercent || phase.swaps || phase.freePercent) && !phase.payload.most &&
            phase.nodes == 1)
            phase.nodes = 2; // a body to replace or to free
    if (recipe.sideBytes) recipe.type = Type::release;
    if (recipe.sideBytes && recipe.limit) stop(Exit::badRecipe, "a limit does not cover side memory");
    if (recipe.step == Step::blocks && recipe.type != Type::plain && recipe.type != Type::finalizer)
        stop(Exit::badRecipe, "a block cannot be of this type: use step=mixed");
    return recipe;
}

} // namespace cliffs

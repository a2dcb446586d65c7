// Making a failing program small.
#pragma once

#include <filesystem>

#include "machine.hpp"

namespace model {

void save(const Program &program, const std::filesystem::path &path);

// Prints the shortest part of the seed's program that was found to fail too, and saves it.
void shrinkAndReport(uint64_t seed);

} // namespace model

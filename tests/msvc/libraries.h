/* Included before all else. MSVC's own libraries are not at hand, so those of MinGW stand in for them. They
 * are read here as GCC's, so that what follows finds them already included, and sees a compiler that is only
 * MSVC. */
#pragma clang system_header

#pragma push_macro("_MSC_VER")
#undef _MSC_VER
#define __STRICT_ANSI__

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#ifdef __cplusplus
#define __MINGW_IMPORT extern __declspec(dllimport)
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <map>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>
#endif

#undef __GNUC__
#undef __clang__
#undef __GNUG__
#undef __forceinline
#undef __int64
#pragma pop_macro("_MSC_VER")
